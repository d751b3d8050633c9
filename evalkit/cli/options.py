"""The groups of options that commands share. Each name is also a keyword of the Python API."""

import inspect
from collections.abc import Callable
from enum import StrEnum
from typing import Any

import typer

Command = Callable[..., None]


def option(panel: str, help: str, *names: str, metavar: str | None = None) -> Any:
    """An option under a heading of --help. Its default, if worth knowing, is in its text."""
    return typer.Option(
        None, *names, help=help, metavar=metavar, rich_help_panel=panel, show_default=False
    )


def switch(panel: str, help: str, name: str) -> Any:
    return typer.Option(False, name, help=help, rich_help_panel=panel, show_default=False)


def argument(metavar: str, help: str) -> Any:
    return typer.Argument(..., metavar=metavar, help=help, show_default=False)


def takes(*groups: type) -> Callable[[Command], Command]:
    """Give a command of `**given` the signature that Typer reads, from the groups' attributes."""

    def declare(command: Command) -> Command:
        parameters = [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=getattr(group, name), annotation=kind
            )
            for group in groups
            for name, kind in inspect.get_annotations(group).items()
        ]
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {p.name: p.annotation for p in parameters}
        return command

    return declare


class Format(StrEnum):
    table = "table"
    json = "json"
    markdown = "markdown"


class Matrix(StrEnum):
    counts = "counts"
    rows = "rows"
    columns = "columns"


COMMON, GATES, EXPLAIN, OUTPUT = "Most used", "Gates and comparison", "Explaining", "Output"
INPUT, DEVICE = "Reading the input", "Device"
# These take one value. They are declared as lists so that a second one does not go unnoticed.
GIVEN_ONCE = ("baseline", "config", "slices")
NAMES_HELP = "Class names in index order: a,b,c or a text, JSON or YAML file."


class Common:
    gates: list[str] | None = option(
        COMMON,
        "Exit 1 unless this holds, such as 'recall[*] >= 0.9'. Repeatable.",
        "--gate",
        metavar="EXPR",
    )
    baseline: list[str] | None = option(
        COMMON,
        "Compare with an earlier model: its saved report or, to tell change from noise, its "
        "predictions.",
        metavar="FILE",
    )
    output: list[str] | None = option(
        COMMON,
        "Also write .html, .json, .md, .csv or JUnit .xml. Repeatable.",
        "--output",
        "-o",
        metavar="FILE",
    )


class Errors:
    errors: bool = switch(COMMON, "Show where the model fails, and its worst examples.", "--errors")


class Names:
    names: str | None = option(COMMON, NAMES_HELP, "--names", metavar="NAMES")


class Explaining:
    slices: list[str] | None = option(
        EXPLAIN, "Metrics by group, from a table keyed by example or image.", metavar="FILE"
    )
    thresholds: bool = switch(EXPLAIN, "Find the thresholds with the best F-beta.", "--thresholds")
    beta: float | None = option(EXPLAIN, "The weight of recall in F-beta (1).", metavar="NUMBER")
    target_recall: float | None = option(
        EXPLAIN, "Find thresholds for this recall, also with 95% confidence.", metavar="RATE"
    )
    target_precision: float | None = option(EXPLAIN, "Likewise for precision.", metavar="RATE")
    calibration: bool = switch(EXPLAIN, "Show how far scores can be trusted.", "--calibration")
    images: str | None = option(
        EXPLAIN,
        "The pictures: for the gallery of -o report.html, and to size YOLO labels.",
        metavar="FOLDER",
    )


class Gating:
    warn: list[str] | None = option(GATES, "A gate that only warns.", "--warn", metavar="EXPR")
    config: list[str] | None = option(
        GATES,
        "Where gates are kept (the nearest evalkit.toml or pyproject.toml); or none.",
        metavar="FILE",
    )


class Resampling:
    intervals: bool = switch(GATES, "Add 95% intervals.", "--intervals")
    resamples: int | None = option(GATES, "For the bootstrap (1000).", metavar="N")


class Output:
    format: Format | None = option(
        OUTPUT, "What to print: table (default), json or markdown.", "--format", metavar="KIND"
    )
    plots: str | None = option(OUTPUT, "Save the page's figures here.", metavar="FOLDER")
    plot_format: str | None = option(OUTPUT, "png (default) or svg.", metavar="KIND")


class ClassOutput:
    errors_csv: str | None = option(OUTPUT, "Save the worst examples.", metavar="FILE")
    confusion: Matrix | None = option(
        OUTPUT,
        "Show the matrix as counts (default), or normalised by rows or columns.",
        "--confusion",
        metavar="HOW",
    )
    full: bool = switch(OUTPUT, "Show every row and the whole confusion matrix.", "--full")


class Keys:
    pred_key: str | None = option(
        INPUT, "The entry, or the columns, with the predictions.", metavar="KEY"
    )
    label_key: str | None = option(INPUT, "Likewise for the labels.", metavar="KEY")


class Strictness:
    strict: bool = switch(INPUT, "Refuse input that looks mistaken.", "--strict")
    allow: list[str] | None = option(
        INPUT, "A warning that --strict lets pass. Repeatable.", "--allow", metavar="CODE"
    )


class Device:
    device: str | None = option(
        DEVICE, "auto (a GPU if there is one), cpu, cuda or cuda:N.", "--device", metavar="NAME"
    )
    backend: str | None = option(
        DEVICE, "auto (numpy on the CPU, torch on a GPU), numpy or torch.", metavar="NAME"
    )
