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
from msgspec import Raw, Struct
from msgspec.structs import astuple, replace

from evalkit.compute.arrays import even_blocks
from evalkit.errors import short_repr
from evalkit.io.entries import ImageEntry
from evalkit.io.fields import FieldError, Id, as_flag, as_id, as_number, required
from evalkit.tasks.detection.catalog import ORIENTED_KEYS, Fields
from evalkit.tasks.detection.data.raw import (
    IdColumn,
    Layout,
    Origin,
    RawAnnotations,
    RawKeypoints,
    SegmentationChunk,
    id_column,
)
from evalkit.warning_codes import ReportWarning, make_warning

NO_ID = -(1 << 63)
MASKS_PER_CHUNK = 512
FLAGS = ("ignore", "difficult")
UPRIGHT_SHARE = 0.9  # of the upright box around it, which a shape that is not rotated fills
TYPE_CODES = (
    dict.fromkeys(("image", "category", "id", "point_count", "num_keypoints"), "q")
    | dict.fromkeys(("box", "score", "area", "points"), "d")
    | dict.fromkeys(("iscrowd", *FLAGS), "B")
)


class RecordColumns(Struct, kw_only=True):
    """A row for each record. A column that this kind of record lacks is empty."""

    image_ids: Sequence[Any]  # as they are written, so 7 and "7" may both occur
    category_ids: Sequence[Any]
    image: np.ndarray  # positions in those
    category: np.ndarray
    box: np.ndarray  # NaN where not given, as in `area`
    score: np.ndarray
    area: np.ndarray
    id: np.ndarray  # NO_ID where not given
    iscrowd: np.ndarray
    ignore: np.ndarray
    difficult: np.ndarray
    points: np.ndarray  # all keypoints, end to end
    point_count: np.ndarray  # how many numbers of `points` are the record's
    num_keypoints: np.ndarray  # 1 for any positive number; -1 where not given
    segmentations: list[tuple[bytes | np.ndarray, np.ndarray]]  # as SegmentationChunk

    def raw(self, path: str, truth: bool, fields: Fields) -> RawAnnotations:
        image = id_column(self.image, self.image_ids, "image_id")
        category = id_column(self.category, self.category_ids, "category_id")
        raw = RawAnnotations(path, image, category, self.box.reshape(-1, 4), [Origin(0, path)])
        if truth:
            raw.area, raw.crowd = self.area, self.iscrowd != 0
            raw.annotation_ids = self.id[self.id != NO_ID]
            raw.flags = {flag: getattr(self, flag) != 0 for flag in FLAGS}
        else:
            raw.score = self.score
        if fields in ("keypoints", "oriented"):
            raw.points = RawKeypoints(self.points, self.point_count, self.num_keypoints)
        if fields == "masks":
            raw.segmentations = [SegmentationChunk(*chunk) for chunk in self.segmentations]
        return raw


def read_records(items: list[Any], path: str, truth: bool, fields: Fields) -> RawAnnotations:
    records = Records(path, truth, fields)
    for number, item in enumerate(items):
        try:
            records.append(item)
        except FieldError as error:
            raise error.at(path, f"{'annotation' if truth else 'detection'} [{number}]") from None
    return records.raw(Layout())


class Records:
    def __init__(self, path: str, truth: bool, fields: Fields) -> None:
        self.path, self.truth, self.fields = path, truth, fields
        self.origins: list[Origin] = []
        self.image_ids: dict[Id, int] = {}
        self.category_ids: dict[Id, int] = {}
        self.values: dict[str, array[Any]] = {name: array(c) for name, c in TYPE_CODES.items()}
        self.segmentations: list[Any] = []
        self.quadrilaterals = array("d")  # of the rows that have one, where upright boxes are read

    def add(self, file: str, place: str, **item: Any) -> None:
        """A record made from another format, with where it was read."""
        self.origins.append(Origin(len(self.origins), file, place))
        try:
            self.append(item)
        except FieldError as error:
            raise error.at(file, place) from None
        if self.fields == "boxes":
            self.quadrilaterals.extend(item.get("poly", ()))

    def append(self, item: Any) -> None:
        values = self.values
        image = as_id(required(item, "image_id"), "image_id")
        category = as_id(required(item, "category_id"), "category_id")
        values["image"].append(self.image_ids.setdefault(image, len(self.image_ids)))
        values["category"].append(self.category_ids.setdefault(category, len(self.category_ids)))
        values["box"].extend(box_numbers(item.get("bbox")))
        if self.fields == "masks":
            self.segmentations.append(item.get("segmentation"))
        if self.fields == "keypoints":
            values["points"].extend(points := flat_points(item.get("keypoints") or []))
            values["point_count"].append(len(points))
            values["num_keypoints"].append(_num_keypoints(item) if self.truth else -1)
        if self.fields == "oriented":
            values["points"].extend(points := oriented_numbers(item))
            values["point_count"].append(len(points))
            values["num_keypoints"].append(-1)
        if not self.truth:
            values["score"].append(as_number(required(item, "score"), "score"))
            return
        area, number = item.get("area"), item.get("id")
        values["area"].append(nan if area in (None, "") else as_number(area, "area"))
        values["id"].append(number if type(number) is int and abs(number) < -NO_ID else NO_ID)
        values["iscrowd"].append(as_flag(item.get("iscrowd"), "iscrowd"))
        for flag in FLAGS:
            values[flag].append(_flag(item.get(flag)))

    def raw(self, layout: Layout) -> RawAnnotations:
        columns = RecordColumns(
            image_ids=list(self.image_ids),
            category_ids=list(self.category_ids),
            segmentations=[astuple(chunk) for chunk in segmentation_chunks(self.segmentations)],
            **{name: np.array(values) for name, values in self.values.items()},
        )
        raw = columns.raw(self.path, self.truth, self.fields)
        raw = replace(raw, layout=layout, origins=self.origins or raw.origins)
        if not self.origins:
            return raw
        rotated = rotated_box_warnings(raw, np.array(self.quadrilaterals).reshape(-1, 4, 2))
        return replace(raw, warnings=[*repeated_row_warnings(raw), *rotated])


def rotated_box_warnings(raw: RawAnnotations, corners: np.ndarray) -> list[ReportWarning]:
    """Warn if all the upright boxes were made from rotated shapes with four corners."""
    if len(corners) < len(raw):
        return []
    (x1, y1), (x2, y2) = ((corners[:, n + 2] - corners[:, n]).T for n in (0, 1))  # the diagonals
    area = abs(x1 * y2 - x2 * y1) / 2
    if 2 * (area < UPRIGHT_SHARE * raw.box[:, 2] * raw.box[:, 3]).sum() <= len(raw):
        return []
    message = (
        f"Every shape in {raw.path} has four corners, and most are rotated. The upright boxes "
        "around them would be scored, so even boxes that cross each other can match. If they are "
        "oriented boxes, pass --oriented."
    )
    return [make_warning("rotated_boxes", message)]


def repeated_row_warnings(raw: RawAnnotations) -> list[ReportWarning]:
    """Warn of exact duplicates, which arise when a tool appends to the files of an earlier run."""
    scores = [] if raw.score is None else [raw.score]
    rows = np.column_stack([raw.image.codes, raw.category.codes, raw.box, *scores])
    if raw.points and len(set(raw.points.length.tolist())) == 1:
        rows = np.column_stack([rows, raw.points.values.reshape(len(rows), -1)])
    order = np.lexsort(rows.T)
    repeats = order[1:][(rows[order[1:]] == rows[order[:-1]]).all(axis=1)]
    if not len(repeats):
        return []
    first = raw.error(int(repeats.min()), "", "")
    effect = "an object that cannot be found" if raw.score is None else "a false positive"
    message = (
        f"{raw.path} repeats {len(repeats):,} of its {len(raw):,} entries exactly, first in "
        f"{first.file}, {first.record}. Each copy counts as {effect}. Delete them."
    )
    is_second_run = len(repeats) >= max(3, 0.15 * len(raw))
    return [make_warning("repeated_rows", message, suspect=is_second_run)]


def use_file_names(raw: RawAnnotations, names: list[str | None]) -> None:
    """Gives results a table of their images, from the file name of each row."""
    pairs = dict.fromkeys(zip(raw.image.codes.tolist(), names, strict=True))
    named = {code: name for code, name in pairs if name}
    if len(pairs) > len(raw.image.values) and None not in names:  # 1.jpg and 01.jpg have one id
        position = {name: n for n, name in enumerate(dict.fromkeys(map(str, names)))}
        raw.image = IdColumn(np.array([position[str(name)] for name in names]), list(position))
        named = dict(enumerate(position))
    raw.images = [ImageEntry(raw.image.values[code], name) for code, name in named.items()]


def box_numbers(value: Any) -> list[float]:
    if value is None or value == []:
        return [nan] * 4
    if not isinstance(value, list) or len(value) != 4:
        fix = "A box is [x, y, width, height]."
        if isinstance(value, list) and len(value) == 5:
            fix += " Call a rotated one rbox, and pass --angle-unit: degrees-ccw for detectron2."
        raise FieldError(f"bbox is {short_repr(value)}.", fix)
    return [as_number(side, "bbox") for side in value]


def polygon_fields(pixels: list[float]) -> dict[str, Any]:
    """A record's fields for x, y, x, y..."""
    left, top = min(pixels[::2]), min(pixels[1::2])
    box = [left, top, max(pixels[::2]) - left, max(pixels[1::2]) - top]
    return {"bbox": box, "segmentation": [pixels]} | ({"poly": pixels} if len(pixels) == 8 else {})


def oriented_numbers(item: dict[str, Any]) -> list[float]:
    """Four corners, or a centre, a size and an angle. Nothing if the record has neither."""
    for key in ORIENTED_KEYS:
        if isinstance(value := item.get(key), list):
            flat = [n for part in value for n in (part if isinstance(part, list) else [part])]
            return [as_number(number, key) for number in flat]
    outline: Any = item.get("segmentation")
    outline = msgspec.json.decode(outline) if isinstance(outline, Raw) else outline
    is_one = isinstance(outline, list) and len(outline) == 1 and isinstance(outline[0], list)
    points = [as_number(number, "segmentation") for number in outline[0]] if is_one else []
    return points[:8] if len(points) == 10 and points[:2] == points[8:] else points


def flat_points(value: Any) -> list[float]:
    """Flat, or as a list of [x, y] or of [x, y, visibility]."""
    if not isinstance(value, list):
        raise FieldError(f"keypoints is {short_repr(value)}.", "Give a list: x, y, visibility, ...")
    if all(isinstance(point, list) and len(point) in (2, 3) for point in value):
        value = [number for point in value for number in [*point, 1][:3]]
    return [as_number(number, "keypoints") for number in value]


def _num_keypoints(item: dict[str, Any]) -> int:
    if item.get("num_keypoints") in (None, ""):
        return -1
    return int(np.sign(as_number(item["num_keypoints"], "num_keypoints")))


def _flag(value: Any) -> bool:
    """A flag such as difficult. Most protocols ignore these, so a bad value is not an error."""
    with suppress(FieldError):
        return as_flag(value.strip() if isinstance(value, str) else value, "")
    return False


def segmentation_chunks(segmentations: list[Any]) -> list[SegmentationChunk]:
    texts = list(map(_json_text, segmentations))
    blocks = even_blocks(len(texts), MASKS_PER_CHUNK) if texts else []
    return [SegmentationChunk.of(texts[block]) for block in blocks]


def _json_text(segmentation: Any) -> bytes | Raw:
    def spelled(value: Any) -> str:
        """Run lengths in a .pt file may be bytes."""
        return value.decode(errors="replace") if isinstance(value, bytes) else str(type(value))

    if isinstance(segmentation, Raw):
        return segmentation
    return json.dumps(segmentation, default=spelled, skipkeys=True).encode()
