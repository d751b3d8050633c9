"""`not worse` gates, which rest on paired tests against the earlier model's predictions.

Each gate has 5% of false alarms to itself, so no gate changes the verdict of another.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from evalkit.analysis.gates.grammar import Gate
from evalkit.analysis.gates.scope import Scope, Subject, told_apart
from evalkit.analysis.gates.vacuous import missing_evidence
from evalkit.analysis.metric_ref import MetricRef, with_truth
from evalkit.analysis.stats.distributions import ALPHA, holm_tarone
from evalkit.analysis.stats.paired import SAME
from evalkit.report.statistics import Check, Difference, PairedTest

SUMMARY_SHARE = 0.2  # of a gate's false alarms go to its means over classes or slices
# With this many samples, a loss of half of them is significant. Fewer are too few to judge by.
ENOUGH_SAMPLES = 10


class _Change(NamedTuple):
    """How one number moved since the baseline."""

    subject: Subject
    test: PairedTest
    text: str  # "went from 0.9 to 0.8"
    drop: float  # negative for a gain
    largest_drop: float  # that its interval allows
    is_summary: bool  # it is over several of the classes or slices that the gate checks


def check_not_worse(gate: Gate, numbers: Sequence[tuple[Scope, MetricRef]]) -> list[Check]:
    """A check for each number, and under `[*]` one for the mean over classes."""
    if not numbers[0][1].declared(numbers[0][0].report).better:
        problem = f"{gate.metric} is neither better nor worse when it is higher."
        raise gate.error(problem, "Compare it with a number.")
    changes = []
    unjudged = []
    for scope, ref in numbers:
        subject = scope.subject(gate, ref)
        difference = scope.difference(gate, ref)
        if reason := _why_unjudged(scope, ref, difference):
            unjudged.append(subject.check("fail", reason))
        else:
            is_summary = gate.is_on_every_slice and scope.name is None
            changes.append(_change(gate, scope, subject, difference, is_summary))
    if gate.margin is not None:
        return [*(_check_margin(change, float(gate.margin)) for change in changes), *unjudged]
    if gate.is_on_every_class and not unjudged:
        for scope in dict.fromkeys(scope for scope, _ in numbers):
            if len(with_truth(scope.report, gate.metric)) > 1:
                changes.append(_change(gate, scope, *scope.class_mean(gate), is_summary=True))
    if gate.is_on_every_class or gate.is_on_every_slice:
        return [*map(_check_among_many, changes, _corrected(changes)), *unjudged]
    return [*map(_check_alone, changes), *unjudged]


def _why_unjudged(scope: Scope, ref: MetricRef, difference: Difference) -> str | None:
    if difference.new is None:
        return "is undefined"
    if difference.baseline is None:
        return "is undefined in the baseline"
    if ref.row is not None and ref.metric != "fp" and not difference.support:
        return "cannot be judged: the class has no ground truth"
    reason = missing_evidence(scope.report, ref)
    return reason and f"cannot be judged: {reason}"


def _change(
    gate: Gate, scope: Scope, subject: Subject, difference: Difference, is_summary: bool
) -> _Change:
    test = difference.test
    if test is None or difference.baseline is None or difference.new is None:
        raise gate.error(
            "this report has no paired test for it.",
            "Evaluate with the earlier model's predictions as --baseline.",
        )
    before, after = told_apart(difference.baseline, difference.new)
    if scope.report.declared[gate.metric].better == "higher":
        drop = difference.baseline - difference.new
        largest_drop = -test.lower
    else:
        drop = difference.new - difference.baseline
        largest_drop = test.upper
    return _Change(subject, test, f"went from {before} to {after}", drop, largest_drop, is_summary)


def _corrected(changes: list[_Change]) -> list[float | None]:
    """The corrected p-values. None for a test that could not be significant with any model."""
    summaries = [n for n, change in enumerate(changes) if change.is_summary]
    parts = [n for n, change in enumerate(changes) if not change.is_summary]
    corrected: dict[int, float | None] = {}

    def correct(family: list[int], share: float) -> None:
        p_values = [changes[n].test.p_worse / share for n in family]
        least = [changes[n].test.least_p / share for n in family]
        corrected.update(zip(family, holm_tarone(p_values, least), strict=True))

    correct(parts, 1 - SUMMARY_SHARE if summaries else 1)
    are_parts_tested = any(p is not None for p in corrected.values())
    correct(summaries, SUMMARY_SHARE if are_parts_tested else 1)
    return [corrected[n] for n in range(len(changes))]


def _plain_outcome(change: _Change) -> Check | None:
    """The check of a change that needs no test: no drop at all, or a collapse."""
    if change.drop <= SAME:
        return change.subject.check("pass", f"{change.text}, which is no drop", change.drop)
    if change.test.lost_all:
        return change.subject.check("fail", f"{change.text}: every hit was lost", change.drop)
    if change.test.collapsed:
        message = f"{change.text}: it lost over half, and {change.test.hits_lost:,} hits"
        return change.subject.check("fail", message, change.drop)
    return None


def _check_alone(change: _Change) -> Check:
    """For a gate on one named value, which fails if it dropped and cannot be judged."""
    subject, test = change.subject, change.test
    if check := _plain_outcome(change):
        return check
    if test.p_worse <= ALPHA:
        message = f"{change.text}, which is more than noise (p = {test.p_worse:.2g})"
        return subject.check("fail", message, change.drop)
    if test.least_p > 0.5**ENOUGH_SAMPLES:
        samples = max(round(-math.log2(test.least_p)), 1)
        message = (
            f"{change.text}, on too little data to tell that from noise: the test has {samples} "
            f"of the {ENOUGH_SAMPLES} samples that it needs. About "
            f"{math.ceil(ENOUGH_SAMPLES / samples)} times as much data would decide"
        )
        return subject.check("fail", message, change.drop)
    message = f"{change.text}, which is within noise (p = {test.p_worse:.2g})"
    return subject.check("pass", message, change.drop)


def _check_among_many(change: _Change, p: float | None) -> Check:
    """For one class or slice of many, with its corrected p-value."""
    subject = change.subject
    if check := _plain_outcome(change):
        return check
    if p is None:
        message = f"{change.text}, on too little data for any drop to be significant"
        return subject.check("undecided", message, change.drop)
    if p <= ALPHA:
        message = f"{change.text}, which is more than noise (corrected p = {p:.2g})"
        return subject.check("fail", message, change.drop)
    message = (
        f"{change.text}, which is within noise (p = {change.test.p_worse:.2g} alone, and "
        f"{p:.2g} after allowing for the gate's other tests)"
    )
    return subject.check("pass", message, change.drop)


def _check_margin(change: _Change, margin: float) -> Check:
    """A test of non-inferiority: the interval of the change must exclude a larger drop."""
    shortfall = change.largest_drop - margin
    interval = f"the interval of the change ({change.test.lower:+.3g} to {change.test.upper:+.3g})"
    if shortfall <= SAME:
        message = f"{change.text}, and {interval} rules out a drop of over {margin:g}"
        return change.subject.check("pass", message, shortfall)
    message = f"{change.text}, and {interval} does not rule out a drop of over {margin:g}"
    if margin - change.drop > SAME:  # an interval narrows with the square root of the data
        factor = ((change.largest_drop - change.drop) / (margin - change.drop)) ** 2
        message += f". About {math.ceil(factor):,} times as much data would decide"
    return change.subject.check("fail", message, shortfall)
