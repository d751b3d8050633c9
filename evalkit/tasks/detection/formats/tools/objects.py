"""Drawn shapes as COCO records. A rotated or round shape's box is the upright one around it."""

from collections import Counter
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from evalkit.errors import InputError, short_list
from evalkit.io.entries import ImageEntry
from evalkit.io.fields import FieldError, as_id, as_side
from evalkit.tasks.detection.catalog import BOX, CORNERS, SEGMENTATION, ShapeField
from evalkit.tasks.detection.data.raw import Layout, RawAnnotations
from evalkit.tasks.detection.data.rle import MOST_PIXELS
from evalkit.tasks.detection.fields.records import Records
from evalkit.tasks.detection.formats.tools.shapes import Bitmap, Contour, Shape
from evalkit.warning_codes import ReportWarning, make_warning

DRAWN_FIELDS = (BOX, SEGMENTATION, CORNERS)
IGNORED_LABEL = "__ignore__"  # LabelMe reserves it, and its converters leave such shapes out
# Kinds of shape that cover no area, so that leaving them out loses no object.
NOT_OBJECTS = {
    *("point", "points", "keypoint", "keypointlabels", "skeleton"),
    *("tag", "choices", IGNORED_LABEL),
    *("line", "linestrip", "polyline"),
}


class FilePlace(NamedTuple):
    """Where a shape was read, for messages."""

    file: str
    record: str


class _DrawnObject(NamedTuple):
    place: FilePlace
    image: ImageEntry
    record: dict[str, Any]  # without its box and shapes
    shapes: list[Shape]


class DrawnObjects:
    """Collects an export's shapes. Those of one image, class and group are one object."""

    def __init__(self, path: str, is_truth: bool, field: ShapeField) -> None:
        self._records = Records(path, is_truth, field)
        self._images: dict[str, ImageEntry] = {}
        self._objects: dict[Hashable, _DrawnObject] = {}
        self._left_out = Counter[str]()

    def start_image(self, name: str, height: Any, width: Any, file: str) -> None:
        """Add an image. The shapes that are added next lie on it."""
        if name in self._images:
            problem = f"the image {name} is in it twice."
            raise InputError(problem, file=file, fix="Keep one of them.")
        self._image = ImageEntry(name, name, as_side(height), as_side(width))
        self._images[name] = self._image

    def add(
        self, place: FilePlace, label: Any, shape: Shape, score: Any = None, group: Hashable = None
    ) -> None:
        """Add a shape, as an object of its own or as a part of its group."""
        key = len(self._objects) if group is None else (self._image.id, str(label), group)
        if key not in self._objects:
            record = {"image_id": self._image.id, "category_id": label}
            if score is not None:
                record["score"] = score
            self._objects[key] = _DrawnObject(place, self._image, record, [])
        self._objects[key].shapes.append(shape)

    def leave_out(self, kind: str) -> None:
        """Count a shape of a kind that cannot be scored."""
        self._left_out[kind] += 1

    def raw(self) -> RawAnnotations:
        """All the objects and images as annotations."""
        for drawn in self._objects.values():
            try:
                shape_fields = _shape_fields(drawn, self._records.field)
            except FieldError as error:
                raise error.at(*drawn.place) from None
            file, place = drawn.place
            self._records.add(file, place, **drawn.record, **shape_fields)
        raw = self._records.raw(Layout("file", "name", None))
        raw.images = [replace(image, id=as_id(name, "")) for name, image in self._images.items()]
        if self._left_out:
            raw.warnings.append(self._left_out_warning(raw.path))
        return raw

    def _left_out_warning(self, path: str) -> ReportWarning:
        kinds = short_list([f"{count:,} x {kind}" for kind, count in self._left_out.items()])
        message = (
            f"Left out these shapes of {path}, which are not boxes or regions of objects: {kinds}."
        )
        may_be_objects = not self._left_out.keys() <= NOT_OBJECTS
        return make_warning("shapes_left_out", message, suspect=may_be_objects)


def _shape_fields(drawn: _DrawnObject, field: ShapeField) -> dict[str, Any]:
    """The box of an object's record, and its segmentation or else its four corners."""
    shapes = drawn.shapes
    points = np.concatenate([shape.outermost_points() for shape in shapes])
    if not len(points):
        raise FieldError("its mask is empty.", "Delete it.")
    low = points.min(axis=0)
    high = points.max(axis=0)
    fields: dict[str, Any] = {"bbox": [*low.tolist(), *(high - low).tolist()]}
    if field.reads("segmentation"):
        fields["segmentation"] = _segmentation(shapes, drawn.image)
    elif len(shapes) == 1 and isinstance(shapes[0], Contour) and len(points) == 4:
        fields["poly"] = points.ravel().tolist()
    return fields


def _segmentation(shapes: list[Shape], image: ImageEntry) -> Any:
    polygons = [shape.points.ravel().tolist() for shape in shapes if isinstance(shape, Contour)]
    bitmaps = [shape for shape in shapes if isinstance(shape, Bitmap)]
    if polygons and bitmaps:
        raise FieldError("its group has both polygons and painted masks.", "Export it as COCO.")
    return polygons or _painted(bitmaps, image)


def _painted(bitmaps: list[Bitmap], image: ImageEntry) -> dict[str, Any]:
    """The union of the bitmaps within the image, as compressed run lengths."""
    from evalkit.tasks.detection.data.dense_masks import encoded_mask

    if not 0 < image.height * image.width <= MOST_PIXELS:
        raise FieldError("a painted mask needs a usable size of its image.", "Export it again.")
    canvas = np.zeros((image.height, image.width), bool, order="F")
    for bitmap in bitmaps:
        bitmap.paint(canvas)
    return encoded_mask(canvas)
