"""After an evaluation: intervals, the comparison with a baseline, and gates."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from evalkit.analysis.figures import Figure, figures_of, usual_figures
from evalkit.analysis.grammar import NOT_WORSE
from evalkit.analysis.plan import Plan
from evalkit.core.errors import InputError
from evalkit.core.report import Report
from evalkit.core.runtime import Runtime
from evalkit.readers.saved_report import is_report, read_report

if TYPE_CHECKING:
    from evalkit.core.evidence import Evaluated


def assess(
    plan: Plan,
    runtime: Runtime,
    evaluate: Callable[[], "Evaluated"],
    evaluate_baseline: Callable[[str], "Evaluated"] | None = None,
) -> Report:
    """`evaluate_baseline` is for tasks whose baseline can be predictions."""
    saved = None
    if plan.baseline is not None and (evaluate_baseline is None or is_report(plan.baseline)):
        saved = read_report(plan.baseline)
        for gate in plan.gates:
            if gate.operator == NOT_WORSE:
                raise gate.error(
                    f"a paired test needs the earlier model's predictions, and {plan.baseline} "
                    "is a report.",
                    f"Give those as --baseline, or write '{gate.metric} >= baseline - 0.01'.",
                )
    new = evaluate()
    if not (plan.gates or plan.baseline or plan.intervals):
        return new.report
    old = None if saved is None else new._replace(report=saved, evidence=None)
    if plan.baseline is not None and evaluate_baseline is not None and old is None:
        old = _evaluated_baseline(plan.baseline, evaluate_baseline, new.report)
    return assess_evaluated(plan, runtime, new, old)


def assess_evaluated(
    plan: Plan, runtime: Runtime, new: "Evaluated", old: "Evaluated | None"
) -> Report:
    from evalkit.analysis import comparison, gates, intervals
    from evalkit.analysis.bootstrap import Bootstrap

    report = new.report
    gated = {gate: figures_of(gate, report) for gate in plan.gates}
    usual = usual_figures(report)
    bootstrap = Bootstrap(new, plan.resamples, runtime) if new.evidence else None
    if bootstrap:
        bounded = (figures for gate, figures in gated.items() if gate.bound)
        report.intervals = intervals.intervals(
            bootstrap, _merged(usual if plan.intervals else [], *bounded)
        )
    if plan.baseline is not None and old is not None:
        report.warnings += comparison.check_comparable(report, old.report, plan.baseline)
        compared = _merged(map(Figure, report.metrics), usual, *gated.values())
        report.comparison = comparison.compare(report, old.report, plan.baseline, compared)
        if bootstrap and old.evidence:
            tested = (figures for gate, figures in gated.items() if gate.operator == NOT_WORSE)
            wanted = _merged(usual if plan.intervals or not plan.gates else [], *tested)
            comparison.add_tests(
                report.comparison, bootstrap, Bootstrap(old, plan.resamples, runtime), wanted
            )
    if plan.gates:
        report.gates = gates.judge(report, plan.gates)
    return report


def _evaluated_baseline(
    path: str, evaluate: Callable[[str], "Evaluated"], report: Report
) -> "Evaluated":
    """A baseline that was misread would let anything pass, so its suspicions are passed on."""
    try:
        old = evaluate(path)
    except InputError as error:
        raise InputError(error.located, file="--baseline", fix=error.fix) from None
    suspicions = [n for n in old.report.warnings if n.suspect and n not in report.warnings]
    report.warnings += [replace(n, message=f"In the baseline: {n.message}") for n in suspicions]
    return old


def _merged(*groups: Iterable[Figure]) -> list[Figure]:
    return list(dict.fromkeys(figure for group in groups for figure in group))


def reassess(report: Report, plan: Plan, runtime: Runtime) -> Report:
    """A saved report keeps its comparison and verdicts, unless new ones are asked for."""
    if not (plan.gates or plan.baseline):
        return report
    from evalkit.core.evidence import Evaluated

    if plan.baseline:
        report.gates = []  # they spoke of another baseline
        report.warnings = [notice for notice in report.warnings if notice.code != "other_hardware"]
    return assess(plan, runtime, lambda: Evaluated(report))
