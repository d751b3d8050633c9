"""The formats that a report can be written in. A new one is a module here and a row below."""

import importlib

from evalkit.core.report import Report
from evalkit.render.grids import Style

BY_SUFFIX = {".json": "json", ".md": "markdown", ".csv": "csv", ".xml": "junit"}


def render(name: str, report: Report, style: Style) -> str:
    return importlib.import_module(f"evalkit.render.{name}").render(report, style)
