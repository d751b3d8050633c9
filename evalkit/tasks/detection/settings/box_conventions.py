"""How a file of predictions writes its boxes and numbers its classes."""

import re
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Struct

from evalkit.errors import InputError
from evalkit.options.declaration import Option
from evalkit.options.values import Integers, as_list
from evalkit.tasks.detection.catalog import HAS_BOXES, SCALES_BOXES

if TYPE_CHECKING:
    import numpy as np

BoxFormat = Literal["xywh", "xyxy", "cxcywh", "yxyx"]
Y_FIRST = [1, 0, 3, 2]  # TensorFlow's order, from xyxy and back
Size = tuple[int, int]  # width, height


def _size(value: Any, flag: str) -> Size:
    text = "x".join(map(str, as_list(value)))
    if not (found := re.fullmatch(r"([1-9][0-9]{0,5})(?:[x,]([1-9][0-9]{0,5}))?", text)):
        raise InputError(
            f"{flag}: cannot read '{text}'.", fix="Give a width and height, as 640x480."
        )
    return int(found[1]), int(found[2] or found[1])


def _scale(help: str, metavar: str = "", **more: Any) -> Option:
    return Option(help, metavar, needs=SCALES_BOXES, files_only=True, **more)


class BoxConventions(Struct, frozen=True, kw_only=True):
    """None stands for what the file's format implies."""

    box_format: Annotated[
        BoxFormat | None, Option("How the predicted boxes are written.", "FORM", needs=HAS_BOXES)
    ] = None
    normalized: Annotated[
        bool, _scale("The predicted boxes are fractions of the image's size.")
    ] = False
    resized: Annotated[
        Size | None,
        _scale(
            "The boxes were predicted on an image stretched to this size.",
            "WxH",
            accepts=Integers,
            parse=_size,
        ),
    ] = None
    letterbox: Annotated[
        Size | None,
        _scale(
            "The boxes were predicted on an image scaled and padded to this size.",
            "WxH",
            accepts=Integers,
            parse=_size,
        ),
    ] = None
    box_scale: Annotated[
        float | None, _scale("Multiply the predicted coordinates by this number.", "NUMBER")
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
        if sum(map(bool, (self.normalized, self.resized, self.letterbox, self.box_scale))) > 1:
            problem = "--normalized, --resized, --letterbox and --box-scale each give the scale."
            raise InputError(problem, fix="Pass one.")
        if self.box_scale is not None and not 0 < self.box_scale < 1e6:
            raise InputError("--box-scale takes a positive number.")

    @property
    def needs_image_sizes(self) -> bool:
        return bool(self.normalized or self.resized or self.letterbox)

    @property
    def gives_scale(self) -> bool:
        """Whether the boxes are in other units than the ground truth's pixels."""
        return self.needs_image_sizes or self.box_scale is not None

    def flags(self) -> list[str]:
        """These conventions as command-line flags."""
        flags = []
        for name in self.__struct_fields__:
            value = getattr(self, name)
            if value is not None and value is not False:
                text = "x".join(map(str, value)) if isinstance(value, tuple) else value
                flags.append(f"--{name.replace('_', '-')}" + ("" if value is True else f" {text}"))
        return flags

    def as_written(self, box: "np.ndarray") -> "np.ndarray":
        """xywh boxes in `box_format`; it overwrites them."""
        if self.box_format in ("xyxy", "yxyx"):
            box[:, 2:] += box[:, :2]
        elif self.box_format == "cxcywh":
            box[:, :2] += box[:, 2:] / 2
        return box[:, Y_FIRST] if self.box_format == "yxyx" else box

    def pixel_boxes(
        self, written: "np.ndarray", image: "np.ndarray", image_size: "np.ndarray"
    ) -> "np.ndarray":
        """(n, 4) xywh in the truth's pixels. `image_size` is (images, 2) height and width."""
        if self.box_format in (None, "xywh") and not (self.needs_image_sizes or self.box_scale):
            return written
        box = written.take(Y_FIRST, axis=1) if self.box_format == "yxyx" else written.copy()
        corner, extent = box[:, :2], box[:, 2:]
        if self.box_format in ("xyxy", "yxyx"):
            extent -= corner
        elif self.box_format == "cxcywh":
            corner -= extent / 2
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
