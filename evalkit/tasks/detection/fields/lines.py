"""From lines of words to columns, by a list of the fields that a line has."""

from collections.abc import Sequence

import numpy as np

from evalkit.io.fields import MUST_BE_FINITE
from evalkit.io.lines.lines import Lines
from evalkit.tasks.detection.data.raw import IdColumn, Origin, id_column
from evalkit.tasks.detection.fields.columns import used_ids
from evalkit.tasks.detection.settings.field_list import SKIPPED

NAME_FIELDS = ("image", "class")


class LineFields:
    """Lines that each have these fields in turn. All but the image and the class are numbers.

    A name may have several words, if it is the only name on its line. So the fields after it are
    counted from the end of the line.
    """

    def __init__(self, lines: Lines, fields: Sequence[str]) -> None:
        self.lines = lines
        self.fields = list(fields)
        names = [place for place, field in enumerate(fields) if field in NAME_FIELDS]
        self.wide_name = names[0] if len(names) == 1 and lines.separator == " " else None

    def is_readable(self) -> np.ndarray:
        """Whether each line has all the fields, and a number wherever one is due."""
        count = self.lines.count
        has_fields = count == len(self.fields)
        if self.wide_name is not None:
            has_fields = count >= len(self.fields)
        numeric = [self._place(f) for f in self.fields if f not in (*NAME_FIELDS, SKIPPED)]
        if has_fields.all():
            return self.lines.has_numbers(numeric)
        has_fields[has_fields] = self.lines.select(has_fields).has_numbers(numeric)
        return has_fields

    def numbers(self, *fields: str) -> np.ndarray:
        """(lines, fields) the values of some fields. One that is not finite is refused."""
        places = list(map(self._place, fields))
        if places == list(range(places[0], places[0] + len(places))):
            values = self.lines.values(places[0], len(places))
        else:
            values = np.column_stack(list(map(self.lines.value, places)))
        is_finite = np.isfinite(values)
        if not is_finite.all():
            problem = "{line} holds a number that is not finite."
            self.lines.refuse(~np.all(is_finite, axis=1), problem, MUST_BE_FINITE)
        return values

    def number(self, field: str) -> np.ndarray:
        """The values of one field."""
        return self.numbers(field)[:, 0]

    def names(self, field: str) -> IdColumn:
        """The image or the class of each line."""
        first = self.fields.index(field)
        stop = self.lines.count - (len(self.fields) - first - 1)
        phrases, codes = self.lines.phrases(first, stop)
        return id_column(codes, [phrase.strip('"') for phrase in phrases], field)

    def _place(self, field: str) -> int:
        place = self.fields.index(field)
        follows_name = self.wide_name is not None and place > self.wide_name
        return place - len(self.fields) if follows_name else place


def named_by_file(lines: Lines, names: Sequence[str]) -> IdColumn:
    """The image or the class of each line, from one name for each of the files."""
    return used_ids(lines.file, names, "name")


def line_origins(lines: Lines) -> list[Origin]:
    """The file and the line number of each line."""
    bounds = lines.file.searchsorted(np.arange(len(lines.paths) + 1)).tolist()
    return [
        Origin(start, path, "line {}", lines.number[start:stop])
        for path, start, stop in zip(lines.paths, bounds, bounds[1:], strict=False)
        if start < stop
    ]
