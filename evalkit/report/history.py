"""Several reports of one task over time: what `evalkit history` shows."""

from typing import Literal

from msgspec import Struct

from evalkit.report.data import Column
from evalkit.report.statistics import Level, Status, Value

HISTORY_VERSION = 1


class Drop(Struct, frozen=True):
    """A metric, overall or of one class, that has become worse."""

    metric: str
    class_name: str | None
    before: float
    after: float
    since: str  # the label of the run that had the value `before`


class GateOutcome(Struct, frozen=True):
    """How one gate ended in one run."""

    gate: str
    level: Level
    status: Status


class PastRun(Struct, frozen=True, kw_only=True):
    """One report in a history."""

    label: str
    commit: str | None
    date: str | None
    metrics: dict[str, Value]  # those that the history follows
    passed: bool | None  # None if it had no gates
    gates: list[GateOutcome]
    suspected_mistakes: list[str]
    # What differs from the run before. After any such change, values are not compared.
    truth_changed: bool
    settings_changed: list[str]  # the names of the settings, hardware included
    drops: list[Drop] = []

    @property
    def starts_anew(self) -> bool:
        """Whether its values cannot be compared with those of the run before."""
        return self.truth_changed or bool(self.settings_changed)

    def has_dropped(self, metric: str) -> bool:
        """Whether this overall metric dropped in this run."""
        return any(drop.metric == metric and drop.class_name is None for drop in self.drops)


class ClassHistory(Struct, frozen=True):
    """One class's value in each run. It is None where the class had no ground truth."""

    name: str
    values: list[Value]


class HistoryData(Struct, frozen=True, kw_only=True):
    """The whole history, as its JSON file holds it. `evalkit.History` wraps it for users."""

    history_version: int = HISTORY_VERSION
    task: str
    title: str
    order: Literal["date", "given"]
    min_drop: float
    metrics: list[Column]  # the first is the headline
    class_metric: Column | None
    runs: list[PastRun]  # the oldest first
    classes: list[ClassHistory]
