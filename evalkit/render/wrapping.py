"""Wrapping text for the terminal, so that file names and options stay whole and can be copied."""

import re
from collections.abc import Iterable

from rich.cells import cell_len, chop_cells

OPTION_WITH_VALUE = r"--[\w-]+ (?:'[^']*'[^ ]*|[^ ]+)"
# A word with a folder or a file ending in it.
FILE_NAME = re.compile(r"[/\\]|\w\.[A-Za-z][A-Za-z0-9]{0,10}\b")


def is_file_name(text: str) -> bool:
    """Whether the text looks as if it named a file."""
    return bool(FILE_NAME.search(text))


def wrapped(text: str, width: int, names: Iterable[str] = ()) -> list[str]:
    """The text in lines of this width. Only a file name or an option can make a line longer.

    `names` are file names that may occur in the text. They stay whole even if they have spaces.
    """
    if cell_len(text) <= width:
        return [text]
    spaced_names = sorted((name for name in names if " " in name), key=len, reverse=True)
    units = [f"[^ ]*{re.escape(name)}[^ ]*" for name in spaced_names]
    units += [OPTION_WITH_VALUE, "[^ ]+"]

    lines: list[str] = []
    for unit in re.findall("|".join(units), text):
        if lines and cell_len(lines[-1]) + 1 + cell_len(unit) <= width:
            lines[-1] += f" {unit}"
        elif unit.startswith("--") or is_file_name(unit) or unit in spaced_names:
            lines.append(unit)
        else:
            lines += chop_cells(unit, width)
    return lines or [""]
