"""Drawn shapes as COCO records. A rotated or round shape's box is the upright one around it."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from evalkit.errors import InputError, short_list, short_repr
from evalkit.io.entries import ImageEntry
from evalkit.io.fields import FieldError, as_id, as_number, as_side
from evalkit.tasks.detection.catalog import Fields
from evalkit.tasks.detection.data.raw import Layout, RawAnnotations
from evalkit.tasks.detection.data.rle import MOST_PIXELS
from evalkit.tasks.detection.formats.coco_records import Records
from evalkit.warning_codes import make_warning

ELLIPSE_CORNERS = 64
NOT_OBJECTS = (
    "point",
    "points",
    "keypoint",
    "keypointlabels",
    "skeleton",
    "tag",
    "choices",
    "line",
    "linestrip",
    "polyline",
)


class Bitmap(NamedTuple):
    """A bitmap, and where in the image it lies."""

    pixels: np.ndarray
    left: int
    top: int


class Contour(NamedTuple):
    points: np.ndarray  # (n, 2)
    bounds: np.ndarray | None = None  # (2, 2) the exact corners, if the points only come close


Shape = Contour | Bitmap


def polygon(points: Any) -> Contour:
    if (
        not isinstance(points, list)
        or not points
        or not all(isinstance(p, list) and len(p) == 2 for p in points)
    ):
        raise FieldError(f"its points are {short_repr(points)}.", "Give a list of [x, y].")
    return Contour(np.array([[as_number(value, "a point") for value in point] for point in points]))


def rectangle(
    corners: Sequence[float], degrees: float = 0, pivot: Sequence[float] | None = None
) -> Contour:
    """Turned clockwise about the pivot, by default its centre."""
    x1, y1, x2, y2 = corners
    points = np.array([[x1, y1], [x2, y1], [x2, y2], [x1, y2]])
    centre = points.mean(axis=0) if pivot is None else np.array(pivot)
    return Contour((points - centre) @ _rotation(degrees) + centre if degrees else points)


def ellipse(centre: Sequence[float], radii: Sequence[float], degrees: float = 0) -> Contour:
    angles = np.linspace(0, 2 * math.pi, ELLIPSE_CORNERS, endpoint=False)
    axes = np.diag(radii) @ _rotation(degrees)
    points, reach = np.column_stack([np.cos(angles), np.sin(angles)]) @ axes, np.hypot(*axes)
    return Contour(points + np.array(centre), np.array([-reach, reach]) + np.array(centre))


def _rotation(degrees: float) -> np.ndarray:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return np.array([[cos, sin], [-sin, cos]])


class DrawnObjects:
    """Collects an export's shapes. Those of one image, class and group are one object."""

    def __init__(self, path: str, truth: bool, fields: Fields) -> None:
        self._records, self._images = Records(path, truth, fields), dict[str, ImageEntry]()
        self._objects: dict[Hashable, tuple[tuple[str, str], dict[str, Any], list[Shape]]] = {}
        self._left_out = Counter[str]()

    def image(self, name: str, height: Any, width: Any, file: str) -> None:
        """The shapes that are added next are on it."""
        if name in self._images:
            raise InputError(
                f"the image {name} is in it twice.", file=file, fix="Keep one of them."
            )
        self._images[name] = self._image = ImageEntry(name, name, as_side(height), as_side(width))

    def add(
        self,
        origin: tuple[str, str],
        label: Any,
        shape: Shape,
        score: Any = None,
        group: Hashable = None,
    ) -> None:
        """`origin` is the file and the place in it."""
        item = {"image_id": self._image.id, "category_id": label} | (
            {} if score is None else {"score": score}
        )
        key = len(self._objects) if group is None else (self._image.id, str(label), group)
        self._objects.setdefault(key, (origin, item, []))[2].append(shape)

    def leave_out(self, kind: str) -> None:
        self._left_out[kind] += 1

    def raw(self) -> RawAnnotations:
        for (file, place), item, shapes in self._objects.values():
            image = self._images[item["image_id"]]
            try:
                self._records.add(
                    file, place, **item, **_fields(shapes, image, self._records.fields)
                )
            except FieldError as error:
                raise error.at(file, place) from None
        raw = self._records.raw(Layout("file", "name", None))
        if self._left_out:
            kinds = short_list([f"{count:,} x {kind}" for kind, count in self._left_out.items()])
            message = (
                f"Left out these shapes of {raw.path}, which are not boxes or regions: {kinds}."
            )
            raw.warnings.append(
                make_warning(
                    "shapes_left_out", message, not set(self._left_out) <= set(NOT_OBJECTS)
                )
            )
        images = [replace(image, id=as_id(name, "")) for name, image in self._images.items()]
        return replace(raw, images=images)


def _fields(shapes: list[Shape], image: ImageEntry, fields: Fields) -> dict[str, Any]:
    corners = np.concatenate(list(map(_corners, shapes)))
    if not len(corners):
        raise FieldError("its mask is empty.", "Delete it.")
    low, high = corners.min(axis=0), corners.max(axis=0)
    box = {"bbox": [*low.tolist(), *(high - low).tolist()]}
    if fields != "masks":
        is_four_sided = len(shapes) == 1 and isinstance(shapes[0], Contour) and len(corners) == 4
        return box | ({"poly": corners.ravel().tolist()} if is_four_sided else {})
    contours = [shape.points.ravel().tolist() for shape in shapes if isinstance(shape, Contour)]
    if len(contours) == len(shapes):
        return box | {"segmentation": contours}
    if contours:
        raise FieldError("its group has both polygons and painted masks.", "Export it as COCO.")
    return box | {"segmentation": _painted([s for s in shapes if isinstance(s, Bitmap)], image)}


def _corners(shape: Shape) -> np.ndarray:
    if isinstance(shape, Contour):
        return shape.points if shape.bounds is None else shape.bounds
    columns, rows = (np.flatnonzero(shape.pixels.any(axis=axis)) for axis in (0, 1))
    if not len(rows):
        return np.zeros((0, 2))
    return np.array([[columns[0], rows[0]], [columns[-1] + 1, rows[-1] + 1]], float) + shape[1:]


def _painted(bitmaps: list[Bitmap], image: ImageEntry) -> dict[str, Any]:
    from pycocotools import mask as codec

    if not 0 < image.height * image.width <= MOST_PIXELS:
        raise FieldError("a painted mask needs a usable size of its image.", "Export it again.")
    canvas = np.zeros((image.height, image.width), np.uint8, order="F")
    for pixels, left, top in bitmaps:
        rows, columns = np.nonzero(pixels)
        rows, columns = rows + top, columns + left
        inside = (rows >= 0) & (rows < image.height) & (columns >= 0) & (columns < image.width)
        canvas[rows[inside], columns[inside]] = 1
    return {"size": [image.height, image.width], "counts": codec.encode(canvas)["counts"].decode()}
