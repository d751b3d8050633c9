"""Lines whose fields the user has listed in order."""

import re

import numpy as np

from evalkit.errors import InputError, counted
from evalkit.io.entries import ImageEntry
from evalkit.io.fields import Id
from evalkit.io.lines.lines import Lines
from evalkit.io.names import stem
from evalkit.tasks.detection.data.raw import IdColumn, Layout, RawAnnotations
from evalkit.tasks.detection.fields.columns import ObjectColumns, class_layout, one_id
from evalkit.tasks.detection.fields.lines import LineFields, line_origins, named_by_file
from evalkit.tasks.detection.formats.base import Format, files_by_stem
from evalkit.tasks.detection.formats.label_files import BOX_NUMBERS, SAMPLE_LINES
from evalkit.tasks.detection.formats.suggestion import flag_for, separator_of
from evalkit.tasks.detection.settings.field_list import BOX_FIELDS, SKIPPED, FieldList

# Neither the 1 of x1, nor a part of a date or a time.
LONE_NUMBER = re.compile(r"(?<![^\s,;|])[-+]?\.?\d[\d.eE+-]*(?![^\s,;|])")
HOLDS_NUMBER = re.compile(r"(^| )[-+]?[\d.]+ | [-+]?[\d.]+( |$)")


class DeclaredLines:
    """Reads the files of one source. `only_class` stands in where no field has the class."""

    def __init__(self, format: Format, fields: FieldList, only_class: Id | None) -> None:
        self._format = format
        self._fields = fields
        self._only_class = only_class

    def by_file(self, files: dict[str, str]) -> RawAnnotations:
        """From a file for each image."""
        fields = self._line_fields(list(files.values()))
        return self._raw(fields, named_by_file(fields.lines, list(files)))

    def by_field(self, paths: list[str], truth_has_sequences: bool) -> tuple[RawAnnotations, bool]:
        """From lines that name their image; and whether each file is a sequence of its own.

        The images of sequences are called FILE:FRAME.
        """
        fields = self._line_fields(paths)
        image = self._names(fields, "image")
        file_and_image = fields.lines.file * len(image.values) + image.codes
        pairs, codes = np.unique(file_and_image, return_inverse=True)
        repeats_images = len(pairs) > len(image.values)
        has_sequences = repeats_images if self._format.is_truth else truth_has_sequences
        if has_sequences:
            sequences = list(files_by_stem(paths))
            split = (divmod(pair, len(image.values)) for pair in pairs.tolist())
            image = IdColumn(codes, [f"{sequences[f]}:{image.values[n]}" for f, n in split])
        raw = self._raw(fields, image)
        if repeats_images and not has_sequences:
            _refuse_sequences(raw, fields.lines)
        if self._format.is_truth:
            raw.images = [ImageEntry(name, str(name)) for name in image.values]
        return raw, has_sequences

    def _line_fields(self, paths: list[str]) -> LineFields:
        source = self._format.source
        heads = (source.at(path).head for path in paths)
        sample = next(filter(None, heads), "").splitlines()[:SAMPLE_LINES]
        fullest_line = max(sample, key=lambda line: len(re.findall(r"\d+", line)), default="")
        lines = Lines(source, paths, self._format.runtime, separator_of(fullest_line))
        lines = _without_headers(_without_column_numbers(lines))
        names = list(self._fields.names)
        if lines.separator != " ":  # empty cells at the end of a line are not counted
            while names[-1] == SKIPPED:
                names.pop()
            skipped = len(self._fields.names) - len(names)
            lines = lines.shortened((lines.count - len(names)).clip(0, skipped))
        fields = LineFields(lines, names)
        lines.refuse(~fields.is_readable(), self._misfit(), self._fix())
        return fields

    def _misfit(self) -> str:
        count = counted(len(self._fields.names), "field")
        return f"{{line}} does not fit the {count} {self._fields}."

    def _fix(self) -> str:
        flag = flag_for(self._format.is_truth)
        return f"{flag} lists every column of a line, with _ for each one to skip."

    def _names(self, fields: LineFields, field: str) -> IdColumn:
        """A name of several words must not swallow a column of numbers."""
        names = fields.names(field)
        is_bad = [name == "" for name in names.values]
        if fields.wide_name is not None:
            is_bad = [bool(HOLDS_NUMBER.search(str(name))) for name in names.values]
        if any(is_bad):
            fields.lines.refuse(np.array(is_bad)[names.codes], self._misfit(), self._fix())
        return names

    def _raw(self, fields: LineFields, image: IdColumn) -> RawAnnotations:
        lines = fields.lines
        if self._only_class is None:
            category = self._names(fields, "class")
        else:
            category = one_id(self._only_class, len(lines))
        box = fields.numbers(*self._fields.box)
        columns = ObjectColumns(
            image=image, category=category, box=box, origins=line_origins(lines)
        )
        if not self._format.is_truth:
            columns.score = fields.number("score")
        if "angle" in self._fields.names:
            columns.turn(fields.number("angle"))
        layout = Layout("file", class_layout(category), BOX_FIELDS[self._fields.box])
        return columns.raw(self._format.path, self._format.field, layout)


def _without_column_numbers(lines: Lines) -> Lines:
    """Without a first line of 0,1,2..., which pandas writes for columns that have no names."""
    first_rows = np.flatnonzero(np.diff(lines.file, prepend=-1))
    first_lines = lines.select(first_rows)
    numbers = first_lines.number_count()
    suspects = first_rows[(numbers >= BOX_NUMBERS) & (first_lines.value(-1) == numbers - 1)]
    is_record = np.ones(len(lines), bool)
    for row in suspects.tolist():
        words = lines.text(row).replace(lines.separator, " ").split()
        is_record[row] = words != list(map(str, range(len(words))))
    return lines if is_record.all() else lines.select(is_record)


def _without_headers(lines: Lines) -> Lines:
    """Without the titles and headings that begin a file. They have one number at most.

    A record with another separator, or a damaged one, is no heading. It stays, to be refused.
    """
    is_record = lines.number_count() > 1
    if is_record.all() or not is_record.any():
        return lines
    records_so_far = is_record.cumsum()
    first_line = lines.file.searchsorted(lines.file)
    records_before_file = (records_so_far - is_record)[first_line]
    is_heading = records_so_far == records_before_file
    rows = np.flatnonzero(is_heading)
    texts, codes = lines.select(rows).phrases(0, lines.count[rows])
    could_be_box = [len(LONE_NUMBER.findall(text)) >= BOX_NUMBERS for text in texts]
    is_heading[rows] = ~np.array(could_be_box, bool)[codes]
    return lines.select(~is_heading)


def _refuse_sequences(raw: RawAnnotations, lines: Lines) -> None:
    """Files may share images only if each holds a class of its own."""
    class_and_file = np.unique(raw.category.codes * len(lines.paths) + lines.file)
    if len(class_and_file) > len(raw.category.values):
        first, second = map(stem, lines.paths[:2])
        raise InputError(
            f"its files ({first}, {second}...) use the same images, as sequences of frames do, "
            "and the ground truth has each image once.",
            file=raw.path,
            fix="Score one sequence at a time, or give the ground truth as a folder of sequences.",
        )
