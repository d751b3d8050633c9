"""What to call each of several models or runs: NAME=FILE, or what tells their paths apart."""

import os
import re
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

from evalkit.errors import InputError
from evalkit.io.arguments import as_sources
from evalkit.io.source import Source

ENDING = re.compile(r"(\.[A-Za-z]\w{0,10})(\.gz)?$")


def split_name(argument: Any) -> tuple[str | None, Any]:
    """A path that exists is taken as it is: Hydra calls its folders lr=0.1."""
    if not isinstance(argument, str) or os.path.exists(argument.partition(":")[0]):
        return None, argument
    name, _, path = argument.partition("=")
    return (
        (name.strip(), path)
        if name.strip() and path and not re.search(r"[/\\]", name)
        else (None, argument)
    )


def named_sources(
    value: Any, noun: str, encoding: str | None, may_be_text: bool = False
) -> dict[str, list[Source]]:
    """From a mapping or a list. Files that are given one name are the shards of that model."""
    if isinstance(value, Mapping):
        return {
            str(name): as_sources(own, str(name), encoding, may_be_text)
            for name, own in value.items()
        }
    named = list(map(split_name, value if isinstance(value, list | tuple) else [value]))
    paths = [
        os.fspath(own) for name, own in named if not name and isinstance(own, str | os.PathLike)
    ]
    as_sources(paths, noun)  # refuses a file that is given twice
    short, found = dict(zip(paths, short_names(paths), strict=True)), dict[str, list[Source]]()
    for number, (name, own) in enumerate(named, 1):
        is_path = isinstance(own, str | os.PathLike)
        key = name or (short[os.fspath(own)] if is_path else f"{noun} {number}")
        if key in found and (not name or key in short.values()):
            raise InputError(f"two files would be called {key}.", fix="Name each as NAME=FILE.")
        found.setdefault(key, []).extend(as_sources(own, key, encoding, may_be_text))
    return found


def short_names(paths: Sequence[str]) -> list[str]:
    """The files' stems, or the NAME of FILE.py:NAME; if those repeat, the parts that differ."""
    parts = [os.path.abspath(path).split(os.sep) for path in paths]
    stems = [ENDING.sub("", own[-1]).rpartition(".py:")[2] or own[-1] for own in parts]
    if len(set(stems)) == len(stems):
        return stems
    for end in (0, -1):
        while all(len(own) > 1 and own[end] == parts[0][end] for own in parts):
            parts = [own[1:] if end == 0 else own[:-1] for own in parts]
    for depth in count(1):  # no more of their folders than it takes to tell them apart
        names = ["/".join(own[-depth:]) for own in parts]
        if len(set(names)) == len(names) or depth >= max(map(len, parts)):
            break
    return names
