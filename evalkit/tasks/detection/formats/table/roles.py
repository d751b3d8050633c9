"""Which column of a table holds each field: the one that the user names, or a usual heading."""

import json
import re
from contextlib import suppress
from typing import Any

import numpy as np

from evalkit.errors import InputError, nearest, short_list
from evalkit.io.json_paths import ABSENT, follow, path_steps
from evalkit.io.tables.cells import unpacked
from evalkit.io.tables.table import DataTable, TableColumn
from evalkit.tasks.detection.formats import headings
from evalkit.tasks.detection.formats.headings import heading_key
from evalkit.tasks.detection.settings.box_conventions import BoxFormat
from evalkit.tasks.detection.settings.field_list import BOX_FIELDS, FieldList


class BoxRoles:
    """The columns of a table of boxes. `box` has four of them by name, or none."""

    def __init__(self, table: DataTable, fields: FieldList | None) -> None:
        self.table = table
        blank = TableColumn([""] * len(table.columns[0]) if table.columns else [])
        self._named = dict.fromkeys(map(heading_key, table.unfilled), blank)
        self._named |= zip(map(heading_key, table.names or ()), table.columns, strict=False)
        self._declared = {}
        if fields:
            self._declared = {name: self._at(path) for name, path in fields.path_of.items()}
        # A column has one role: with y=top declared, "top" is no longer a usual heading.
        for key, column in list(self._named.items()):
            if column is not blank and column in self._declared.values():
                del self._named[key]
        self.corners: dict[str, TableColumn] = {}
        self.angle = self._declared.get("angle")
        self.box: dict[str, TableColumn] = {}
        self.box_format: BoxFormat = "xywh"
        if fields and fields.box:
            self.box = {name: self._declared[name] for name in fields.box}
            self.box_format = BOX_FIELDS[fields.box]
        else:
            self._find_box()

    def first(self, keys: tuple[str, ...]) -> TableColumn | None:
        """The first column with one of these headings. An empty one counts only if it is alone."""
        present = [self._named[key] for key in keys if key in self._named]
        return min(present, key=lambda column: column.first == "", default=None)

    def needed(self, keys: tuple[str, ...], role: str, field: str = "") -> TableColumn:
        """The column that is declared for `field`, or else the first with one of these headings."""
        column = self._declared.get(field)
        if column is None:
            column = self.first(keys)
        if column is None:
            raise self._lacks(role, field)
        return column

    def classes(self) -> TableColumn:
        """Names say more than numbers, where a table has both."""
        column = self.needed(headings.CLASS, "the class", "class")
        if "class" in self._declared or not column.is_numeric:
            return column
        codes = column.distinct()[1]
        for other in filter(None, map(self._named.get, headings.CLASS)):
            if not other.is_numeric and np.array_equal(other.distinct()[1], codes):
                return other
        return column

    def image_sides(self) -> list[TableColumn]:
        """The columns of the images' heights and widths, if it has them."""
        for keys in headings.SIZES:
            if self._named.keys() >= set(keys) and not set(keys) & self.box.keys():
                return [self._named[key] for key in keys]
        return []

    def _find_box(self) -> None:
        self._named |= self._spread_boxes()
        for key in headings.KAGGLE.keys() & self._named.keys():
            problem, fix = headings.KAGGLE[key]
            raise InputError(problem, file=self.table.path, fix=fix)
        if self._named.keys() >= set(headings.CORNERS):
            self.corners = {key: self._named[key] for key in headings.CORNERS}
            return
        for keys, box_format in headings.BOXES:
            if self._named.keys() >= set(keys):
                self.box = {key: self._named[key] for key in keys}
                self.box_format = box_format
                self._refuse_angles()
                return
        if not self._named.keys() & {*headings.PACKED, *headings.POLYGON}:
            raise self._lacks("the boxes", "")

    def _refuse_angles(self) -> None:
        """An upright box must not stand in for one that is turned."""
        column = self.first(headings.ANGLE)
        if column and np.nan_to_num(column.numbers()[0]).any():
            raise InputError(
                "its boxes have an angle.",
                file=self.table.path,
                fix="Name the fields cx, cy, w, h and angle with --fields or --truth-fields, and "
                "pass --oriented. To ignore the angle, name only the fields of the box.",
            )

    def _spread_boxes(self) -> dict[str, TableColumn]:
        """A column for each key, where each box is a dict, as in Ultralytics' data frames."""
        packed = self.first(headings.PACKED)
        if packed is None or not str(packed.first).startswith("{"):
            return {}
        boxes = list(map(_as_dict, packed.cells))
        keys = next(filter(None, boxes), {})
        return {heading_key(key): TableColumn([box.get(key, "") for box in boxes]) for key in keys}

    def _at(self, path: str) -> TableColumn:
        """The column with this heading, or else a part of each cell, as in bbox[0]."""
        names = self.table.names or []
        if path in names:
            return self.table.columns[names.index(path)]
        if heading_key(path) in self._named:
            return self._named[heading_key(path)]
        heading, *steps = path_steps(path) or [path]
        column = self._named.get(heading_key(str(heading)))
        if column is None or not steps:
            fix = nearest(path, filter(None, names)) if names else "Give the table a header."
            raise InputError(f"it has no column '{path}'.", file=self.table.path, fix=fix)
        parts = (follow(parsed_cell(cell), steps) for cell in column.cells)
        return TableColumn(["" if part is ABSENT else part for part in parts])

    def _lacks(self, role: str, field: str) -> InputError:
        names = list(filter(None, self.table.names or ()))
        problem = "this is a table without a header."
        if names:
            listed = short_list(names, 10)
            problem = (
                f"this is a table, and none of its columns ({listed}) is known to hold {role}."
            )
        pairs = f"{field}=COLUMN" if field else "xmin=COLUMN,ymin=COLUMN,xmax=COLUMN,ymax=COLUMN"
        fix = f"{headings.FORM} For other names, pass {pairs} to --fields or --truth-fields."
        return InputError(problem, file=self.table.path, fix=fix)


def parsed_cell(cell: Any) -> Any:
    """A cell as a list or a dict, also where pandas or NumPy wrote it as text."""
    if hasattr(cell, "tolist"):
        return cell.tolist()
    if not isinstance(cell, str):
        return cell
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    if cell.startswith("{"):
        return _as_dict(cell)
    return unpacked(cell.replace("(", "[").replace(")", "]"))


def _as_dict(cell: Any) -> dict[str, str]:
    """The keys and values of a dict, or of its text."""
    return dict(re.findall(r"(\w+)\W: *([^,}]+)", str(cell)))
