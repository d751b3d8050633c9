"""Evaluate classifiers, detectors and segmenters, exactly and fast.

The names in `__all__` are the whole public API. They load on first use, so that importing this
package costs nothing. Editors and type checkers read `__init__.pyi`, which `make generate` writes.
"""

import importlib
from typing import Any

from evalkit.version import VERSION

__version__ = VERSION
__all__ = [
    "BoxAccumulator",
    "ClassificationAccumulator",
    "ConfusionMatrix",
    "GateCheck",
    "GateError",
    "GateResult",
    "History",
    "InputError",
    "Interval",
    "LabelMapAccumulator",
    "MaskAccumulator",
    "Report",
    "Slice",
    "TrainerMetrics",
    "anomaly",
    "classify",
    "compare",
    "data",
    "detect",
    "diff",
    "evaluate_classifier",
    "evaluate_detector",
    "evaluate_segmenter",
    "history",
    "load_report",
    "predict",
    "segment",
    "speed",
]
_HOMES = (
    "errors",
    "api.report_parts",
    "api.report",
    "api.functions",
    "api.predicting",
    "api.history",
    "api.trainer",
    "api.accumulators",
    "api.loaders.evaluate",
)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def __getattr__(name: str) -> Any:
    if name in __all__:
        for home in _HOMES:
            module = importlib.import_module(f"evalkit.{home}")
            if callable(getattr(module, name, None)):  # and not a module of that name
                return getattr(module, name)
    raise AttributeError(f"module 'evalkit' has no attribute '{name}'")
