"""Text files of corners in pixels: one for each image or, from the VOC devkit, for each class."""

import re

import numpy as np

from evalkit.errors import TRUTH_FIRST, InputError
from evalkit.io.entries import ImageEntry
from evalkit.io.fields import as_id
from evalkit.io.lines.lines import Lines
from evalkit.io.names import CLASS_SPELLINGS, FILE_SPELLINGS, UNKNOWN, positions_by_name, stem
from evalkit.io.source import Source
from evalkit.tasks.detection.data.raw import Layout, RawAnnotations
from evalkit.tasks.detection.fields.columns import ObjectColumns, class_layout
from evalkit.tasks.detection.fields.lines import LineFields, line_origins, named_by_file
from evalkit.tasks.detection.formats.label_files import (
    NEEDS_SCORES,
    SAMPLE_LINES,
    LabelFilesFormat,
    ends_in_box,
    files_by_class,
    first_lines,
    label_files,
    sample_files,
)
from evalkit.tasks.detection.formats.suggestion import line_advice

# As in comp4_det_test_person.txt. Faster R-CNN puts a random id after comp4.
DEVKIT_PREFIX = re.compile(r"(comp\d+[_-]([\da-f-]+_)?)?det_(test|val|trainval|train)\d*_")
CORNERS = ("xmin", "ymin", "xmax", "ymax")
ENDS_IN_FRACTION = re.compile(r" 0?\.\d+$")


class TextFormat(LabelFilesFormat):
    """A line is a class, a score if it is a prediction, and the corners."""

    title = "text files of corners"

    @classmethod
    def recognises(cls, source: Source) -> bool:
        if source.kind == "folder":
            return bool(sample_files(source))
        lines = first_lines(source)
        return 2 * sum(map(ends_in_box, lines)) > len(lines)

    def read(self, truth: RawAnnotations | None) -> RawAnnotations:
        if truth is not None and _named_after_classes(self.files(), truth):
            return self._read_by_class()
        files = self.files_by_image(truth)
        lines = self.lines(files.values())
        if truth is None:
            columns = _true_columns(lines, list(files))
        else:
            columns = _predicted_columns(lines, "class", list(files))
        del lines  # they take more memory than the columns
        layout = Layout("file", class_layout(columns.category), "xyxy")
        raw = columns.raw(self.path, self.field, layout)
        raw.images = [ImageEntry(as_id(name, ""), f"{name}.jpg") for name in files]
        return raw

    def _read_by_class(self) -> RawAnnotations:
        files = files_by_class(self.files(), lambda path: DEVKIT_PREFIX.sub("", stem(path)))
        columns = _predicted_columns(self.lines(files.values()), "image", list(files))
        return columns.raw(self.path, self.field, Layout("file", "name", "xyxy"))


class VocResultsFormat(TextFormat):
    """A file has one class, and a line is an image, a score and the corners."""

    title = "the VOC devkit's result files"

    @classmethod
    def recognises(cls, source: Source) -> bool:
        if not _are_devkit_files(sample_files(source)):
            return False
        return source.kind != "folder" or _are_devkit_files(label_files(source))

    def read(self, truth: RawAnnotations | None) -> RawAnnotations:
        if truth is None:
            raise InputError(f"these are {self.title}.", file=self.path, fix=TRUTH_FIRST)
        return self._read_by_class()


def _are_devkit_files(files: list[str]) -> bool:
    return bool(files) and all(DEVKIT_PREFIX.match(stem(file)) for file in files)


def _named_after_classes(files: list[str], truth: RawAnnotations) -> bool:
    """detectron2 and YOLOX write the devkit's files as <class>.txt."""
    stems = list(map(stem, files))
    class_names = [category.name for category in truth.categories]
    if max(positions_by_name(class_names, stems, CLASS_SPELLINGS), default=UNKNOWN) < 0:
        return False
    image_names = [image.name for image in truth.images]
    return max(positions_by_name(image_names, stems, FILE_SPELLINGS)) < 0


def _true_columns(lines: Lines, images: list[str]) -> ObjectColumns:
    """A line of the ground truth may end in 'difficult'."""
    is_difficult = np.zeros(len(lines), bool)
    ends_in_text = ~lines.has_numbers([-1])
    endings, codes = lines.select(ends_in_text).phrases(-1, lines.count[ends_in_text])
    is_difficult[ends_in_text] = np.array([word == "difficult" for word in endings], bool)[codes]
    fields = LineFields(lines.shortened(is_difficult), ["class", *CORNERS])
    _refuse_unreadable(fields, "A line is 'name x1 y1 x2 y2'.", is_truth=True)
    category = fields.names("class")
    has_score = [bool(ENDS_IN_FRACTION.search(str(name))) for name in category.values]
    lines.refuse(np.array(has_score, bool)[category.codes], "it has a score.", TRUTH_FIRST)
    return ObjectColumns(
        image=named_by_file(lines, images),
        category=category,
        box=fields.numbers(*CORNERS),
        difficult=is_difficult,
        origins=line_origins(lines),
    )


def _predicted_columns(lines: Lines, leading: str, file_names: list[str]) -> ObjectColumns:
    """`leading` is the image or the class. The other of the two is the name of the line's file."""
    fields = LineFields(lines, [leading, "score", *CORNERS])
    noun = "name" if leading == "class" else leading
    form = f"A line is '{noun} score x1 y1 x2 y2'. {NEEDS_SCORES}"
    _refuse_unreadable(fields, form, is_truth=False)
    score = fields.number("score")
    box = fields.numbers(*CORNERS)
    has_score_last = (np.abs(score) > 1) & (np.abs(box[:, 3]) <= 1)
    fix = f"If it does, pass --fields {leading},{','.join(CORNERS)},score. {form}"
    lines.refuse(has_score_last, "its score seems to come last.", fix)
    on_line = fields.names(leading)
    of_file = named_by_file(lines, file_names)
    image, category = (of_file, on_line) if leading == "class" else (on_line, of_file)
    return ObjectColumns(
        image=image, category=category, box=box, score=score, origins=line_origins(lines)
    )


def _refuse_unreadable(fields: LineFields, form: str, is_truth: bool) -> None:
    """A name may hold a number or two. One that holds a whole box is another layout, as KITTI's."""
    lines = fields.lines
    is_bad = ~fields.is_readable()
    with_other_box = len(fields.fields) - 1 + len(CORNERS)  # numbers
    if lines.count.max(initial=0) >= with_other_box:
        is_bad |= lines.number_count() >= with_other_box
    if is_bad.all() and len(is_bad):
        sample = [lines.text(row) for row in range(min(len(lines), SAMPLE_LINES))]
        form += " " + line_advice(sample, is_truth)
    lines.refuse(is_bad, "cannot read {line}.", form)
