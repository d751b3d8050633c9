"""COCO results that name each image's file, as Ultralytics' do."""

import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from evalkit.io.entries import ImageEntry
from evalkit.io.files import Content
from evalkit.tasks.detection.data.raw import IdColumn, RawAnnotations

# A list whose first record has the key itself, not within a nested object.
FIRST_RECORD_HAS_NAME = re.compile(rb'\s*\[\s*\{[^{}]*"file_name"\s*:')
QUOTED_NAME = re.compile(rb'"file_name"\s*:\s*("[^"\\]*(?:\\.[^"\\]*)*")')


def in_records(records: list[dict[str, Any]]) -> list[str | None]:
    """The file name of each parsed record, or None where it has none."""
    names = (record.get("file_name") for record in records)
    return [name if isinstance(name, str) and name else None for name in names]


def in_scanned_text(content: Content, rows: int) -> list[str | None] | None:
    """The file name of each record of a file that the native core has found to be valid.

    The scan passes over the names, and parsing the file for them would cost more than the whole
    evaluation. So they are searched for. None unless there is exactly one for each record.
    """
    if not FIRST_RECORD_HAS_NAME.match(content):
        return None
    quoted_names = QUOTED_NAME.findall(content)
    if len(quoted_names) != rows:
        return None
    try:
        name_of = {quoted: json.loads(quoted) or None for quoted in set(quoted_names)}
    except ValueError:  # not UTF-8, which the parser explains
        return None
    return [name_of[quoted] for quoted in quoted_names]


def use_as_images(raw: RawAnnotations, names: Sequence[str | None]) -> None:
    """Give results a table of their images, from the file name of each row."""
    pairs = dict.fromkeys(zip(raw.image.codes.tolist(), names, strict=True))
    name_of_code = {code: name for code, name in pairs if name}
    # Ultralytics gives 1.jpg and 01.jpg one id. Then only the names tell the images apart.
    if len(pairs) > len(raw.image.values) and None not in names:
        code_of_name = {name: n for n, name in enumerate(dict.fromkeys(map(str, names)))}
        codes = np.array([code_of_name[str(name)] for name in names])
        raw.image = IdColumn(codes, list(code_of_name))
        name_of_code = dict(enumerate(code_of_name))
    raw.images = [ImageEntry(raw.image.values[code], name) for code, name in name_of_code.items()]
