"""The formats that a report can be written in. A new one is a module here and a row below."""

import importlib
import os

from evalkit.core.errors import InputError
from evalkit.core.report import Report
from evalkit.render.grids import Style

BY_SUFFIX = {".html": "html", ".json": "json", ".md": "markdown", ".csv": "csv", ".xml": "junit"}
PLOT_FORMATS = ("png", "svg")


def of_path(path: str) -> str:
    if name := BY_SUFFIX.get(os.path.splitext(path)[1].lower()):
        return name
    fix = f"End its name in one of {', '.join(BY_SUFFIX)}."
    raise InputError("its suffix names no format.", file=path, fix=fix)


def render(name: str, report: Report, style: Style) -> str:
    return importlib.import_module(f"evalkit.render.{name}").render(report, style)
