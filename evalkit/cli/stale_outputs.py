"""After a run that ended in an error: an earlier run's output files must not pass for new."""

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


def mark_stale(before: dict[str, tuple[int, int]], arguments: Sequence[str], status: int) -> None:
    """Make JUnit and Markdown files say that the run was refused, and name the other old files.

    Those stay as they are: a JSON report may be a baseline.
    """
    now = existing_outputs(arguments)
    stale = [path for path, stamp in before.items() if now.get(path) == stamp]
    if not stale:
        return
    from evalkit.cli import console
    from evalkit.errors import InputError
    from evalkit.render import files, junit, markdown
    from evalkit.render.ownership import is_written_by_evalkit

    message = f"evalkit ended with exit status {status}, and judged no gate. Its log says why."
    refusals = {".xml": junit.refusal(message), ".md": markdown.refusal(message)}
    left = []
    for path in filter(is_written_by_evalkit, stale):
        if refusal := refusals.get(os.path.splitext(path)[1].lower()):
            with suppress(InputError):
                files.write_all([(path, refusal.encode())])
                continue
        left.append(path)
    if left:
        verb, pronoun = ("is", "it") if len(left) == 1 else ("are", "them")
        console.note(
            f"{', '.join(left)} {verb} from an earlier run; this run did not write {pronoun}."
        )
