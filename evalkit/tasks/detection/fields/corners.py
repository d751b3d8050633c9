"""Oriented boxes: eight numbers for the four corners, or five for a centre, size and angle."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from evalkit.errors import InputError
from evalkit.io.fields import as_number
from evalkit.tasks.detection.data.raw import NumberLists, RawAnnotations
from evalkit.tasks.detection.fields.arrays import (
    ImageArrays,
    carried_format,
    copies_of,
    finite_numbers,
)
from evalkit.tasks.detection.fields.base import NumberListReader, lacking
from evalkit.tasks.detection.settings.box_conventions import BoxFormat
from evalkit.tasks.detection.settings.options import MatchingOptions

PREPARED_KEY = "oriented"  # where `prepared` moves an entry's boxes, so that none is upright


class CornerReader(NumberListReader):
    """A record without any of the field's keys may hold its corners as a segmentation."""

    def numbers_of_record(self, record: dict[str, Any]) -> list[float]:
        for key in self.field.record_keys:
            if isinstance(record.get(key), list):
                return [as_number(number, key) for number in _flattened(record[key])]
        return _single_polygon(record.get("segmentation"))

    def numbers_of_entry(self, entry: ImageArrays, path: str) -> list[list[float]] | None:
        if entry.get(PREPARED_KEY) is None:
            return None
        return finite_numbers(entry[PREPARED_KEY], "boxes", path).tolist()

    def store_columns(self, raw: RawAnnotations, shapes: Mapping[str, NumberLists]) -> None:
        numbers = shapes.get("rbox") or shapes.get("segmentation") or lacking(raw)
        raw.numbers = _without_closing_corners(numbers)

    def prepared(
        self, entry: ImageArrays, box_format: BoxFormat, options: MatchingOptions, path: str
    ) -> ImageArrays:
        from evalkit.io.tensors import as_array

        if entry.get("boxes") is None:
            return entry
        _refuse_other_formats(entry["boxes"], path)
        boxes = as_array(entry["boxes"], path)
        is_empty = not boxes.ndim or not boxes.size
        rows = boxes.reshape(-1, 8) if is_empty else boxes.reshape(len(boxes), -1)
        if rows.shape[1] == 5 and options.angle_unit is None:
            raise InputError(
                "its boxes are cx, cy, w, h and an angle, whose unit is not known.",
                file=path,
                fix="Pass --angle-unit: radians for Ultralytics and MMRotate, degrees-ccw for "
                "detectron2.",
            )
        return {**entry, "boxes": None, PREPARED_KEY: rows}

    def kept(self, entry: ImageArrays, box_format: BoxFormat, name: str) -> dict[str, Any]:
        _refuse_other_formats(entry["boxes"], name)
        return copies_of(entry, ["boxes"], name)


def _flattened(parts: list[Any]) -> list[Any]:
    """The numbers of a flat list, or of a list of [x, y]."""
    numbers = []
    for part in parts:
        if isinstance(part, list):
            numbers += part
        else:
            numbers.append(part)
    return numbers


def _single_polygon(segmentation: Any) -> list[float]:
    """The numbers of a segmentation that is one polygon. Any other gives none."""
    if not isinstance(segmentation, list) or len(segmentation) != 1:
        return []
    if not isinstance(segmentation[0], list):
        return []
    numbers = [as_number(number, "segmentation") for number in segmentation[0]]
    repeats_first_corner = len(numbers) == 10 and numbers[:2] == numbers[8:]
    return numbers[:8] if repeats_first_corner else numbers


def _without_closing_corners(polygons: NumberLists) -> NumberLists:
    """A polygon of five corners may only repeat its first."""
    values, length = polygons
    rows = np.flatnonzero(length == 10)
    if not len(rows):
        return polygons
    first = (length.cumsum() - length)[rows, None] + np.arange(2)
    is_closed = (values[first] == values[first + 8]).all(axis=1)
    length = length.copy()
    length[rows[is_closed]] = 8
    return NumberLists(np.delete(values, first[is_closed] + 8), length)


def _refuse_other_formats(boxes: Any, path: str) -> None:
    """Of torchvision's formats for rotated boxes, only one needs no convention for the angle."""
    carried = carried_format(boxes)
    if carried not in ("", "XYXYXYXY"):
        fix = "Convert them to XYXYXYXY with convert_bounding_box_format."
        raise InputError(f"its BoundingBoxes are {carried}.", file=path, fix=fix)
