"""DOTA: a file of oriented boxes for each image, and a file of results for each class."""

import re

from msgspec.structs import replace

from evalkit.errors import TRUTH_FIRST, InputError, short_repr
from evalkit.io.entries import ImageEntry
from evalkit.io.fields import as_id
from evalkit.io.names import stem
from evalkit.io.source import Source
from evalkit.tasks.detection.catalog import BOX, CORNERS
from evalkit.tasks.detection.data.raw import Layout, RawAnnotations
from evalkit.tasks.detection.fields.records import Records, polygon_fields
from evalkit.tasks.detection.formats.label_files import (
    LabelFilesFormat,
    class_files,
    first_lines,
    is_number,
    label_files,
    label_lines,
)

RESULT_PREFIX = re.compile("task1_", re.IGNORECASE)
HEADER = re.compile(r"(imagesource|gsd|acquisition dates)\s*:", re.IGNORECASE)
TRUTH_FORM = "A line is 'x1 y1 x2 y2 x3 y3 x4 y4 class difficult'."
RESULT_FORM = "A line is 'image score x1 y1 x2 y2 x3 y3 x4 y4', in a file called Task1_CLASS.txt."


class DotaFormat(LabelFilesFormat):
    title = "DOTA's text files"
    fields = (BOX, CORNERS)
    main_field = CORNERS

    @classmethod
    def recognises(cls, source: Source) -> bool:
        files = label_files(source) if source.kind == "folder" else [source.path]
        if any(RESULT_PREFIX.match(stem(file)) for file in files):
            return True
        lines = [words for words in first_lines(source) if not HEADER.match(" ".join(words))]
        return 2 * sum(map(_is_object, lines)) > len(lines)

    def read(self, truth: RawAnnotations | None) -> RawAnnotations:
        return self._read_truth() if truth is None else self._read_results(truth)

    def _read_truth(self) -> RawAnnotations:
        records, files = Records(self.path, True, self.field), self.files_by_image(None)
        if any(map(RESULT_PREFIX.match, files)):
            raise InputError("these are DOTA's result files.", file=self.path, fix=TRUTH_FIRST)
        for image, file in files.items():
            for place, words in label_lines(self.source.at(file)):
                if HEADER.match(" ".join(words)):
                    continue
                if not _is_object(words):
                    raise _unreadable(words, file, place, TRUTH_FORM)
                level = words.pop() if len(words) > 9 and is_number(words[-1]) else "0"
                if not level.isdecimal():
                    raise InputError("it has a score.", file=file, record=place, fix=TRUTH_FIRST)
                records.add(
                    file,
                    place,
                    image_id=image,
                    category_id=" ".join(words[8:]),
                    difficult=int(level) > 0,  # the devkit marks objects that a tile cuts with 2
                    **polygon_fields(list(map(float, words[:8]))),
                )
        images = [ImageEntry(as_id(name, ""), f"{name}.png") for name in files]
        return replace(records.raw(Layout("file", "name", None)), images=images)

    def _read_results(self, truth: RawAnnotations) -> RawAnnotations:
        # Ultralytics writes the spaces of a name as hyphens.
        spelled = {c.name.replace(" ", "-"): c.name for c in truth.categories if c.name}
        spelled |= {name: name for name in (c.name for c in truth.categories) if name}

        def class_of(file: str) -> str:
            if not RESULT_PREFIX.match(stem(file)):
                raise InputError("this is not a DOTA results file.", file=file, fix=RESULT_FORM)
            name = stem(file).partition("_")[2]
            return spelled.get(name, name)

        records = Records(self.path, False, self.field)
        # Task 2 has the upright boxes of the same run.
        files = [file for file in self.files() if not stem(file).lower().startswith("task2_")]
        for name, file in class_files(files, class_of):
            for place, words in label_lines(self.source.at(file)):
                if len(words) < 10 or not all(map(is_number, words[-9:])):
                    raise _unreadable(words, file, place, RESULT_FORM)
                image, shape = " ".join(words[:-9]), polygon_fields(list(map(float, words[-8:])))
                records.add(file, place, image_id=image, category_id=name, score=words[-9], **shape)
        return records.raw(Layout("file", "name", None))


def _is_object(words: list[str]) -> bool:
    return len(words) > 8 and all(map(is_number, words[:8])) and not is_number(words[8])


def _unreadable(words: list[str], file: str, place: str, form: str) -> InputError:
    problem = f"cannot read {short_repr(' '.join(words))}."
    return InputError(problem, file=file, record=place, fix=form)
