"""Where an input comes from: a path, or data that the caller already holds."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from evalkit.errors import InputError


class InMemorySource(Struct, frozen=True):
    """Arrays, tensors or parsed JSON, in any shape that a file could hold them."""

    name: str  # what messages call it
    value: Any
    is_share: bool = False  # each rank has its own, and together they are one source

    def __str__(self) -> str:
        return self.name


Source = str | InMemorySource


FILE_ENDING = r"\.(pt|pth|npy|npz|safetensors|csv|tsv|jsonl?|parquet|txt|gz)$"


def as_source(value: Any, name: str) -> Source:
    return os.fspath(value) if isinstance(value, str | os.PathLike) else InMemorySource(name, value)


def as_sources(value: Any, name: str, may_be_text: bool = False) -> list[Source]:
    """A list of paths is several sources.

    With `may_be_text`, strings that do not look like paths are class labels.
    """
    is_list = isinstance(value, list | tuple) and value
    if not is_list or not all(isinstance(item, str | os.PathLike) for item in value):
        return [as_source(value, name)]
    first = value[0]
    if (
        may_be_text
        and isinstance(first, str)
        and not (os.path.exists(first) or re.search(FILE_ENDING, first))
    ):
        return [as_source(value, name)]
    uses = Counter(map(os.path.realpath, value))
    for path in value:
        if uses[os.path.realpath(path)] > 1:
            raise InputError("it is given twice.", file=os.fspath(path), fix="Give each part once.")
    return list(map(os.fspath, value))


def display_name(source: Source) -> str:
    """What reports call a source. It has no folders, which are private to this machine."""
    if isinstance(source, InMemorySource):
        return source.name
    return re.split(r"[/\\]", os.path.abspath(source).rstrip("/\\"))[-1]


def file_names(sources: Iterable[Source | None]) -> list[str]:
    """The display names of the sources that are files or folders."""
    return list(dict.fromkeys(display_name(s) for s in sources if isinstance(s, str)))
