"""Folders with a text file for each image, and a line for each object."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import ClassVar

from evalkit.errors import InputError
from evalkit.io.kinds import Kind
from evalkit.io.names import base_name
from evalkit.io.source import Source
from evalkit.tasks.detection.formats.base import BESIDE_LABELS, Format

NEEDS_SCORES = "Without scores nothing can be ranked. In Ultralytics, pass save_conf=True."
SAMPLE_FILES = 50
is_number = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|[-+]?(nan|inf)", re.ASCII).fullmatch


def label_lines(file: Source) -> Iterator[tuple[str, list[str]]]:
    for number, line in enumerate(file.text().splitlines(), 1):
        if words := line.split():
            yield f"line {number}", words


def class_files(files: Iterable[str], class_of: Callable[[str], str]) -> Iterator[tuple[str, str]]:
    """The class and the file, for results that have one file for each class."""
    file_of: dict[str, str] = {}
    for file in files:
        name = class_of(file)
        if file_of.setdefault(name, file) != file:
            problem = f"{file_of[name]} holds the class {name} too."
            raise InputError(problem, file=file, fix="Give the files of one run.")
        yield name, file


def is_label_file(file: Source) -> bool:
    """train.txt is a list of images, unless it holds the labels of an image called train."""
    if not BESIDE_LABELS.fullmatch(base_name(file.path)):
        return True
    return ends_in_box(file.head.partition("\n")[0].split())


def ends_in_box(words: list[str]) -> bool:
    words = words[:-1] if words[-1:] == ["difficult"] else words
    return len(words) > 4 and all(map(is_number, words[-4:]))


def label_files(source: Source) -> list[str]:
    return [path for path in source.files(".txt") if is_label_file(source.at(path))]


def first_lines(source: Source) -> list[list[str]]:
    """The words of some lines, to recognise a folder or a file by."""
    if source.kind != "folder":
        return [
            words for line in source.head.splitlines()[:SAMPLE_FILES] if (words := line.split())
        ]
    return [
        words
        for file in label_files(source)[:SAMPLE_FILES]
        for _, words in label_lines(source.at(file))
    ]


class LabelFilesFormat(Format):
    kinds: ClassVar[tuple[Kind, ...]] = ("folder", "text")
    suffixes = (".txt",)

    @classmethod
    def owns(cls, file: Source) -> bool:
        return is_label_file(file)
