"""How a file of predictions writes its boxes and numbers its classes."""

import re
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from evalkit.errors import InputError
from evalkit.options.declaration import Option
from evalkit.options.values import Integers, as_list
from evalkit.tasks.detection.catalog import HAS_BOXES, SCALES_BOXES

if TYPE_CHECKING:
    import numpy as np

BoxFormat = Literal["xywh", "xyxy", "cxcywh", "yxyx"]
Size = tuple[int, int]  # width, height
CORNER_FORMATS = ("xyxy", "yxyx")
SWAP_X_AND_Y = [1, 0, 3, 2]  # the columns that turn xyxy into TensorFlow's yxyx, and back
LARGEST_SCALE = 1e6


def to_xywh(written: "np.ndarray", box_format: BoxFormat | None) -> "np.ndarray":
    """(n, 4) boxes in `box_format` as xywh. Those that are xywh already are not copied."""
    if box_format in (None, "xywh"):
        return written
    box = written.take(SWAP_X_AND_Y, axis=1) if box_format == "yxyx" else written.copy()
    for axis in (0, 1):  # NumPy is slow on rows of two
        if box_format in CORNER_FORMATS:
            box[:, axis + 2] -= box[:, axis]
        else:
            box[:, axis] -= box[:, axis + 2] / 2
    return box


def from_xywh(xywh: "np.ndarray", box_format: BoxFormat | None) -> "np.ndarray":
    """A copy of (n, 4) xywh boxes in `box_format`."""
    box = xywh.copy()
    if box_format in CORNER_FORMATS:
        box[:, 2:] += box[:, :2]
    elif box_format == "cxcywh":
        box[:, :2] += box[:, 2:] / 2
    return box[:, SWAP_X_AND_Y] if box_format == "yxyx" else box


def _parse_size(value: Any, flag: str) -> Size:
    """From 640x480, from 640 for a square, or from a pair of numbers."""
    text = "x".join(map(str, as_list(value)))
    sides = re.fullmatch(r"([1-9][0-9]{0,5})(?:[x,]([1-9][0-9]{0,5}))?", text)
    if not sides:
        fix = "Give a width and height, as 640x480."
        raise InputError(f"{flag}: cannot read '{text}'.", fix=fix)
    return int(sides[1]), int(sides[2] or sides[1])


def _scale_option(help: str, metavar: str = "", **more: Any) -> Option:
    return Option(help, metavar, needs=SCALES_BOXES, files_only=True, **more)


def _size_option(help: str) -> Option:
    return _scale_option(help, "WxH", accepts=Integers, parse=_parse_size)


class BoxConventions(Struct, frozen=True, kw_only=True):
    """The options that say how to read predictions. None stands for what their format implies."""

    box_format: Annotated[
        BoxFormat | None, Option("How the predicted boxes are written.", "FORM", needs=HAS_BOXES)
    ] = None
    normalized: Annotated[
        bool, _scale_option("The predicted boxes are fractions of the image's size.")
    ] = False
    resized: Annotated[
        Size | None, _size_option("The boxes were predicted on an image stretched to this size.")
    ] = None
    letterbox: Annotated[
        Size | None,
        _size_option("The boxes were predicted on an image scaled and padded to this size."),
    ] = None
    box_scale: Annotated[
        float | None, _scale_option("Multiply the predicted coordinates by this number.", "NUMBER")
    ] = None
    classes_from: Annotated[
        Literal[0, 1] | None,
        Option(
            "Read each predicted class as a position in the list of true classes, starting at N.",
            "N",
            files_only=True,
        ),
    ] = None

    def __post_init__(self) -> None:
        scales = self.normalized, self.resized, self.letterbox, self.box_scale
        if sum(map(bool, scales)) > 1:
            problem = "--normalized, --resized, --letterbox and --box-scale each give the scale."
            raise InputError(problem, fix="Pass one.")
        if self.box_scale is not None and not 0 < self.box_scale < LARGEST_SCALE:
            raise InputError("--box-scale takes a positive number.")

    @property
    def needs_image_sizes(self) -> bool:
        """Whether the scale of a box depends on the size of its image."""
        return bool(self.normalized or self.resized or self.letterbox)

    @property
    def gives_scale(self) -> bool:
        """Whether the boxes are in other units than the ground truth's pixels."""
        return self.needs_image_sizes or self.box_scale is not None

    @property
    def describes_boxes(self) -> bool:
        """Whether any of the options about boxes is set."""
        return replace(self, classes_from=None) != BoxConventions()

    def flags(self) -> list[str]:
        """These conventions as command-line flags."""
        flags = []
        for name in self.__struct_fields__:
            flag = "--" + name.replace("_", "-")
            value = getattr(self, name)
            if value is True:
                flags.append(flag)
            elif isinstance(value, tuple):
                flags.append(f"{flag} {value[0]}x{value[1]}")
            elif value is not None and value is not False:
                flags.append(f"{flag} {value}")
        return flags

    def pixel_boxes(
        self, written: "np.ndarray", image: "np.ndarray", image_size: "np.ndarray"
    ) -> "np.ndarray":
        """The (n, 4) written boxes as xywh in the truth's pixels.

        `image` has the position of each box's image in `image_size`, which has heights and widths.
        """
        box = to_xywh(written, self.box_format)
        if not self.gives_scale:
            return box
        if box is written:
            box = box.copy()
        corner = box[:, :2]
        extent = box[:, 2:]
        scale: float | np.ndarray = self.box_scale or 1.0
        if self.needs_image_sizes:
            size = image_size[image][:, ::-1].clip(1)
            scale = size / (self.resized or self.letterbox or (1, 1))
            if self.letterbox:  # scaled to fit, and padded equally on both sides
                scale = scale.max(axis=1, keepdims=True)
                corner -= (self.letterbox - size / scale) / 2
        corner *= scale
        extent *= scale
        return box
