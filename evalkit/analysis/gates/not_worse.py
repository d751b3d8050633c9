"""`not worse` gates, which rest on paired tests against the earlier model's predictions.

Each gate may raise a false alarm in 5% of runs. A gate's tests share that 5% among themselves and
with no other gate, so adding a gate never changes the verdict of another.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from evalkit.analysis.gates.evidence import missing_evidence
from evalkit.analysis.gates.grammar import Gate
from evalkit.analysis.gates.scope import Scope, Subject, told_apart
from evalkit.analysis.metric_ref import MetricRef, with_truth
from evalkit.analysis.stats.distributions import ALPHA
from evalkit.analysis.stats.multiple_tests import holm_tarone
from evalkit.analysis.stats.paired import SAME
from evalkit.report.statistics import Check, Difference, PairedTest

# The share of a gate's 5% that goes to its tests of the mean over classes or of the whole data.
SUMMARY_SHARE = 0.2
# With this many samples, a loss of half of them is significant. Fewer are too few to judge by.
ENOUGH_SAMPLES = 10


class _Change(NamedTuple):
    """How one number moved since the baseline."""

    subject: Subject
    test: PairedTest
    text: str  # "went from 0.9 to 0.8"
    drop: float  # negative for a gain
    largest_drop: float  # the worse end of the interval of the change
    is_summary: bool  # it is over several of the classes or slices that the gate checks


def check_not_worse(gate: Gate, numbers: Sequence[tuple[Scope, MetricRef]]) -> list[Check]:
    """A check for each number, and under `[*]` one for the mean over classes."""
    first_scope, first_ref = numbers[0]
    if not first_ref.declared(first_scope.report).better:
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
        checks = [_check_margin(change, float(gate.margin)) for change in changes]
    elif gate.is_on_every_class or gate.is_on_every_slice:
        if gate.is_on_every_class and not unjudged:
            changes += _class_means(gate, [scope for scope, _ in numbers])
        checks = list(map(_check_among_many, changes, _corrected_p_values(changes)))
    else:
        checks = [_check_alone(change) for change in changes]
    return checks + unjudged


def _class_means(gate: Gate, scopes: list[Scope]) -> list[_Change]:
    """The change of the mean over classes, in each scope that has several classes."""
    changes = []
    for scope in dict.fromkeys(scopes):
        if len(with_truth(scope.report, gate.metric)) > 1:
            subject, difference = scope.class_mean(gate)
            changes.append(_change(gate, scope, subject, difference, is_summary=True))
    return changes


def _why_unjudged(scope: Scope, ref: MetricRef, difference: Difference) -> str | None:
    if difference.new is None:
        return "is undefined"
    if difference.baseline is None:
        return "is undefined in the baseline"
    if ref.row is not None and ref.declared(scope.report).needs_truth and not difference.support:
        return "cannot be judged: the class has no ground truth"
    if reason := missing_evidence(scope.report, ref):
        return f"cannot be judged: {reason}"
    return None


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


def _corrected_p_values(changes: list[_Change]) -> list[float | None]:
    """The p-value of each change, corrected for the gate's other tests.

    The single classes or slices are one family of tests, and their summaries are another. The
    two families split the error rate by the weighted Bonferroni rule. A test that could not be
    significant with any model gets None.
    """
    singles = {n: change.test for n, change in enumerate(changes) if not change.is_summary}
    summaries = {n: change.test for n, change in enumerate(changes) if change.is_summary}
    share_of_singles = 1 - SUMMARY_SHARE if summaries else 1
    corrected = _correct_family(singles, share_of_singles)
    is_any_single_tested = any(p is not None for p in corrected.values())
    share_of_summaries = SUMMARY_SHARE if is_any_single_tested else 1
    corrected |= _correct_family(summaries, share_of_summaries)
    return [corrected[n] for n in range(len(changes))]


def _correct_family(tests: dict[int, PairedTest], share: float) -> dict[int, float | None]:
    """Corrected p-values for a family of tests that has this share of the error rate."""
    p_values = [test.p_worse / share for test in tests.values()]
    least_p_values = [test.least_p / share for test in tests.values()]
    return dict(zip(tests, holm_tarone(p_values, least_p_values), strict=True))


def _plain_outcome(change: _Change) -> Check | None:
    """The check of a change that needs no test, which is no drop or a collapse. Else None."""
    if change.drop <= SAME:
        return change.subject.check("pass", f"{change.text}, which is no drop", change.drop)
    if change.test.lost_all:
        return change.subject.check("fail", f"{change.text}: every hit was lost", change.drop)
    if change.test.collapsed:
        message = f"{change.text}: it lost over half, and {change.test.hits_lost:,} hits"
        return change.subject.check("fail", message, change.drop)
    return None


def _check_alone(change: _Change) -> Check:
    """Check the only number of a gate. A drop fails if there is too little data to test it."""
    subject = change.subject
    test = change.test
    if check := _plain_outcome(change):
        return check
    if test.p_worse <= ALPHA:
        message = f"{change.text}, which is more than noise (p = {test.p_worse:.2g})"
        return subject.check("fail", message, change.drop)
    if test.least_p > 0.5**ENOUGH_SAMPLES:  # the least p-value of n samples is 2^-n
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
    """Check one of a gate's many classes or slices. `p` is its corrected p-value."""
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
    """A test of non-inferiority: the interval must exclude any drop larger than the margin."""
    shortfall = change.largest_drop - margin
    interval = f"the interval of the change ({change.test.lower:+.3g} to {change.test.upper:+.3g})"
    if shortfall <= SAME:
        message = f"{change.text}, and {interval} rules out a drop of over {margin:g}"
        return change.subject.check("pass", message, shortfall)
    message = f"{change.text}, and {interval} does not rule out a drop of over {margin:g}"
    room = margin - change.drop
    if room > SAME:
        # An interval narrows with the square root of the number of samples.
        half_width = change.largest_drop - change.drop
        factor = (half_width / room) ** 2
        message += f". About {math.ceil(factor):,} times as much data would decide"
    return change.subject.check("fail", message, shortfall)
