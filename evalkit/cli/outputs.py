"""The files that a command was asked to write."""

import os
from collections.abc import Iterator
from typing import Any

from evalkit.cli import console
from evalkit.errors import InputError
from evalkit.report.data import ReportData
from evalkit.report.render import files, formats
from evalkit.report.render.options import RenderOptions
from evalkit.wiring.values import check_choice


def _documents(given: dict[str, Any]) -> dict[str, str]:
    """The format of each path."""
    chosen = {path: formats.of_path(path) for path in given["output"] or []}
    if (path := given.get("errors_csv")) is not None:
        if path in chosen:
            raise InputError("-o writes it too.", file=path, fix="Choose another name.")
        chosen[path] = "examples_csv"
    return chosen


def wants_page(given: dict[str, Any]) -> bool:
    return "html" in _documents(given).values()


def check(given: dict[str, Any], inputs: list[Any]) -> None:
    for path in _documents(given):
        files.check_writable(path, [source for source in inputs if isinstance(source, str)])
    check_choice(given, "plot_format", formats.PLOT_FORMATS)
    if given["plots"] is not None:
        files.check_folder(given["plots"])
    elif given["plot_format"]:
        raise InputError("--plot-format has no effect without --plots.", fix="Add --plots FOLDER.")


def write(given: dict[str, Any], report: ReportData, style: RenderOptions) -> None:
    def contents() -> Iterator[tuple[str, bytes]]:
        for path, name in _documents(given).items():
            yield path, formats.render(name, report, style).encode()
        if given["plots"] is not None:
            from evalkit.report.render.figures.plots import plot_files

            yield from plot_files(report, style, given["plots"], given["plot_format"] or "png")

    files.write_all(contents())


def tell_github(report: ReportData, style: RenderOptions) -> None:
    """Under GitHub Actions: the step summary, and annotations on standard error."""
    if os.environ.get("GITHUB_ACTIONS") == "true":
        console.aside(formats.render("github", report, style))
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with open(summary, "ab") as file:
                file.write(formats.render("markdown", report, style).encode() + b"\n")
        except OSError as error:  # it is a courtesy, and must not change the exit status
            console.aside(f"warning: the step summary cannot be written: {error.strerror}.\n")
