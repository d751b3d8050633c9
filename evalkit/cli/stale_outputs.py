"""After a run that ended in an error: which of its output files are left from an earlier run."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

FLAGS = ("-o", "--output", "--errors-csv")


def existing_outputs(arguments: Sequence[str]) -> dict[str, tuple[int, int]]:
    """The inode and time of each output file. The raw arguments are used, as they may not parse."""
    paths = [value for flag, value in pairwise(arguments) if flag in FLAGS]
    joined = (re.fullmatch("(?:-o|--output=|--errors-csv=)(.+)", word) for word in arguments)
    stamps = {}
    for path in [*paths, *(found[1] for found in joined if found)]:
        with suppress(OSError):
            if os.path.isfile(path):
                status = os.stat(path)
                stamps[path] = status.st_ino, status.st_mtime_ns
    return stamps


def warn_of_stale(before: dict[str, tuple[int, int]], arguments: Sequence[str]) -> None:
    now = existing_outputs(arguments)
    if stale := [path for path, stamp in before.items() if now.get(path) == stamp]:
        from evalkit.cli import console

        verb, pronoun = ("is", "it") if len(stale) == 1 else ("are", "them")
        console.note(
            f"{', '.join(stale)} {verb} from an earlier run; this run did not write {pronoun}."
        )
