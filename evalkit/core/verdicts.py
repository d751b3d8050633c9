"""The parts of a report that analysis adds: intervals, a comparison and the gates' verdicts."""

from typing import Any, Literal

from msgspec import Struct

FINGERPRINT_VERSION = 2
BY_ID, BY_INDEX, BY_NAME = "ids", "index", "names"  # the words in the names of views

ClassId = int | str | None  # None: an overall metric
Value = int | float | None
Status = Literal["pass", "fail", "undecided"]
Level = Literal["fail", "warn"]


class Interval(Struct, frozen=True):
    """95%, two-sided."""

    metric: str
    class_id: ClassId
    lower: float | None
    upper: float | None
    method: Literal["exact", "bootstrap"]


class PairedTest(Struct, frozen=True):
    method: Literal["mcnemar", "bootstrap"]
    lower: float  # the 95% interval of the difference
    upper: float
    p_worse: float  # one-sided, before any correction
    p_better: float
    least_p: float  # the smallest p_worse that so few samples could give
    lost_all: bool  # five or more hits became none


class Difference(Struct):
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


class Comparison(Struct):
    baseline: str
    paired: bool  # whether the baseline was predictions, not a saved report
    differences: list[Difference]
    flips: Flips | None = None


class Check(Struct, frozen=True):
    """One gate applied to one figure."""

    subject: str
    class_id: ClassId
    status: Status
    value: Value
    message: str
    slice: str | None = None
    shortfall: float | None = None  # how far the value lies on the wrong side


class Verdict(Struct, frozen=True):
    gate: str
    level: Level
    status: Status
    passed: bool
    checks: list[Check]
    source: str | None = None  # the configuration file that the gate came from

    @property
    def blocks(self) -> bool:
        return self.status == "fail" and self.level == "fail"


class Fingerprint(Struct, frozen=True):
    """What two reports must share to be compared."""

    truth: str | None = None  # a hash of its content
    settings: list[str] = []  # keys of the report's settings that must be equal
    hardware: list[str] = []  # those that only should be
    version: int = 1  # of the way in which `truth` was hashed
    truth_v1: str | None = None  # the hash of version 1, where that is another
    # Further hashes that go by the samples' ids, by pandas' index or by class names, where the
    # input has those. The most exact comes first.
    views: dict[str, str] = {}
    settings_by_name: dict[str, Any] = {}  # those that hold class ids, with names in their place

    @classmethod
    def of(cls, truth: str, settings: list[str], **others: Any) -> "Fingerprint":
        return cls(truth, settings, version=FINGERPRINT_VERSION, **others)

    def matching_view(self, other: "Fingerprint") -> str | None:
        """The view in which both have one truth: "" for `truth` itself, None if they differ."""
        if self.version != other.version:
            return "" if (self.truth_v1 or self.truth) == (other.truth_v1 or other.truth) else None
        for name, own in self.views.items():
            if other.views.get(name) == own:
                return name
            if name in other.views and BY_INDEX not in name:  # pandas may have reset an index
                return None
        return "" if self.truth == other.truth else None
