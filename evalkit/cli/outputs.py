"""What a command shows, and the files that it writes."""

import os
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Annotated, Literal

from msgspec import Struct

from evalkit.cli import console
from evalkit.errors import InputError
from evalkit.io.arguments import paths_of
from evalkit.options.declaration import CLASSES, COMMON, GATES, OUTPUT, Option
from evalkit.options.values import Texts, texts
from evalkit.pipeline.steps import Finished
from evalkit.render import files, formats
from evalkit.render.options import Normalisation, RenderOptions
from evalkit.report.data import ReportData


class OutputOptions(Struct, frozen=True, kw_only=True):
    """The options that only the command line has: what to print, and which files to write."""

    output: Annotated[
        tuple[str, ...],
        Option(
            "Also write the report to this file: .html, .json, .md, .csv or JUnit .xml.",
            "FILE",
            COMMON,
            accepts=Texts,
            parse=texts,
            flags=("--output", "-o"),
            repeatable=True,
        ),
    ] = ()
    format: Annotated[
        Literal["table", "json", "markdown"], Option("What to print.", "KIND", OUTPUT)
    ] = "table"
    plots: Annotated[
        str | None, Option("Save the charts as image files in this folder.", "FOLDER", OUTPUT)
    ] = None
    plot_format: Annotated[
        formats.PlotFormat, Option("The file format for --plots.", "KIND", OUTPUT, requires="plots")
    ] = "png"
    errors_csv: Annotated[
        str | None,
        Option(
            "Save the lists of examples to look at in this CSV file.", "FILE", OUTPUT, needs=CLASSES
        ),
    ] = None
    confusion: Annotated[
        Normalisation,
        Option(
            "Show the confusion matrix as counts, or as shares of each row or column.",
            "HOW",
            OUTPUT,
            needs=CLASSES,
        ),
    ] = "counts"
    full: Annotated[
        bool, Option("Show every row and the whole matrix.", heading=OUTPUT, needs=CLASSES)
    ] = False
    update_baseline: Annotated[
        bool,
        Option("Store this run's report as the baseline, unless a gate fails.", heading=GATES),
    ] = False

    def documents(self) -> dict[str, str]:
        """Return the format of each file to write, by its path."""
        documents = {path: formats.of_path(path) for path in self.output}
        if self.errors_csv is not None:
            if self.errors_csv in documents:
                fix = "Choose another name."
                raise InputError("-o writes it too.", file=self.errors_csv, fix=fix)
            documents[self.errors_csv] = "examples_csv"
        return documents

    def check(self, inputs: Sequence[object]) -> None:
        """Refuse outputs that cannot be written. `inputs` are sources and options' values."""
        input_paths = [*paths_of(inputs), *(value for value in inputs if isinstance(value, str))]
        for path in self.documents():
            files.check_writable(path, input_paths)
        if self.plots is not None:
            files.check_folder(self.plots)


def present(options: OutputOptions, finished: Finished) -> None:
    """Write the files, and then print the report, its warnings and the verdicts."""
    report = finished.report
    style = RenderOptions(options.full, options.confusion, finished.gallery)
    files.write_all(chain(finished.files.items(), _file_contents(options, report, style)))
    prints_table = options.format == "table"
    if prints_table:
        console.show(report, style)
    else:
        console.write(formats.render(options.format, report, style))
    console.warn(report.warnings)
    console.conclude(report, style, stderr=not prints_table)
    _tell_github(report, style)


def _file_contents(
    options: OutputOptions, report: ReportData, style: RenderOptions
) -> Iterator[tuple[str, bytes]]:
    for path, format_name in options.documents().items():
        yield path, formats.render(format_name, report, style).encode()
    if options.plots is not None:
        from evalkit.render.figures.plots import plot_files

        yield from plot_files(report, style, options.plots, options.plot_format)


def _tell_github(report: ReportData, style: RenderOptions) -> None:
    """Under GitHub Actions, print annotations and add to the step summary."""
    if os.environ.get("GITHUB_ACTIONS") == "true":
        console.aside(formats.render("github", report, style))
    summary = os.environ.get("GITHUB_STEP_SUMMARY")
    if summary:
        try:
            with open(summary, "ab") as file:
                file.write(formats.render("markdown", report, style).encode() + b"\n")
        except OSError as error:  # it is a courtesy, and must not change the exit status
            console.aside(f"warning: the step summary cannot be written: {error.strerror}.\n")
