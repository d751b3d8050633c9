"""Folders with a text file for each image, and a line for each object."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, ClassVar

from evalkit.errors import InputError
from evalkit.io.fields import NUMBER_PATTERN
from evalkit.io.kinds import Kind
from evalkit.io.names import base_name
from evalkit.io.source import Source
from evalkit.tasks.detection.formats.base import BESIDE_LABELS, Format

if TYPE_CHECKING:
    from evalkit.io.lines.lines import Lines

NEEDS_SCORES = "Without scores nothing can be ranked. In Ultralytics, pass save_conf=True."
SAMPLE_LINES = 50  # by which a source is recognised
SAMPLE_LINES_OF_FILE = 5  # of those, from each file of a folder
SAMPLE_FILES = 50
BOX_NUMBERS = 4
is_number = re.compile(NUMBER_PATTERN, re.ASCII).fullmatch


class LabelFilesFormat(Format):
    """A format whose objects are the lines of text files."""

    kinds: ClassVar[tuple[Kind, ...]] = ("folder", "text")
    suffixes: ClassVar[tuple[str, ...]] = (".txt",)

    @classmethod
    def owns(cls, file: Source) -> bool:
        return is_label_file(file)

    def lines(self, paths: Iterable[str]) -> "Lines":
        """The lines of these files, in turn."""
        from evalkit.io.lines.lines import Lines  # recognising a format needs no NumPy

        return Lines(self.source, list(paths), self.runtime)


def files_by_class(files: Iterable[str], class_of: Callable[[str], str]) -> dict[str, str]:
    """For results that have one file for each class."""
    file_of: dict[str, str] = {}
    for file in files:
        name = class_of(file)
        if file_of.setdefault(name, file) != file:
            problem = f"{file_of[name]} holds the class {name} too."
            raise InputError(problem, file=file, fix="Give the files of one run.")
    return file_of


def is_label_file(file: Source) -> bool:
    """train.txt is a list of images, unless it holds the labels of an image called train."""
    if not BESIDE_LABELS.fullmatch(base_name(file.path)):
        return True
    if file.kind == "json":
        from evalkit.tasks.detection.formats.suggestion import first_record

        return first_record(file.json()) is not None
    lines = list(filter(str.strip, file.head.splitlines()))
    with_boxes = sum(_number_count(line) >= BOX_NUMBERS for line in lines)
    return with_boxes > 0 and 3 * with_boxes >= len(lines)  # a header may take two lines


def _number_count(line: str) -> int:
    return sum(bool(is_number(word)) for word in re.split(r"[\s,;|]+", line))


def ends_in_box(words: list[str]) -> bool:
    """Whether a line ends in four numbers, and has a word before them."""
    if words[-1:] == ["difficult"]:
        words = words[:-1]
    return len(words) > 4 and all(map(is_number, words[-4:]))


def label_files(source: Source) -> list[str]:
    """The text files of a folder, except lists of classes and the like."""
    return list(_each_label_file(source))


def sample_files(source: Source) -> list[str]:
    """The first label files of a folder, or else the source itself."""
    if source.kind != "folder":
        return [source.path]
    return list(islice(_each_label_file(source), SAMPLE_FILES))


def first_lines(source: Source) -> list[list[str]]:
    """The words of some lines, to recognise a folder or a file by."""
    if source.kind != "folder":
        return list(islice(_words_by_line(source.head), SAMPLE_LINES))
    lines: list[list[str]] = []
    for file in sample_files(source):
        lines += islice(_words_by_line(source.at(file).head), SAMPLE_LINES_OF_FILE)
        if len(lines) >= SAMPLE_LINES:
            break
    return lines


def _each_label_file(source: Source) -> Iterator[str]:
    return (path for path in source.files(".txt") if is_label_file(source.at(path)))


def _words_by_line(text: str) -> Iterator[list[str]]:
    return filter(None, map(str.split, text.splitlines()))
