"""DOTA: a file of oriented boxes for each image, and a file of results for each class."""

import re

import numpy as np

from evalkit.errors import TRUTH_FIRST, InputError
from evalkit.io.entries import ImageEntry
from evalkit.io.fields import as_id
from evalkit.io.lines.lines import Lines
from evalkit.io.names import stem
from evalkit.io.source import Source
from evalkit.tasks.detection.catalog import BOX, CORNERS
from evalkit.tasks.detection.data.raw import Layout, NumberLists, RawAnnotations
from evalkit.tasks.detection.fields.columns import ObjectColumns, boxes_around
from evalkit.tasks.detection.fields.lines import LineFields, line_origins, named_by_file
from evalkit.tasks.detection.formats.label_files import (
    LabelFilesFormat,
    files_by_class,
    first_lines,
    is_number,
    sample_files,
)

RESULT_PREFIX = re.compile("task1_", re.IGNORECASE)
HEADER = re.compile(r"(imagesource|gsd|acquisition dates)\s*:", re.IGNORECASE)
TRUTH_FORM = "A line is 'x1 y1 x2 y2 x3 y3 x4 y4 class difficult'."
RESULT_FORM = "A line is 'image score x1 y1 x2 y2 x3 y3 x4 y4', in a file called Task1_CLASS.txt."
POINTS = ("x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4")
LAYOUT = Layout("file", "name", None)


class DotaFormat(LabelFilesFormat):
    """Its shapes are four corners in pixels."""

    title = "DOTA's text files"
    fields = (BOX, CORNERS)
    main_field = CORNERS

    @classmethod
    def recognises(cls, source: Source) -> bool:
        if any(RESULT_PREFIX.match(stem(file)) for file in sample_files(source)):
            return True
        lines = [words for words in first_lines(source) if not HEADER.match(" ".join(words))]
        return 2 * sum(map(_is_object, lines)) > len(lines)

    def read(self, truth: RawAnnotations | None) -> RawAnnotations:
        return self._read_truth() if truth is None else self._read_results(truth)

    def _read_truth(self) -> RawAnnotations:
        files = self.files_by_image(None)
        if any(map(RESULT_PREFIX.match, files)):
            raise InputError("these are DOTA's result files.", file=self.path, fix=TRUTH_FIRST)
        lines = _without_headers(self.lines(files.values()))
        has_level = (lines.count > len(POINTS) + 1) & lines.has_numbers([-1])
        fields = LineFields(lines.shortened(has_level), [*POINTS, "class"])
        lines.refuse(~fields.is_readable(), "cannot read {line}.", TRUTH_FORM)
        lines.refuse(lines.has_numbers([len(POINTS)]), "cannot read {line}.", TRUTH_FORM)
        lines.refuse(has_level & ~lines.is_digits(-1), "it has a score.", TRUTH_FIRST)
        polygons = NumberLists.of_rows(fields.numbers(*POINTS))
        columns = ObjectColumns(
            image=named_by_file(lines, list(files)),
            category=fields.names("class"),
            box=boxes_around(polygons),
            difficult=has_level & (lines.value(-1) > 0),  # an object that a tile cuts has level 2
            shapes={"segmentation": polygons},
            origins=line_origins(lines),
        )
        raw = columns.raw(self.path, self.field, LAYOUT)
        raw.images = [ImageEntry(as_id(name, ""), f"{name}.png") for name in files]
        return raw

    def _read_results(self, truth: RawAnnotations) -> RawAnnotations:
        true_names = [category.name for category in truth.categories if category.name]
        # Ultralytics writes the spaces of a name as hyphens.
        by_spelling = {name.replace(" ", "-"): name for name in true_names}
        by_spelling |= {name: name for name in true_names}

        def class_of(file: str) -> str:
            if not RESULT_PREFIX.match(stem(file)):
                raise InputError("this is not a DOTA results file.", file=file, fix=RESULT_FORM)
            name = stem(file).partition("_")[2]
            return by_spelling.get(name, name)

        # Task 2 has the upright boxes of the same run.
        paths = [file for file in self.files() if not stem(file).lower().startswith("task2_")]
        files = files_by_class(paths, class_of)
        lines = self.lines(files.values())
        fields = LineFields(lines, ["image", "score", *POINTS])
        lines.refuse(~fields.is_readable(), "cannot read {line}.", RESULT_FORM)
        polygons = NumberLists.of_rows(fields.numbers(*POINTS))
        columns = ObjectColumns(
            image=fields.names("image"),
            category=named_by_file(lines, list(files)),
            box=boxes_around(polygons),
            score=fields.number("score"),
            shapes={"segmentation": polygons},
            origins=line_origins(lines),
        )
        return columns.raw(self.path, self.field, LAYOUT)


def _is_object(words: list[str]) -> bool:
    corners = words[: len(POINTS)]
    rest = words[len(POINTS) :]
    return bool(rest) and all(map(is_number, corners)) and not is_number(rest[0])


def _without_headers(lines: Lines) -> Lines:
    is_header = np.zeros(len(lines), bool)
    for row in np.flatnonzero(~lines.has_numbers([0])).tolist():
        is_header[row] = bool(HEADER.match(lines.text(row)))
    return lines.select(~is_header)
