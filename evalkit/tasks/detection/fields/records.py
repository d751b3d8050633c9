"""COCO's annotations and detections as columns. Other formats write their objects as such records.

The native core fills the same columns from usual files. This reader takes any reasonable spelling,
and says why when a record cannot be read.
"""

import json
from array import array
from collections.abc import Sequence
from contextlib import suppress
from math import nan
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from evalkit.compute.arrays import even_blocks
from evalkit.io.fields import FieldError, Id, as_flag, as_id, as_number, required
from evalkit.tasks.detection.catalog import SHAPE_FIELDS, Fields, ShapeField
from evalkit.tasks.detection.data.raw import (
    Layout,
    Origin,
    RawAnnotations,
    SegmentationChunk,
    id_column,
)
from evalkit.tasks.detection.fields.base import field_reader
from evalkit.tasks.detection.fields.boxes import box_numbers
from evalkit.tasks.detection.fields.row_warnings import repeated_row_warnings, rotated_box_warnings

NO_ID = -(1 << 63)
MASKS_PER_CHUNK = 512


class BoxRecordColumns(Struct, kw_only=True):
    """What is read of every record, whatever its shape. There is a row for each record.

    The truth has no scores, and predictions have no areas, ids or flags. Those columns are empty.
    """

    image_ids: Sequence[Any]  # as they are written, so 7 and "7" may both occur
    category_ids: Sequence[Any]
    image: np.ndarray  # positions in `image_ids`
    category: np.ndarray  # positions in `category_ids`
    box: np.ndarray  # NaN where not given
    score: np.ndarray
    area: np.ndarray  # NaN where not given
    id: np.ndarray  # NO_ID where not given
    iscrowd: np.ndarray
    ignore: np.ndarray
    difficult: np.ndarray

    def without_shapes(self, path: str, is_truth: bool) -> RawAnnotations:
        """These columns as annotations, to which a `FieldReader` adds the shapes."""
        image = id_column(self.image, self.image_ids, "image_id")
        category = id_column(self.category, self.category_ids, "category_id")
        raw = RawAnnotations(path, image, category, self.box.reshape(-1, 4), [Origin(0, path)])
        if is_truth:
            raw.area = self.area
            raw.crowd = self.iscrowd != 0
            raw.annotation_ids = self.id[self.id != NO_ID]
            raw.flags = {"ignore": self.ignore != 0, "difficult": self.difficult != 0}
        else:
            raw.score = self.score
        return raw


class RecordColumns(BoxRecordColumns, kw_only=True):
    """All that the native scanner gives. The columns of shapes that it did not read are empty."""

    points: np.ndarray  # the numbers of all shapes, end to end
    point_count: np.ndarray  # how many of `points` belong to each record
    num_keypoints: np.ndarray  # 1 for any positive number; -1 where not given
    segmentations: list[tuple[bytes | np.ndarray, np.ndarray]]  # as `SegmentationChunk`

    def raw(self, path: str, is_truth: bool, field_name: Fields) -> RawAnnotations:
        """The annotations, with the shapes of the field that was scanned for."""
        raw = self.without_shapes(path, is_truth)
        field_reader(SHAPE_FIELDS[field_name], is_truth).store_scanned(raw, self)
        return raw


def read_records(items: list[Any], path: str, is_truth: bool, field_name: Fields) -> RawAnnotations:
    """The records of a COCO file as annotations. A bad one is refused by its position."""
    records = Records(path, is_truth, SHAPE_FIELDS[field_name])
    noun = "annotation" if is_truth else "detection"
    for number, item in enumerate(items):
        try:
            records.append(item)
        except FieldError as error:
            raise error.at(path, f"{noun} [{number}]") from None
    return records.raw(Layout())


class Records:
    """Collects records one at a time, and checks each value."""

    def __init__(self, path: str, is_truth: bool, field: ShapeField) -> None:
        self.path = path
        self.is_truth = is_truth
        self.field = field
        self.image_ids: dict[Id, int] = {}  # the position of each, in order of appearance
        self.category_ids: dict[Id, int] = {}
        self._origins: list[Origin] = []
        self._shapes = field_reader(field, is_truth)
        self._image = array("q")
        self._category = array("q")
        self._box = array("d")
        self._score = array("d")
        self._area = array("d")
        self._id = array("q")
        self._iscrowd = array("B")
        self._ignore = array("B")
        self._difficult = array("B")
        self._unscored_corners = array("d")  # of four-sided shapes whose upright box is scored

    def add(self, file: str, place: str, **record: Any) -> None:
        """Add a record that was made from another format, with where it was read."""
        self._origins.append(Origin(len(self._origins), file, place))
        try:
            self.append(record)
        except FieldError as error:
            raise error.at(file, place) from None
        if self.field.reads("bbox"):
            self._unscored_corners.extend(record.get("poly", ()))

    def append(self, record: Any) -> None:
        """Add a record of a COCO file. A bad one raises `FieldError`."""
        image = as_id(required(record, "image_id"), "image_id")
        category = as_id(required(record, "category_id"), "category_id")
        self._image.append(self.image_ids.setdefault(image, len(self.image_ids)))
        self._category.append(self.category_ids.setdefault(category, len(self.category_ids)))
        self._box.extend(box_numbers(record.get("bbox")))
        self._shapes.add_record(record)
        if self.is_truth:
            self._append_truth(record)
        else:
            self._score.append(as_number(required(record, "score"), "score"))

    def _append_truth(self, record: dict[str, Any]) -> None:
        area = record.get("area")
        self._area.append(nan if area in (None, "") else as_number(area, "area"))
        annotation_id = record.get("id")
        if type(annotation_id) is not int or abs(annotation_id) >= -NO_ID:
            annotation_id = NO_ID
        self._id.append(annotation_id)
        self._iscrowd.append(as_flag(record.get("iscrowd"), "iscrowd"))
        self._ignore.append(lenient_flag(record.get("ignore")))
        self._difficult.append(lenient_flag(record.get("difficult")))

    def raw(self, layout: Layout) -> RawAnnotations:
        """All the records as annotations."""
        columns = BoxRecordColumns(
            image_ids=list(self.image_ids),
            category_ids=list(self.category_ids),
            image=np.array(self._image),
            category=np.array(self._category),
            box=np.array(self._box),
            score=np.array(self._score),
            area=np.array(self._area),
            id=np.array(self._id),
            iscrowd=np.array(self._iscrowd),
            ignore=np.array(self._ignore),
            difficult=np.array(self._difficult),
        )
        raw = columns.without_shapes(self.path, self.is_truth)
        raw.layout = layout
        self._shapes.store(raw)
        if self._origins:  # COCO files are scored as pycocotools scores them, without these checks
            raw.origins = self._origins
            corners = np.array(self._unscored_corners).reshape(-1, 4, 2)
            raw.warnings = [*repeated_row_warnings(raw), *rotated_box_warnings(raw, corners)]
        return raw


def lenient_flag(value: Any) -> bool:
    """A flag such as difficult. Most protocols ignore these, so a bad value is not an error."""
    if isinstance(value, str):
        value = value.strip()
    with suppress(FieldError):
        return as_flag(value, "")
    return False


def polygon_fields(pixels: list[float]) -> dict[str, Any]:
    """A record's box and shapes, from the x, y, x, y... of a polygon."""
    xs = pixels[::2]
    ys = pixels[1::2]
    left = min(xs)
    top = min(ys)
    fields = {"bbox": [left, top, max(xs) - left, max(ys) - top], "segmentation": [pixels]}
    if len(pixels) == 8:
        fields["poly"] = pixels
    return fields


def segmentation_chunks(segmentations: list[Any]) -> list[SegmentationChunk]:
    """The `segmentation` of each record as JSON text, as the native scanner gives it."""
    if not segmentations:
        return []
    texts = list(map(_as_json, segmentations))
    blocks = even_blocks(len(texts), MASKS_PER_CHUNK)
    return [SegmentationChunk.of(texts[block]) for block in blocks]


def _as_json(segmentation: Any) -> bytes:
    """msgspec is several times as fast, but would write bytes in base 64."""
    if type(segmentation) is not dict or not isinstance(segmentation.get("counts"), bytes):
        try:  # `suppress` would cost more than the encoding
            return msgspec.json.encode(segmentation)
        except (TypeError, ValueError, OverflowError):
            pass
    return json.dumps(segmentation, default=_as_text, skipkeys=True).encode()


def _as_text(value: Any) -> str:
    """Run lengths in a .pt file may be bytes. Of anything else, the type is enough to refuse."""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return str(type(value))
