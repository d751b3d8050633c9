"""What is to be done with a report once it is made."""

from collections.abc import Collection

from msgspec import Struct

from evalkit.analysis import figures
from evalkit.analysis.grammar import Gate
from evalkit.core.classes import Classes
from evalkit.core.errors import InputError

LEAST_RESAMPLES, MOST_RESAMPLES = 100, 100_000


class Plan(Struct, frozen=True, kw_only=True):
    gates: tuple[Gate, ...] = ()
    baseline: str | None = None
    intervals: bool = False
    resamples: int = 1000

    def __post_init__(self) -> None:
        if not LEAST_RESAMPLES <= self.resamples <= MOST_RESAMPLES:
            raise InputError(f"--resamples is from {LEAST_RESAMPLES} to {MOST_RESAMPLES:,}.")

    def check_metrics(self, overall: Collection[str], per_class: Collection[str]) -> None:
        """Called as soon as the names are known, so that a typo costs no evaluation."""
        for gate in self.gates:
            figures.check_metric(gate, overall, per_class)
            if gate.needs_baseline and self.baseline is None:
                raise gate.error("it needs a baseline.", "Pass --baseline FILE.")

    def check_classes(self, classes: Classes) -> None:
        for gate in self.gates:
            figures.check_class(gate, classes)
