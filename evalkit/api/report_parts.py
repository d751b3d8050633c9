"""The typed parts of a `Report`. They are public, and so kept apart from how it is stored."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from evalkit.report import data, statistics

if TYPE_CHECKING:
    import numpy as np


@dataclass(frozen=True, kw_only=True)
class GateCheck:
    """One gate applied to one metric, such as one class of `recall[*] >= 0.9`."""

    subject: str
    status: Literal["pass", "fail", "undecided"]
    value: float | None
    message: str
    slice: str | None


@dataclass(frozen=True, kw_only=True)
class GateResult:
    """The verdict on one gate. Only a "fail" at the level "fail" makes `Report.passed` false."""

    gate: str
    level: Literal["fail", "warn"]
    status: Literal["pass", "fail", "undecided"]
    checks: list[GateCheck]


@dataclass(frozen=True, kw_only=True)
class Interval:
    """A two-sided 95% confidence interval. A bound is None where it is undefined."""

    lower: float | None
    upper: float | None
    method: str


@dataclass(frozen=True, kw_only=True)
class Slice:
    """The results on the samples that share a value in one column, with fields as in `Report`."""

    column: str
    value: str
    support: int
    metrics: dict[str, float | None]
    classes: list[dict[str, Any]]
    intervals: dict[str, Interval]


@dataclass(frozen=True, kw_only=True, eq=False)
class ConfusionMatrix:
    """A confusion matrix. `counts[true, predicted]` is a NumPy array in the order of `labels`."""

    labels: list[str]
    counts: "np.ndarray"


def class_suffixes(classes: Sequence[Mapping[str, Any]]) -> dict[int | str, str]:
    """Return what follows a metric's name for each class id, such as `/person`.

    A name that several classes share gets the id too: `/person (3)`.
    """
    uses = Counter(row["name"] for row in classes)
    suffixes = {}
    for row in classes:
        suffix = f"/{row['name']}"
        if uses[row["name"]] > 1:
            suffix += f" ({row['id']})"
        suffixes[row["id"]] = suffix
    return suffixes


def gate_result(verdict: statistics.Verdict) -> GateResult:
    """Make the public form of a stored verdict."""
    checks = [
        GateCheck(
            subject=check.subject,
            status=check.status,
            value=check.value,
            message=check.message,
            slice=check.slice,
        )
        for check in verdict.checks
    ]
    return GateResult(gate=verdict.gate, level=verdict.level, status=verdict.status, checks=checks)


def intervals_by_name(
    intervals: Iterable[statistics.Interval], classes: Sequence[Mapping[str, Any]]
) -> dict[str, Interval]:
    """Make the public form of stored intervals, by names such as `map` and `ap/person`."""
    suffixes = class_suffixes(classes)
    by_name = {}
    for stored in intervals:
        name = stored.metric
        if stored.class_id is not None:
            name += suffixes[stored.class_id]
        by_name[name] = Interval(lower=stored.lower, upper=stored.upper, method=stored.method)
    return by_name


def public_slice(part: data.Slice) -> Slice:
    """Make the public form of a stored slice."""
    return Slice(
        column=part.column,
        value=part.value,
        support=part.support,
        metrics=dict(part.metrics),
        classes=[dict(row) for row in part.classes],
        intervals=intervals_by_name(part.intervals, part.classes),
    )


def dense_confusion(confusion: data.Confusion) -> ConfusionMatrix:
    """Make the whole matrix from the stored cells, which are those that are not zero."""
    import numpy as np

    size = len(confusion.labels)
    counts = np.zeros((size, size), np.int64)
    true, predicted, count = np.array(confusion.cells, np.int64).reshape(-1, 3).T
    counts[true, predicted] = count
    return ConfusionMatrix(labels=list(confusion.labels), counts=counts)
