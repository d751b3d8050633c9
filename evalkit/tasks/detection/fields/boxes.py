"""The upright box, which is read for every object whatever its shape."""

from collections.abc import Mapping
from math import nan
from typing import Any

from evalkit.errors import short_repr
from evalkit.io.fields import FieldError, as_number
from evalkit.tasks.detection.data.raw import NumberLists, RawAnnotations
from evalkit.tasks.detection.fields.arrays import ImageArrays
from evalkit.tasks.detection.fields.base import FieldReader, ScannedShapes


class BoxReader(FieldReader):
    """Where the box is the shape, there is nothing more to collect."""

    def add_record(self, record: dict[str, Any]) -> None:
        pass

    def add_entry(self, entry: ImageArrays, count: int, path: str) -> int:
        return count

    def store(self, raw: RawAnnotations) -> None:
        pass

    def store_scanned(self, raw: RawAnnotations, columns: ScannedShapes) -> None:
        pass

    def store_columns(self, raw: RawAnnotations, shapes: Mapping[str, NumberLists]) -> None:
        pass


def box_numbers(value: Any) -> list[float]:
    """The four numbers of a record's `bbox`. They are NaN if it has none."""
    if value is None or value == []:
        return [nan] * 4
    if not isinstance(value, list) or len(value) != 4:
        fix = "A box is [x, y, width, height]."
        if isinstance(value, list) and len(value) == 5:
            fix += " Call a rotated one rbox, and pass --angle-unit: degrees-ccw for detectron2."
        raise FieldError(f"bbox is {short_repr(value)}.", fix)
    return [as_number(side, "bbox") for side in value]
