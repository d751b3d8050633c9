"""The files that a history can be written to."""

import os
from collections.abc import Iterable

import msgspec

from evalkit.errors import InputError
from evalkit.io.source import Source
from evalkit.render import files
from evalkit.render.json import render_fields
from evalkit.report.history import HistoryData
from evalkit.report.storage import is_report

SUFFIXES = (".html", ".json")


def suffix_of(path: str) -> str:
    """The file's extension. Raises `InputError` if a history cannot be written in that format."""
    suffix = os.path.splitext(path)[1].lower()
    if suffix not in SUFFIXES:
        fix = f"End its name in {' or '.join(SUFFIXES)}."
        raise InputError("a history cannot be written in this format.", file=path, fix=fix)
    return suffix


def as_json(history: HistoryData) -> str:
    """The whole history, with a line for each run and each class."""
    return render_fields(msgspec.to_builtins(history))


def save_history(history: HistoryData, paths: Iterable[str]) -> None:
    """Write the history to each path, in the format of its extension."""
    files.write_all([(path, _content(history, path).encode()) for path in paths])


def _content(history: HistoryData, path: str) -> str:
    if suffix_of(path) == ".html":
        from evalkit.render.history import page

        return page.render(history)
    if os.path.isfile(path) and is_report(Source(path)):
        raise InputError(
            "it is a report, so a history does not replace it.",
            file=path,
            fix="Choose another name. If a pattern such as *.json follows -o, its first match "
            "becomes the output.",
        )
    return as_json(history)
