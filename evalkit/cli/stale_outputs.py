"""After a run that ended in an error, an earlier run's output files must not pass for new."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

from evalkit.options.commands import PREDICT

OUTPUT_FLAGS = ("-o", "--output", "--errors-csv")
FLAG_WITH_PATH = "(?:-o|--output=|--errors-csv=)(.+)"  # both in one word
Stamp = tuple[int, int]  # a file's inode, and the time of its last change


def existing_outputs(arguments: Sequence[str]) -> dict[str, Stamp]:
    """Stamp each output file that exists. This reads the raw arguments, as they may not parse."""
    paths = [value for flag, value in pairwise(arguments) if flag in OUTPUT_FLAGS]
    for word in arguments:
        match = re.fullmatch(FLAG_WITH_PATH, word)
        if match:
            paths.append(match[1])
    stamps = {}
    for path in paths:
        with suppress(OSError):
            if os.path.isfile(path):
                stat = os.stat(path)
                stamps[path] = (stat.st_ino, stat.st_mtime_ns)
    return stamps


def mark_stale(before: dict[str, Stamp], arguments: Sequence[str], status: int) -> None:
    """Make old JUnit and Markdown files say that the run was refused, and name the other old files.

    Those others stay as they are, because a JSON report may be a baseline.
    """
    now = existing_outputs(arguments)
    stale = [path for path, stamp in before.items() if now.get(path) == stamp]
    if not stale:
        return
    from evalkit.cli import console
    from evalkit.io.source import Source
    from evalkit.render.ownership import is_written_by_evalkit
    from evalkit.report.provenance import read_provenance

    message = f"evalkit ended with exit status {status}, and judged no gate. Its log says why."
    left = []
    for path in stale:
        if is_written_by_evalkit(path):
            if not _try_to_write_refusal(path, message):
                left.append(path)
        elif arguments[0] == PREDICT and read_provenance(Source(path)):
            left.append(path)
    if len(left) == 1:
        console.note(f"{left[0]} is from an earlier run; this run did not write it.")
    elif left:
        console.note(f"{', '.join(left)} are from an earlier run; this run did not write them.")


def _try_to_write_refusal(path: str, message: str) -> bool:
    """Replace a JUnit or Markdown file by the message, and return whether that was done."""
    from evalkit.errors import InputError
    from evalkit.render import files, junit, markdown

    writers = {".xml": junit.refusal, ".md": markdown.refusal}
    suffix = os.path.splitext(path)[1].lower()
    if suffix not in writers:
        return False
    try:
        files.write_all([(path, writers[suffix](message).encode())])
    except InputError:
        return False
    return True
