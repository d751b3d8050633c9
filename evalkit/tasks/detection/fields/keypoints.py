"""Keypoints: an x, a y and a visibility for each point."""

from array import array
from collections.abc import Mapping
from typing import Any

import numpy as np

from evalkit.errors import short_repr
from evalkit.io.fields import FieldError, as_number
from evalkit.options.values import as_list
from evalkit.tasks.detection.catalog import ShapeField
from evalkit.tasks.detection.data.raw import NOT_STATED, NumberLists, RawAnnotations, RawKeypoints
from evalkit.tasks.detection.fields.arrays import ImageArrays
from evalkit.tasks.detection.fields.base import NumberListReader, ScannedShapes, lacking

VISIBLE = 1


class KeypointReader(NumberListReader):
    """It also reads the truth's `num_keypoints`, and stores both as `RawAnnotations.points`."""

    def __init__(self, field: ShapeField, is_truth: bool) -> None:
        super().__init__(field, is_truth)
        self._stated = array("q")

    def numbers_of_record(self, record: dict[str, Any]) -> list[float]:
        return _flat_points(record.get("keypoints") or [])

    def numbers_of_entry(self, entry: ImageArrays, path: str) -> list[list[float]] | None:
        if entry.get("keypoints") is None:
            return None
        return [_flat_points(points or []) for points in as_list(entry["keypoints"])]

    def add_record(self, record: dict[str, Any]) -> None:
        super().add_record(record)
        stated = record.get("num_keypoints")
        if not self.is_truth or stated in (None, ""):
            self._stated.append(NOT_STATED)
        else:
            self._stated.append(int(np.sign(as_number(stated, "num_keypoints"))))

    def add_entry(self, entry: ImageArrays, count: int, path: str) -> int:
        added = super().add_entry(entry, count, path)
        self._stated.extend([NOT_STATED] * added)
        return added

    def store(self, raw: RawAnnotations) -> None:
        values, length = self.collected()
        raw.points = RawKeypoints(values, length, np.array(self._stated))

    def store_scanned(self, raw: RawAnnotations, columns: ScannedShapes) -> None:
        raw.points = RawKeypoints(columns.points, columns.point_count, columns.num_keypoints)

    def store_columns(self, raw: RawAnnotations, shapes: Mapping[str, NumberLists]) -> None:
        values, length = shapes.get("keypoints") or lacking(raw)
        raw.points = RawKeypoints(values, length, np.full(len(raw), NOT_STATED))


def _flat_points(value: Any) -> list[float]:
    """One object's numbers, from a flat list, or a list of [x, y] or of [x, y, visibility]."""
    if not isinstance(value, list):
        raise FieldError(f"keypoints is {short_repr(value)}.", "Give a list: x, y, visibility, ...")
    if all(isinstance(point, list) and len(point) in (2, 3) for point in value):
        value = [number for point in value for number in [*point, VISIBLE][:3]]
    return [as_number(number, "keypoints") for number in value]
