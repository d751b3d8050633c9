"""The gates' verdicts. They need only a report, so a saved one can be judged again."""

from collections.abc import Sequence

from evalkit.analysis.gates.grammar import NOT_WORSE, Gate
from evalkit.analysis.gates.limits import check_limits
from evalkit.analysis.gates.not_worse import check_not_worse
from evalkit.analysis.gates.scope import Scope
from evalkit.analysis.gates.selection import is_judged_on_whole, refs_of, slices_of
from evalkit.analysis.gates.vacuous import refuse_unfailable
from evalkit.report.data import Statistics, TaskReport
from evalkit.report.statistics import STATUSES, Check, Verdict


def judge(report: TaskReport, statistics: Statistics, gates: Sequence[Gate]) -> list[Verdict]:
    """The verdict on each gate, which does not depend on the other gates."""
    whole = Scope.whole(report, statistics)
    verdicts = []
    for gate in dict.fromkeys(gates):
        scopes = []
        if gate.slice:
            for part in slices_of(gate, report, statistics.slices):
                scopes.append(Scope.of_slice(report, statistics, part))
        if is_judged_on_whole(gate):
            scopes.append(whole)
        verdicts.append(_verdict(gate, _checks(gate, report, scopes)))
    return verdicts


def _verdict(gate: Gate, checks: list[Check]) -> Verdict:
    """A gate has the status of its worst check."""
    status = max((check.status for check in checks), key=STATUSES.index)
    return Verdict(
        gate=gate.text,
        level=gate.level,
        status=status,
        passed=status == "pass",
        checks=checks,
        source=gate.source,
    )


def _checks(gate: Gate, report: TaskReport, scopes: list[Scope]) -> list[Check]:
    numbers = [(scope, ref) for scope in scopes for ref in refs_of(gate, scope.report)]
    if not numbers:
        label = f"{gate.metric}[{gate.selector}]"
        return [Check(label, None, "fail", None, "no class has any ground truth")]
    # An undefined number fails any gate, so such a gate is judged rather than refused.
    if all(ref.value(scope.report) is not None for scope, ref in numbers):
        refuse_unfailable(gate, report.declared[gate.metric])
    if gate.operator == NOT_WORSE:
        return check_not_worse(gate, numbers)
    return check_limits(gate, numbers)
