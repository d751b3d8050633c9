"""The columns of a table of boxes, as annotations."""

import json
import re
from contextlib import suppress
from typing import Any

import numpy as np
from msgspec.structs import replace

from evalkit.errors import TRUTH_FIRST, InputError, short_list, short_repr
from evalkit.io.entries import ImageEntry
from evalkit.io.fields import FieldError, as_side
from evalkit.io.tables.cells import unpacked
from evalkit.io.tables.table import DataTable, TableColumn
from evalkit.tasks.detection.catalog import ShapeField
from evalkit.tasks.detection.data.raw import IdColumn, Layout, Origin, RawAnnotations, id_column
from evalkit.tasks.detection.fields.boxes import box_numbers
from evalkit.tasks.detection.fields.records import segmentation_chunks
from evalkit.tasks.detection.formats.table.headings import (
    BOXES,
    CLASS,
    CROWD,
    FORM,
    IMAGE,
    KAGGLE,
    PACKED,
    POLYGON,
    SCORE,
    SIZES,
    heading_key,
)


class BoxColumns:
    def __init__(self, table: DataTable) -> None:
        self.table, self.path = table, table.path
        self.named = dict(zip(map(heading_key, table.names or ()), table.columns, strict=False))
        blank = TableColumn([""] * len(table.columns[0]) if table.columns else [])
        self.named = dict.fromkeys(map(heading_key, table.unfilled), blank) | self.named
        self.named |= self._spread_boxes()
        for key in KAGGLE.keys() & self.named.keys():
            raise InputError(KAGGLE[key][0], file=self.path, fix=KAGGLE[key][1])
        found = ((names, form) for names, form in BOXES if self.named.keys() >= set(names))
        self.box_keys, self.box_format = next(found, ((), "xywh"))
        if not self.box_keys and not self.named.keys() & {*PACKED, *POLYGON}:
            raise self._lacks("the boxes")
        self.image, self.category = (
            self._needed(IMAGE, "the image"),
            self._classes(),
        )

    def _spread_boxes(self) -> dict[str, TableColumn]:
        """A column for each key, where each box is a dict, as in Ultralytics' data frames."""
        packed = self._first(PACKED)
        if packed is None or not str(packed.first).startswith("{"):
            return {}
        boxes = [dict(re.findall(r"(\w+)\W: *([^,}]+)", str(cell))) for cell in packed.cells]
        keys = next(filter(None, boxes), {})
        return {heading_key(key): TableColumn([box.get(key, "") for box in boxes]) for key in keys}

    def _classes(self) -> TableColumn:
        """Names say more than numbers, where a table has both."""
        column = self._needed(CLASS, "the class")
        codes = column.distinct()[1]
        names = (
            self.named[key] for key in CLASS if key in self.named and not self.named[key].is_numeric
        )
        return next(
            (named for named in names if np.array_equal(named.distinct()[1], codes)), column
        )

    def _first(self, keys: tuple[str, ...]) -> TableColumn | None:
        found = [self.named[key] for key in keys if key in self.named]
        return min(found, key=lambda column: column.first == "", default=None)

    def _needed(self, keys: tuple[str, ...], role: str) -> TableColumn:
        if (column := self._first(keys)) is None:
            raise self._lacks(role)
        return column

    def _lacks(self, role: str) -> InputError:
        names = list(filter(None, self.table.names or ()))
        problem = (
            f"this is a table, and none of its columns ({short_list(names, 10)}) is known to hold "
            f"{role}."
            if names
            else "this is a table without a header."
        )
        return InputError(problem, file=self.path, fix=FORM)

    def _refuse(self, row: int, problem: str, fix: str = "Fill it in.") -> InputError:
        return InputError(problem, file=self.path, record=self.table.place(row), fix=fix)

    def raw(self, truth: bool, field: ShapeField) -> RawAnnotations:
        """A row with neither a class nor a box lists an image without objects."""
        shapes = (
            self._lists(POLYGON)
            if field.reads("segmentation") or not (self.box_keys or self._first(PACKED))
            else None
        )
        box, has_box = self._boxes()
        classes, codes = self.category.distinct()
        has_class = np.array([not _is_blank(name) for name in classes], bool)[codes]
        rows = np.flatnonzero(has_class | has_box)
        if shapes is None and len(boxless := rows[~has_box[rows]]):
            raise self._refuse(
                int(boxless[0]),
                "it has a class and no box.",
                "Fill it in. For an image without objects, leave the class empty too.",
            )
        category = self._ids(self.category, rows, "its class")
        layout = Layout(
            "id",
            "name" if any(isinstance(v, str) for v in category.values) else "id",
            self.box_format,
        )
        origins = [
            Origin(n, self.path, self.table.place(row)) for n, row in enumerate(rows.tolist())
        ]
        raw = RawAnnotations(
            self.path,
            self._ids(self.image, rows, "its image"),
            category,
            box[rows],
            origins,
            layout,
        )
        if shapes is not None:
            raw.segmentations = segmentation_chunks([shapes[row] for row in rows])
        if not truth:
            raw.score = self._numbers(self._needed(SCORE, "the scores"), rows, "its score")
            return raw
        if any(isinstance(value, str) for value in raw.image.values):
            raw.layout = replace(layout, images="file")
        if (scores := self._first(SCORE[:1])) and scores.has_fractions():
            raise InputError(
                "it has scores.", file=self.path, fix=f"{TRUTH_FIRST} If not, delete that column."
            )
        raw.area, raw.crowd = np.full(len(rows), np.nan), self._flags(CROWD, rows)
        raw.flags = {"difficult": self._flags(("difficult",), rows)}
        return raw

    def images(self) -> list[ImageEntry]:
        every = self._ids(self.image, np.arange(len(self.image)), "its image")
        keys = next(
            (k for k in SIZES if self.named.keys() >= set(k) and not set(k) & set(self.box_keys)),
            None,
        )
        firsts = np.unique(every.codes, return_index=True)[1].tolist()
        sizes = [[as_side(self.named[key].cells[row]) for key in keys or ()] for row in firsts]
        return [
            ImageEntry(i, i if isinstance(i, str) else None, *size)
            for i, size in zip(every.values, sizes, strict=True)
        ]

    def _boxes(self) -> tuple[np.ndarray, np.ndarray]:
        """NaN in the rows that have none."""
        box = np.full((len(self.image), 4), np.nan)
        if self.box_keys:
            columns = [self.named[key] for key in self.box_keys]
            is_number = np.column_stack([np.isfinite(column.numbers()[0]) for column in columns])
            has_box = np.array(is_number.any(axis=1))
            for row in np.flatnonzero(~has_box).tolist():
                has_box[row] = not all(_is_blank(column.cells[row]) for column in columns)
            for n, (key, column) in enumerate(zip(self.box_keys, columns, strict=True)):
                box[has_box, n] = self._numbers(column, np.flatnonzero(has_box), key)
        elif self._first(PACKED):
            for row, cell in enumerate(self._lists(PACKED)):
                try:
                    box[row] = box_numbers(cell)
                except FieldError as error:
                    raise error.at(self.path, self.table.place(row)) from None
        return box, ~np.isnan(box[:, 0])

    def _lists(self, keys: tuple[str, ...]) -> list[Any]:
        """Cells as lists, also where pandas or NumPy wrote them as text."""

        def parsed(cell: Any) -> Any:
            with suppress(ValueError, RecursionError):
                return json.loads(cell) if isinstance(cell, str) else cell
            return unpacked(cell.replace("(", "[").replace(")", "]"))

        cells = self._needed(keys, "the polygons").cells
        return [
            None if _is_blank(c) else parsed(c.tolist() if hasattr(c, "tolist") else c)
            for c in cells
        ]

    def _numbers(self, column: TableColumn, rows: np.ndarray, what: str) -> np.ndarray:
        values = column.numbers()[0][rows].astype(float)
        if len(wrong := rows[~np.isfinite(values)]):
            raise self._refuse(
                int(wrong[0]),
                f"{what} is {short_repr(column.cells[wrong[0]])}.",
                "It must be a finite number.",
            )
        return values

    def _flags(self, keys: tuple[str, ...], rows: np.ndarray) -> np.ndarray:
        column = self._first(keys)
        return np.zeros(len(rows), bool) if column is None else column.numbers()[0][rows] > 0

    def _ids(self, column: TableColumn, rows: np.ndarray, what: str) -> IdColumn:
        values, codes = column.distinct()
        used, firsts, codes = np.unique(codes[rows], return_index=True, return_inverse=True)
        written = [values[n] for n in used.tolist()]
        for value, first in zip(written, firsts.tolist(), strict=True):
            if (
                _is_blank(value)
                or not isinstance(value, str | int | float)
                or (isinstance(value, float) and value % 1)
            ):
                raise self._refuse(int(rows[first]), f"{what} is {short_repr(value)}.")
        # Once a column of whole numbers has a gap, pandas writes 1 as 1.0.
        return id_column(codes, [re.sub(r"^(\d+)\.0$", r"\1", str(v)) for v in written], what)


def _is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str | float) and str(cell) in ("", "nan"))
