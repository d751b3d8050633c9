"""The parts of a report that analysis adds: intervals, a comparison and the gates' verdicts."""

from typing import Literal

from msgspec import UNSET, Struct, UnsetType

ClassId = int | str | None  # None: an overall metric
Value = int | float | None
Status = Literal["pass", "fail", "undecided"]
STATUSES: tuple[Status, ...] = ("pass", "undecided", "fail")  # from best to worst
Level = Literal["fail", "warn"]


class Interval(Struct, frozen=True):
    """A two-sided 95% confidence interval."""

    metric: str
    class_id: ClassId
    lower: float | None
    upper: float | None
    method: Literal["exact", "bootstrap", "grouped"]

    @property
    def bounds(self) -> tuple[float, float] | None:
        """Both ends, or None if either is undefined."""
        if self.lower is None or self.upper is None:
            return None
        return self.lower, self.upper


class PairedTest(Struct, frozen=True):
    """A test of a difference between two models on the same samples."""

    method: Literal["mcnemar", "bootstrap"]
    lower: float  # the 95% interval of the difference
    upper: float
    p_worse: float  # one-sided, before any correction
    p_better: float
    least_p: float  # the smallest p_worse that so few samples could give
    lost_all: bool  # five or more hits became none
    hits_lost: int | None = None  # true positives, net of those gained
    collapsed: bool = False  # it lost over half of its value, and at least four hits


class Difference(Struct, frozen=True):
    """How one metric, overall or of one class, differs from the baseline's."""

    metric: str
    class_id: ClassId
    baseline: Value
    new: Value
    difference: Value
    support: int | None
    test: PairedTest | None = None
    verdict: Literal["better", "worse", "inconclusive"] | None = None
    reason: str | None = None  # why it is inconclusive, though its interval excludes zero


class Flip(Struct, frozen=True):
    """A sample whose result changed, with what each of the two models made of it."""

    sample: str
    baseline: str
    new: str


class Flips(Struct, frozen=True):
    """The samples with more mistakes than before, and with fewer; the largest changes first."""

    noun: str
    worse_count: int
    better_count: int
    worse: list[Flip]
    better: list[Flip]


class Comparison(Struct, frozen=True):
    """How a model differs from its baseline."""

    baseline: str
    paired: bool  # whether the baseline was predictions, not a saved report
    differences: list[Difference]
    flips: Flips | None = None
    class_means: list[Difference] = []  # of the metrics that were tested for several classes

    def overall(self, metric: str) -> Difference | None:
        """The difference in an overall metric, or None if that metric was not compared."""
        for entry in self.differences:
            if entry.metric == metric and entry.class_id is None:
                return entry
        return None

    def by_class(self, metric: str) -> list[Difference]:
        """The difference in a per-class metric, for each class that was compared."""
        return [
            entry
            for entry in self.differences
            if entry.metric == metric and entry.class_id is not None
        ]


class Check(Struct, frozen=True):
    """One gate applied to one metric."""

    subject: str
    class_id: ClassId
    status: Status
    value: Value
    message: str
    slice: str | None = None
    shortfall: float | None = None  # how far the value lies on the wrong side
    limit: float | UnsetType = UNSET  # that the value was compared with


class Verdict(Struct, frozen=True):
    """The outcome of one gate, with each of its checks."""

    gate: str
    level: Level
    status: Status
    passed: bool
    checks: list[Check]
    source: str | None = None  # the configuration file that the gate came from

    @property
    def blocks(self) -> bool:
        """Whether the gate fails the run. One that only warns never does."""
        return self.status == "fail" and self.level == "fail"


def worst_of_each(verdicts: list[Verdict]) -> list[Verdict]:
    """A gate that was judged twice keeps its later verdict, unless the earlier was worse."""
    chosen: dict[tuple[str, str], Verdict] = {}
    for verdict in verdicts:
        key = (verdict.gate, verdict.level)
        earlier = chosen.get(key)
        if earlier is None or STATUSES.index(verdict.status) >= STATUSES.index(earlier.status):
            chosen[key] = verdict
    return list(chosen.values())
