"""Gates that compare a number with a limit, which may follow the baseline."""

import operator
from collections.abc import Sequence
from fractions import Fraction

from msgspec.structs import replace

from evalkit.analysis.gates.evidence import missing_evidence, possible_values
from evalkit.analysis.gates.grammar import Gate
from evalkit.analysis.gates.scope import Scope, told_apart
from evalkit.analysis.gates.vacuous import always_holds
from evalkit.analysis.metric_ref import MetricRef
from evalkit.report.statistics import Check

OPERATORS = {
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
    "==": operator.eq,
}


def check_limits(gate: Gate, numbers: Sequence[tuple[Scope, MetricRef]]) -> list[Check]:
    """A check for each number. If no model could fail any of them, they all fail."""
    checks = [_check(gate, scope, ref) for scope, ref in numbers]
    if any(check.status == "fail" for check in checks):
        return checks
    if any(_could_fail(gate, scope, ref) for scope, ref in numbers):
        return checks
    reason = ", but no model could miss that limit here. Tighten it"
    return [replace(check, status="fail", message=check.message + reason) for check in checks]


def _check(gate: Gate, scope: Scope, ref: MetricRef) -> Check:
    subject = scope.subject(gate, ref)
    limit = _limit(gate, scope, ref)
    if subject.value is None:
        return subject.check("fail", "is undefined")
    if limit is None:
        return subject.check("fail", "is undefined in the baseline")
    value_text, limit_text = told_apart(subject.value, float(limit))
    message = f"is {value_text}, and must be {gate.operator} {limit_text}"
    distance = abs(subject.value - float(limit))
    meets = OPERATORS[gate.operator]
    if not meets(_as_decimal(subject.value), limit):
        check = subject.check("fail", message, distance)
    elif reason := missing_evidence(scope.report, ref):
        check = subject.check("fail", f"cannot be judged: {reason}")
    else:
        check = subject.check("pass", message, -distance)
    return replace(check, limit=float(limit))


def _as_decimal(number: float) -> Fraction:
    """The number as it is printed. Then 0.93 - 0.02 is exactly 0.91, which in floats it is not."""
    return Fraction(repr(number))


def _limit(gate: Gate, scope: Scope, ref: MetricRef) -> Fraction | None:
    """The limit for one number, or None if it follows a baseline that is undefined."""
    if gate.factor is None:
        return gate.offset
    baseline = scope.difference(gate, ref).baseline
    if baseline is None:
        return None
    return gate.factor * _as_decimal(baseline) + gate.offset


def _could_fail(gate: Gate, scope: Scope, ref: MetricRef) -> bool:
    """Whether some model could miss the limit on this ground truth."""
    limit = _limit(gate, scope, ref)
    values = possible_values(scope.report, ref)
    if limit is None or not always_holds(gate.operator, limit, values):
        return True
    if gate.factor is None:
        return False
    # A baseline with the worst possible value is a fair limit, although every model meets it.
    baseline = scope.difference(gate, ref).baseline
    return baseline is not None and always_holds(gate.operator, baseline, values)
