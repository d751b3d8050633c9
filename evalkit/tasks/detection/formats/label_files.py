"""Folders with a text file for each image, and a line for each object."""

import os
import re
from collections.abc import Iterator

from evalkit.io.files import read_text
from evalkit.io.recognition import Probe

NOT_LABELS = re.compile(r"(classes|labels|train|val|valid|test|README.*)\.txt")
NEEDS_SCORES = "Without scores nothing can be ranked. In Ultralytics, pass save_conf=True."


def label_lines(file: str) -> Iterator[tuple[str, list[str]]]:
    for number, line in enumerate(read_text(file).splitlines(), 1):
        if words := line.split():
            yield f"line {number}", words


def is_number(word: str) -> bool:
    return bool(
        re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|[-+]?(nan|inf)", word, re.ASCII)
    )


def label_files(probe: Probe) -> list[str]:
    if probe.kind != "folder":
        return [probe.path]
    return [f for f in probe.files(".txt") if not NOT_LABELS.fullmatch(os.path.basename(f))]
