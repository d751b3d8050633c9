"""Lets reports that earlier releases pickled find their classes, which have since moved."""

import importlib
import sys
from types import ModuleType
from typing import Any

# For each old module: the modules that hold its classes now.
MOVED = {
    "api.report": ("results",),
    "core": (),
    "core.errors": ("errors",),
    "core.explanations": ("report.overlays",),
    "core.report": ("report.data", "warning_codes"),
    "core.verdicts": ("report.statistics", "report.fingerprint"),
    "render": (),
    "render.grids": ("report.render.options",),
}
RENAMED = {
    "Mark": "OverlayShape",
    "Metric": "Column",
    "Notice": "ReportWarning",
    "Panel": "OverlayPanel",
    "Picture": "GalleryImage",
    "Report": "ReportData",
    "Sketch": "Overlay",
    "Style": "RenderOptions",
    "View": "MetricView",
}


class _OldModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        homes = MOVED[self.__name__.removeprefix("evalkit.")] if name[:1].isupper() else ()
        for home in homes:
            module = importlib.import_module(f"evalkit.{home}")
            for current in (name, RENAMED.get(name, name)):
                if hasattr(module, current):
                    return getattr(module, current)
        raise AttributeError(name)


def register() -> None:
    for name in MOVED:
        sys.modules.setdefault(f"evalkit.{name}", _OldModule(f"evalkit.{name}"))
