"""Objects that a format has read a column at a time, with no Python object for each."""

from collections.abc import Sequence
from itertools import compress
from typing import Literal

import numpy as np
from msgspec import Struct

from evalkit.io.fields import Id
from evalkit.tasks.detection.catalog import ShapeField
from evalkit.tasks.detection.data.raw import (
    IdColumn,
    Layout,
    NumberLists,
    Origin,
    RawAnnotations,
    id_column,
)
from evalkit.tasks.detection.fields.base import field_reader
from evalkit.tasks.detection.fields.row_warnings import repeated_row_warnings, rotated_box_warnings

CORNER_NUMBERS = 8


class ObjectColumns(Struct, kw_only=True):
    """There is a row for each object. Without scores, they are the ground truth."""

    image: IdColumn
    category: IdColumn
    box: np.ndarray  # (n, 4) as the layout says; NaN where not given
    origins: list[Origin]
    score: np.ndarray | None = None
    area: np.ndarray | None = None
    crowd: np.ndarray | None = None
    difficult: np.ndarray | None = None
    # Shapes by the key that a COCO record has for them. A segmentation is one polygon.
    shapes: dict[str, NumberLists] = {}

    def turn(self, angle: np.ndarray) -> None:
        """Make the boxes, which are centres and sizes, oriented ones."""
        self.shapes["rbox"] = NumberLists.of_rows(np.column_stack([self.box, angle]))
        self.box = np.full_like(self.box, np.nan)

    def raw(self, path: str, field: ShapeField, layout: Layout) -> RawAnnotations:
        """The annotations, with the shapes of `field`."""
        raw = RawAnnotations(path, self.image, self.category, self.box, self.origins, layout)
        if self.score is None:
            self._store_truth(raw)
        else:
            raw.score = self.score
        field_reader(field, raw.is_truth).store_columns(raw, self.shapes)
        raw.warnings = repeated_row_warnings(raw)
        polygons = self.shapes.get("segmentation")
        if field.reads("bbox") and polygons and (polygons.length == CORNER_NUMBERS).all():
            raw.warnings += rotated_box_warnings(raw, polygons.values.reshape(-1, 4, 2))
        return raw

    def _store_truth(self, raw: RawAnnotations) -> None:
        unset = np.zeros(len(raw), bool)
        raw.area = np.full(len(raw), np.nan) if self.area is None else self.area
        raw.crowd = unset if self.crowd is None else self.crowd
        raw.flags = {"difficult": unset if self.difficult is None else self.difficult}


def used_ids(codes: np.ndarray, written: Sequence[Id | float], field: str) -> IdColumn:
    """The column whose row n has the id `written[codes[n]]`, without the ids that no row has."""
    is_used = np.bincount(codes, minlength=len(written)) > 0
    if is_used.all():
        return id_column(codes, written, field)
    new_code = is_used.cumsum() - 1
    return id_column(new_code[codes], list(compress(written, is_used)), field)


def one_id(value: Id, rows: int) -> IdColumn:
    """A column in which every row has this id."""
    return used_ids(np.zeros(rows, np.int64), [value], "id")


def class_layout(category: IdColumn) -> Literal["name", "id"]:
    """`Layout.classes`, for a column that may hold names or numbers."""
    return "name" if any(isinstance(value, str) for value in category.values) else "id"


def boxes_around(polygons: NumberLists) -> np.ndarray:
    """(n, 4) the upright xywh box around each polygon. None of them may be empty."""
    if not len(polygons.length):
        return np.zeros((0, 4))
    points = polygons.values.reshape(-1, 2)
    first_point = (polygons.length.cumsum() - polygons.length) // 2
    low = np.minimum.reduceat(points, first_point)
    high = np.maximum.reduceat(points, first_point)
    return np.hstack([low, high - low])
