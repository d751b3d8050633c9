"""What the measurement needs of a model, whichever runtime executes it."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Protocol

from msgspec import Struct

from evalkit.errors import short_list
from evalkit.report.data import Table
from evalkit.warning_codes import ReportWarning, make_warning

SHAPE_FIX = "If the shape is the cause, pass --input-shape, or define example_inputs in the file."


class ModelStats(Struct):
    """The model's size and work. MACs are for one sample; NaN where the runtime cannot tell."""

    params: float = math.nan
    macs: float = math.nan
    thop_macs: float = math.nan
    tables: list[Table] = []
    warnings: list[ReportWarning] = []
    notes: list[str] = []

    def set_macs(self, counted: float, uncounted: list[str]) -> None:
        """Record the MACs. They are unknown if an operator that may be heavy was not counted."""
        if not uncounted:
            self.macs = counted
            return
        message = (
            f"MACs and FLOPs are unknown, because these operators are uncounted: "
            f"{short_list(uncounted, 8)}. The other operators have {counted:,.0f} MACs."
        )
        self.warnings.append(make_warning("uncounted_operators", message))


class ModelRunner(Protocol):
    batch_size: int  # of the inputs as they were given
    settings: dict[str, Any]

    def shapes(self, batch_size: int) -> list[str]: ...
    def analyse(self) -> ModelStats: ...
    def ready(self, batch_size: int) -> AbstractContextManager[Callable[[], object]]:
        """A call on inputs that are on the device already."""

    def synchronize(self) -> None: ...
    def peak_bytes(self, call: Callable[[], object]) -> float: ...


def counting_warning(error: Exception) -> ReportWarning:
    return make_warning("counting_failed", f"MACs could not be counted: {brief(error)}")


def brief(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:160]}"
