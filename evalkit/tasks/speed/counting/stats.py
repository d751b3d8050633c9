"""The result of counting a model, whichever runtime executes it."""

import math

from msgspec import Struct

from evalkit.errors import short_list
from evalkit.models.user_code import describe_error
from evalkit.report.data import Table
from evalkit.warning_codes import ReportWarning, make_warning

LONGEST_REASON = 160  # characters of an error that a warning quotes
MOST_OPERATORS_LISTED = 8


class ModelStats(Struct):
    """The model's size and work. MACs are for one sample, and a count that is unknown is NaN."""

    params: float = math.nan
    weight_bytes: float = math.nan
    macs: float = math.nan
    thop_macs: float = math.nan
    versions: dict[str, str] = {}  # of the libraries that counted
    tables: list[Table] = []
    warnings: list[ReportWarning] = []
    notes: list[str] = []

    def set_macs(self, macs: float, uncounted: list[str]) -> None:
        """Record the MACs. They are unknown if an operator that may be heavy was not counted."""
        if not uncounted:
            self.macs = macs
            return
        message = (
            "MACs and FLOPs are unknown, because these operators are uncounted: "
            f"{short_list(uncounted, MOST_OPERATORS_LISTED)}. The other operators have "
            f"{macs:,.0f} MACs."
        )
        self.warnings.append(make_warning("uncounted_operators", message))

    def add_counting_error(self, error: Exception) -> None:
        """Warn that counting the MACs raised this error."""
        message = f"MACs could not be counted: {describe_error(error, LONGEST_REASON)}"
        self.warnings.append(make_warning("counting_failed", message))


def uncountable(reason: str) -> ModelStats:
    """Stats without any count, and with a warning that gives the reason."""
    return ModelStats(warnings=[make_warning("counting_failed", reason)])


def per_sample(total: float, batch_size: int) -> int | float:
    """A batch's count divided among its samples. It is an int if it divides evenly."""
    if total % batch_size == 0:
        return int(total) // batch_size
    return total / batch_size
