"""A text file for each image, with class names and corners in pixels."""

import re
from typing import Any

from msgspec.structs import replace

from evalkit.errors import TRUTH_FIRST, short_repr
from evalkit.io.entries import ImageEntry
from evalkit.io.fields import FieldError, as_id
from evalkit.io.recognition import Probe
from evalkit.tasks.detection.data.raw import Layout, RawAnnotations
from evalkit.tasks.detection.formats.base import Format, files_by_stem
from evalkit.tasks.detection.formats.coco_records import Records
from evalkit.tasks.detection.formats.label_files import (
    NEEDS_SCORES,
    is_number,
    label_files,
    label_lines,
)

TRUTH_LINE = "A line is 'name x1 y1 x2 y2'."
PREDICTION_LINE = f"A line is 'name score x1 y1 x2 y2'. {NEEDS_SCORES}"


class TextFormat(Format):
    title, kinds = "text files of corners", ("folder",)

    @classmethod
    def recognises(cls, probe: Probe) -> bool:
        return bool(label_files(probe))

    def read(self, truth: RawAnnotations | None) -> RawAnnotations:
        records, files = (
            Records(self.path, truth is None, "boxes"),
            files_by_stem(label_files(self.probe)),
        )
        for image, file in files.items():
            for place, words in label_lines(file):
                try:
                    records.add(file, place, image_id=image, **_record(words, truth is None))
                except FieldError as error:
                    raise error.at(file, place) from None
        has_names = any(isinstance(value, str) for value in records.category_ids)
        raw = records.raw(Layout("file", "name" if has_names else "id", "xyxy"))
        return replace(raw, images=[ImageEntry(as_id(name, ""), f"{name}.jpg") for name in files])


def _record(words: list[str], truth: bool) -> dict[str, Any]:
    """A line of the ground truth may end in 'difficult'."""
    count, form = (4, TRUTH_LINE) if truth else (5, PREDICTION_LINE)
    if difficult := truth and words[-1] == "difficult":
        words = words[:-1]
    name, numbers = words[:-count], words[-count:]
    if not name or not all(map(is_number, numbers)):
        raise FieldError(f"cannot read {short_repr(' '.join(words))}.", form)
    if truth and len(name) > 1 and re.fullmatch(r"0?\.\d+", name[-1]):
        raise FieldError("it has a score.", TRUTH_FIRST)
    if not truth and abs(float(numbers[0])) > 1 >= abs(float(numbers[-1])):
        raise FieldError("its score seems to come last.", form)
    return {
        "category_id": " ".join(name),
        "bbox": numbers[-4:],
        "score": numbers[0],
        "difficult": difficult,
    }
