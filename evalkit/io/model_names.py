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
    """The name and the file of NAME=FILE; or None and the argument.

    A path that exists is taken as it is, since Hydra calls its folders lr=0.1.
    """
    if not isinstance(argument, str) or os.path.exists(argument.partition(":")[0]):
        return None, argument
    name, _, path = argument.partition("=")
    if name.strip() and path and not re.search(r"[/\\]", name):
        return name.strip(), path
    return None, argument


def named_sources(
    value: Any, noun: str, encoding: str | None, may_be_text: bool = False
) -> dict[str, list[Source]]:
    """From a mapping or a list. Files that are given one name are the shards of that model."""
    if isinstance(value, Mapping):
        return {
            str(name): as_sources(preds, str(name), encoding, may_be_text)
            for name, preds in value.items()
        }
    arguments = value if isinstance(value, list | tuple) else [value]
    named = list(map(split_name, arguments))
    paths = [os.fspath(preds) for name, preds in named if not name and _is_path(preds)]
    as_sources(paths, noun)  # refuses a file that is given twice
    name_of_path = dict(zip(paths, short_names(paths), strict=True))
    sources: dict[str, list[Source]] = {}
    for number, (given_name, preds) in enumerate(named, 1):
        if given_name:
            name = given_name
        elif _is_path(preds):
            name = name_of_path[os.fspath(preds)]
        else:
            name = f"{noun} {number}"
        if name in sources and (not given_name or name in name_of_path.values()):
            raise InputError(f"two files would be called {name}.", fix="Name each as NAME=FILE.")
        sources.setdefault(name, []).extend(as_sources(preds, name, encoding, may_be_text))
    return sources


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def short_names(paths: Sequence[str]) -> list[str]:
    """The files' stems, or the NAME of FILE.py:NAME; if those repeat, the parts that differ."""
    split = [os.path.abspath(path).split(os.sep) for path in paths]
    stems = [ENDING.sub("", parts[-1]).rpartition(".py:")[2] or parts[-1] for parts in split]
    if len(set(stems)) == len(stems):
        return stems
    for end in (0, -1):  # drop the parts that all paths begin with, and then those they end with
        while all(len(parts) > 1 and parts[end] == split[0][end] for parts in split):
            for parts in split:
                del parts[end]
    for depth in count(1):  # no more of their folders than it takes to tell them apart
        names = ["/".join(parts[-depth:]) for parts in split]
        if len(set(names)) == len(names) or depth >= max(map(len, split)):
            break
    return names
