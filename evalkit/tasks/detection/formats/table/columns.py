"""The cells of a table of boxes, as annotations."""

import re
from typing import Any

import numpy as np

from evalkit.errors import TRUTH_FIRST, InputError, short_repr
from evalkit.io.entries import ImageEntry
from evalkit.io.fields import FieldError, Id, as_side
from evalkit.io.tables.table import DataTable, TableColumn
from evalkit.tasks.detection.catalog import ShapeField
from evalkit.tasks.detection.data.raw import (
    IdColumn,
    Layout,
    NumberLists,
    Origin,
    RawAnnotations,
    place_of,
)
from evalkit.tasks.detection.fields.boxes import box_numbers
from evalkit.tasks.detection.fields.columns import (
    ObjectColumns,
    boxes_around,
    class_layout,
    one_id,
    used_ids,
)
from evalkit.tasks.detection.fields.records import segmentation_chunks
from evalkit.tasks.detection.formats.headings import CROWD, IMAGE, PACKED, POLYGON, SCORE
from evalkit.tasks.detection.formats.table.roles import BoxRoles, parsed_cell
from evalkit.tasks.detection.settings.field_list import FieldList

WHOLE_WITH_POINT = re.compile(r"(\d+)\.0")  # once a column has a gap, pandas writes 1 as 1.0


class BoxColumns:
    """Reads a table. `origins` say where its rows came from, if not from its own lines."""

    def __init__(
        self, table: DataTable, fields: FieldList | None, origins: list[Origin] | None = None
    ) -> None:
        self.table = table
        self.roles = BoxRoles(table, fields)
        self._origins = origins
        self._image = self.roles.needed(IMAGE, "the image", "image")
        self._all_rows = np.arange(len(self._image))

    def raw(self, is_truth: bool, field: ShapeField, only_class: Id | None) -> RawAnnotations:
        """A row with neither a class nor a box lists an image without objects.

        `only_class` is the class of all rows, if no column has it.
        """
        numbers, has_box = self._box_numbers()
        polygons = None
        has_box_columns = self.roles.box or self.roles.corners or self.roles.first(PACKED)
        if not has_box_columns or (field.reads("segmentation") and not self.roles.corners):
            polygons = self._lists(self.roles.needed(POLYGON, "the polygons"))
        if only_class is None and len(self._all_rows):
            classes = self.roles.classes()
            rows = self._object_rows(classes, has_box, needs_box=polygons is None)
            category = self._ids(classes, rows, "its class")
        else:
            rows = self._all_rows
            category = one_id(only_class or 0, len(rows))
        columns = ObjectColumns(
            image=self._ids(self._image, rows, "its image"),
            category=category,
            box=numbers if len(rows) == len(numbers) else numbers[rows],
            origins=self._origins_of(rows),
        )
        layout = Layout("id", class_layout(category), self.roles.box_format)
        if is_truth:
            self._add_true_columns(columns, rows)
            if any(isinstance(value, str) for value in columns.image.values):
                layout = Layout("file", layout.classes, layout.boxes)
        else:
            columns.score = self._scores(rows)
        self._add_shapes(columns, rows, field)
        raw = columns.raw(self.table.path, field, layout)
        if polygons is not None:
            raw.segmentations = segmentation_chunks([polygons[row] for row in rows])
        if is_truth:
            raw.images = self._images()
        raw.warnings = [*self.table.warnings, *raw.warnings]
        return raw

    def _object_rows(
        self, classes: TableColumn, has_box: np.ndarray, needs_box: bool
    ) -> np.ndarray:
        names, codes = classes.distinct()
        has_class = np.array([not _is_blank(name) for name in names], bool)[codes]
        lacks_box = has_class & ~has_box
        if needs_box and lacks_box.any():
            fix = "Fill it in. For an image without objects, leave the class empty too."
            raise self._error(int(lacks_box.argmax()), "it has a class and no box.", fix)
        return np.flatnonzero(has_class | has_box)

    def _add_true_columns(self, columns: ObjectColumns, rows: np.ndarray) -> None:
        scores = self.roles.first(SCORE[:1])
        if scores and scores.has_fractions():
            fix = f"{TRUTH_FIRST} If not, delete that column."
            raise InputError("it has scores.", file=self.table.path, fix=fix)
        columns.crowd = self._flags(CROWD, rows)
        columns.difficult = self._flags(("difficult",), rows)

    def _add_shapes(self, columns: ObjectColumns, rows: np.ndarray, field: ShapeField) -> None:
        """Four corners, or a box with an angle."""
        if self.roles.corners:
            polygons = NumberLists.of_rows(columns.box)
            columns.shapes["segmentation"] = polygons
            columns.box = boxes_around(polygons)
        elif self.roles.angle is not None:
            columns.turn(self._numbers(self.roles.angle, rows, "its angle"))
        elif field.reads("poly"):
            problem = f"{field.noun} are needed, and its boxes are upright."
            fix = "Give the columns x1, y1 to x4, y4, or name an angle with --fields."
            raise InputError(problem, file=self.table.path, fix=fix)

    def _scores(self, rows: np.ndarray) -> np.ndarray:
        if not len(self._all_rows):
            return np.zeros(0)
        return self._numbers(self.roles.needed(SCORE, "the scores", "score"), rows, "its score")

    def _images(self) -> list[ImageEntry]:
        """Those of all rows, each with the size that its first row states."""
        image = self._ids(self._image, self._all_rows, "its image")
        sides = self.roles.image_sides()
        first_rows = np.zeros(len(image.values), np.int64)
        first_rows[image.codes[::-1]] = self._all_rows[::-1]
        entries = []
        for value, row in zip(image.values, first_rows.tolist(), strict=True):
            size = [as_side(column.cell(row)) for column in sides]
            entries.append(ImageEntry(value, value if isinstance(value, str) else None, *size))
        return entries

    def _box_numbers(self) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of each row's box or corners, NaN where it has none; and which have one."""
        columns = self.roles.box or self.roles.corners
        if not columns:
            return self._packed_boxes()
        numbers = np.empty((len(self._all_rows), len(columns)))
        for position, column in enumerate(columns.values()):
            numbers[:, position] = column.numbers()[0]
        is_finite = np.isfinite(numbers)
        has_box = np.ones(len(numbers), bool)
        if is_finite.all():
            return numbers, has_box
        for row in np.flatnonzero(~is_finite.any(axis=1)).tolist():
            has_box[row] = not all(_is_blank(column.cells[row]) for column in columns.values())
        for name, column in columns.items():
            self._numbers(column, np.flatnonzero(has_box), name)  # it refuses a bad cell
        return numbers, has_box

    def _packed_boxes(self) -> tuple[np.ndarray, np.ndarray]:
        """From a column that has a list in each cell."""
        box = np.full((len(self._all_rows), 4), np.nan)
        packed = self.roles.first(PACKED)
        for row, cell in enumerate(self._lists(packed) if packed else ()):
            try:
                box[row] = box_numbers(cell)
            except FieldError as error:
                raise self._error(row, *error.args) from None
        return box, ~np.isnan(box[:, 0])

    def _lists(self, column: TableColumn) -> list[Any]:
        return [None if _is_blank(cell) else parsed_cell(cell) for cell in column.cells]

    def _numbers(self, column: TableColumn, rows: np.ndarray, what: str) -> np.ndarray:
        values = column.numbers()[0].take(rows).astype(float, copy=False)
        is_finite = np.isfinite(values)
        if not is_finite.all():
            row = int(rows[is_finite.argmin()])
            problem = f"{what} is {short_repr(column.cells[row])}."
            raise self._error(row, problem, "It must be a finite number.")
        return values

    def _flags(self, keys: tuple[str, ...], rows: np.ndarray) -> np.ndarray | None:
        column = self.roles.first(keys)
        return None if column is None else column.numbers()[0][rows] > 0

    def _ids(self, column: TableColumn, rows: np.ndarray, what: str) -> IdColumn:
        values, codes = column.distinct()
        codes = codes.take(rows)
        is_bad = np.array([not _is_id(value) for value in values], bool)
        if is_bad.any() and is_bad[codes].any():
            first = is_bad[codes].argmax()
            problem = f"{what} is {short_repr(values[codes[first]])}."
            raise self._error(int(rows[first]), problem, "Fill it in.")
        return used_ids(codes, list(map(_as_written, values)), what)

    def _origins_of(self, rows: np.ndarray) -> list[Origin]:
        if self._origins is not None:
            return self._origins
        if self.table.lines is None:
            return [Origin(0, self.table.path, "row [{}]", rows)]
        return [Origin(0, self.table.path, "line {}", self.table.lines[rows])]

    def _error(self, row: int, problem: str, fix: str) -> InputError:
        file, record = place_of(self._origins_of(self._all_rows), row)
        return InputError(problem, file=file, record=record, fix=fix)


def _is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str | float) and str(cell) in ("", "nan"))


def _is_id(cell: Any) -> bool:
    if isinstance(cell, float):
        return cell.is_integer()
    return isinstance(cell, str | int) and not _is_blank(cell)


def _as_written(cell: Any) -> str:
    text = str(cell)
    whole = WHOLE_WITH_POINT.fullmatch(text)
    return whole[1] if whole else text
