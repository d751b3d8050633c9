"""How a file of predictions writes its boxes and numbers its classes."""

from typing import TYPE_CHECKING, Literal

from msgspec import Struct

if TYPE_CHECKING:
    import numpy as np

BoxFormat = Literal["xywh", "xyxy", "cxcywh"]
Size = tuple[int, int]  # width, height


class BoxConventions(Struct, frozen=True, kw_only=True):
    """None: as the file's format has it."""

    box_format: BoxFormat | None = None
    normalized: bool = False
    resized: Size | None = None
    letterbox: Size | None = None
    box_scale: float | None = None
    classes_from: int | None = None

    @property
    def needs_image_sizes(self) -> bool:
        return bool(self.normalized or self.resized or self.letterbox)

    def flags(self) -> list[str]:
        """As they are typed."""
        flags = []
        for name in self.__struct_fields__:
            value = getattr(self, name)
            if value is not None and value is not False:
                text = "x".join(map(str, value)) if isinstance(value, tuple) else value
                flags.append(f"--{name.replace('_', '-')}" + ("" if value is True else f" {text}"))
        return flags

    def as_written(self, box: "np.ndarray") -> "np.ndarray":
        """xywh boxes in `box_format`; it overwrites them."""
        if self.box_format == "xyxy":
            box[:, 2:] += box[:, :2]
        elif self.box_format == "cxcywh":
            box[:, :2] += box[:, 2:] / 2
        return box

    def pixel_boxes(
        self, written: "np.ndarray", image: "np.ndarray", image_size: "np.ndarray"
    ) -> "np.ndarray":
        """(n, 4) xywh in the truth's pixels. `image_size` is (images, 2) height and width."""
        if self.box_format in (None, "xywh") and not (self.needs_image_sizes or self.box_scale):
            return written
        box = written.copy()
        corner, extent = box[:, :2], box[:, 2:]
        if self.box_format == "xyxy":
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
