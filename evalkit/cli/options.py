"""The options that commands share, and the parsing of option values."""

from enum import StrEnum
from typing import Annotated, Any

import typer

from evalkit.core.errors import InputError


class Format(StrEnum):
    table = "table"
    json = "json"
    markdown = "markdown"


class Matrix(StrEnum):
    counts = "counts"
    rows = "rows"
    columns = "columns"


class Library(StrEnum):
    auto = "auto"
    numpy = "numpy"
    torch = "torch"


def option(panel: str, help: str, *names: str, metavar: str | None = None) -> Any:
    """An option under a heading of --help. Its default, if worth knowing, is in its text."""
    return typer.Option(
        *names, help=help, metavar=metavar, rich_help_panel=panel, show_default=False
    )


def argument(metavar: str, help: str) -> Any:
    return typer.Argument(metavar=metavar, help=help, show_default=False)


FormatOption = Annotated[
    Format,
    option(
        "Output", "What to print: table (default), json or markdown.", "--format", metavar="KIND"
    ),
]
OutputOption = Annotated[
    list[str] | None,
    option(
        "Output",
        "Also write .json, .md, .csv or JUnit .xml. Repeatable.",
        "--output",
        "-o",
        metavar="FILE",
    ),
]
FullOption = Annotated[
    bool, option("Output", "Show every class and the whole confusion matrix.", "--full")
]
MatrixOption = Annotated[
    Matrix,
    option(
        "Output",
        "Show the matrix as counts (default), or normalised by rows or columns.",
        "--confusion",
        metavar="HOW",
    ),
]
StrictOption = Annotated[bool, option("Input", "Refuse input that looks mistaken.", "--strict")]
AllowOption = Annotated[
    list[str] | None,
    option("Input", "A warning that --strict lets pass. Repeatable.", "--allow", metavar="CODE"),
]
DeviceOption = Annotated[
    str,
    option(
        "Device", "auto (a GPU if there is one), cpu, cuda or cuda:N.", "--device", metavar="NAME"
    ),
]
BackendOption = Annotated[
    Library,
    option(
        "Device",
        "auto (numpy on the CPU, torch on a GPU), numpy or torch.",
        "--backend",
        metavar="NAME",
    ),
]


# Accepted where nothing is computed, so that one set of flags serves every command.
IdleDevice = Annotated[str, typer.Option("--device", hidden=True)]
IdleBackend = Annotated[Library, typer.Option("--backend", hidden=True)]
NAMES_HELP = "Class names in index order: a,b,c or a text or JSON file."
PRED_KEY_HELP = "The entry, or the columns, with the predictions."
LABEL_KEY_HELP = "Likewise for the labels."


def is_given(value: Any) -> bool:
    return value is not None and value is not False and value not in ([], ())


def refuse_given(given: dict[str, Any], names: tuple[str, ...], kind: str) -> None:
    """An option that cannot apply is refused, so that nobody believes that it did."""
    for name in names:
        if is_given(given[name]):
            flag = "--" + name.replace("_", "-")
            raise InputError(f"{flag} does not apply to {kind}.", fix="Leave it out.")


def number(text: str, flag: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(
            f"{flag}: '{text}' is not a number.", fix="--help shows its form."
        ) from None


def whole_numbers(text: str, flag: str) -> tuple[int, ...]:
    try:
        return tuple(int(part) for part in text.split(","))
    except ValueError:
        fix = "Give whole numbers with commas between them, such as 1,10."
        raise InputError(f"{flag}: cannot read '{text}'.", fix=fix) from None
