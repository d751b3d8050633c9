"""From what a user passed, paths or data, to sources."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from evalkit.errors import InputError
from evalkit.io.source import InMemorySource, Source

FILE_ENDING = r"\.(pt|pth|npy|npz|safetensors|csv|tsv|jsonl?|parquet|txt|gz)$"
GivenNames = Source | str | Sequence[str] | Mapping[int, str]


def as_source(value: Any, name: str, encoding: str | None = None) -> Source:
    """A path, or data that messages will call `name`."""
    if isinstance(value, str | os.PathLike):
        return Source(os.fspath(value), encoding)
    return InMemorySource(name, value, encoding)


def as_sources(
    value: Any, name: str, encoding: str | None = None, may_be_text: bool = False
) -> list[Source]:
    """A list of paths is several sources.

    With `may_be_text`, strings that do not look like paths are class labels.
    """
    is_list = isinstance(value, list | tuple) and value
    if not is_list or not all(isinstance(item, str | os.PathLike) for item in value):
        return [as_source(value, name, encoding)]
    if may_be_text and isinstance(value[0], str) and not _looks_like_path(value[0]):
        return [InMemorySource(name, value)]
    uses = Counter(map(os.path.realpath, value))
    for path in value:
        if uses[os.path.realpath(path)] > 1:
            raise InputError("it is given twice.", file=os.fspath(path), fix="Give each part once.")
    return [as_source(path, name, encoding) for path in value]


def as_names(value: Any, flag: str, encoding: str | None) -> GivenNames:
    """The file of class names that a value stands for; or else the value, which lists them."""
    if not isinstance(value, str):
        return value
    looks_like_path = "," not in value and re.search(r"[/\\]|\.\w{2,4}$", value)
    return Source(value, encoding) if looks_like_path or os.path.exists(value) else value


def paths_of(sources: Iterable[object]) -> list[str]:
    """The paths of those that are files or folders, as they were typed."""
    return [
        source.path
        for source in sources
        if isinstance(source, Source) and not isinstance(source, InMemorySource)
    ]


def _looks_like_path(text: str) -> bool:
    return os.path.exists(text) or bool(re.search(FILE_ENDING, text))
