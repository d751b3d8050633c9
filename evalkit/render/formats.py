"""The formats that a report can be written in. A new one is a module here and a row below."""

import importlib
import os
from typing import Literal

from evalkit.errors import InputError
from evalkit.render.options import RenderOptions
from evalkit.report.data import ReportData
from evalkit.report.display_names import without_stored_folders

BY_SUFFIX = {".html": "html", ".json": "json", ".md": "markdown", ".csv": "csv", ".xml": "junit"}
PlotFormat = Literal["png", "svg"]


def of_path(path: str) -> str:
    """The format that a file's extension stands for. Raises `InputError` if there is none."""
    suffix = os.path.splitext(path)[1].lower()
    if suffix not in BY_SUFFIX:
        fix = f"End its name in one of {', '.join(BY_SUFFIX)}."
        raise InputError("its extension is not that of an output format.", file=path, fix=fix)
    return BY_SUFFIX[suffix]


def render(name: str, report: ReportData, style: RenderOptions) -> str:
    """The report in one format. JSON keeps a stored report whole, with any paths that it has."""
    if name != "json":
        report = without_stored_folders(report)
    return importlib.import_module(f"evalkit.render.{name}").render(report, style)
