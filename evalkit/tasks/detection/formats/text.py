"""Text files of corners in pixels: one for each image or, from the VOC devkit, for each class."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from evalkit.errors import TRUTH_FIRST, InputError, short_repr
from evalkit.io.entries import ImageEntry
from evalkit.io.fields import FieldError, as_id
from evalkit.io.names import CLASS_SPELLINGS, FILE_SPELLINGS, UNKNOWN, positions_by_name, stem
from evalkit.io.source import Source
from evalkit.tasks.detection.data.raw import Layout, RawAnnotations
from evalkit.tasks.detection.fields.records import Records
from evalkit.tasks.detection.formats.label_files import (
    NEEDS_SCORES,
    LabelFilesFormat,
    class_files,
    ends_in_box,
    first_lines,
    is_number,
    label_files,
    label_lines,
)

# As in comp4_det_test_person.txt. Faster R-CNN puts a random id after comp4.
DEVKIT_PREFIX = re.compile(r"(comp\d+[_-]([\da-f-]+_)?)?det_(test|val|trainval|train)\d*_")


class TextFormat(LabelFilesFormat):
    title = "text files of corners"

    @classmethod
    def recognises(cls, source: Source) -> bool:
        if source.kind == "folder":
            return bool(label_files(source))
        lines = first_lines(source)
        return 2 * sum(map(ends_in_box, lines)) > len(lines)

    def read(self, truth: RawAnnotations | None) -> RawAnnotations:
        if truth is not None and _named_after_classes(self.files(), truth):
            return self._read_by_class()
        records, files = Records(self.path, truth is None, self.field), self.files_by_image(truth)
        for image, file in files.items():
            for place, name, record in _records(self.source.at(file), truth is None, "name"):
                records.add(file, place, image_id=image, category_id=name, **record)
        has_names = any(isinstance(value, str) for value in records.category_ids)
        raw = records.raw(Layout("file", "name" if has_names else "id", "xyxy"))
        return replace(raw, images=[ImageEntry(as_id(name, ""), f"{name}.jpg") for name in files])

    def _read_by_class(self) -> RawAnnotations:
        records = Records(self.path, False, self.field)
        for name, file in class_files(self.files(), lambda path: DEVKIT_PREFIX.sub("", stem(path))):
            for place, image, record in _records(self.source.at(file), False, "image"):
                records.add(file, place, image_id=image, category_id=name, **record)
        return records.raw(Layout("file", "name", "xyxy"))


class VocResultsFormat(TextFormat):
    title = "the VOC devkit's result files"

    @classmethod
    def recognises(cls, source: Source) -> bool:
        files = label_files(source) if source.kind == "folder" else [source.path]
        return bool(files) and all(DEVKIT_PREFIX.match(stem(file)) for file in files)

    def read(self, truth: RawAnnotations | None) -> RawAnnotations:
        if truth is None:
            raise InputError(f"these are {self.title}.", file=self.path, fix=TRUTH_FIRST)
        return self._read_by_class()


def _named_after_classes(files: list[str], truth: RawAnnotations) -> bool:
    """detectron2 and YOLOX write the devkit's files as <class>.txt."""
    stems = list(map(stem, files))
    classes = positions_by_name([c.name for c in truth.categories], stems, CLASS_SPELLINGS)
    if max(classes, default=UNKNOWN) < 0:
        return False
    return max(positions_by_name([image.name for image in truth.images], stems, FILE_SPELLINGS)) < 0


def _records(file: Source, truth: bool, first: str) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Each line's place, its leading words, and its other fields. `first` names those words."""
    form = (
        f"A line is '{first} x1 y1 x2 y2'."
        if truth
        else f"A line is '{first} score x1 y1 x2 y2'. {NEEDS_SCORES}"
    )
    for place, words in label_lines(file):
        try:
            yield place, *_record(words, truth, form)
        except FieldError as error:
            raise error.at(file.path, place) from None


def _record(words: list[str], truth: bool, form: str) -> tuple[str, dict[str, Any]]:
    """A line of the ground truth may end in 'difficult'."""
    count = 4 if truth else 5
    if difficult := truth and words[-1] == "difficult":
        words = words[:-1]
    name, numbers = words[:-count], words[-count:]
    if not name or not all(map(is_number, numbers)):
        raise FieldError(f"cannot read {short_repr(' '.join(words))}.", form)
    if truth and len(name) > 1 and re.fullmatch(r"0?\.\d+", name[-1]):
        raise FieldError("it has a score.", TRUTH_FIRST)
    if not truth and abs(float(numbers[0])) > 1 >= abs(float(numbers[-1])):
        raise FieldError("its score seems to come last.", form)
    return " ".join(name), {"bbox": numbers[-4:], "score": numbers[0], "difficult": difficult}
