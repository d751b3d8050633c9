"""After an evaluation: explanations, slices, intervals, the comparison with a baseline, gates."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from evalkit.analysis.grammar import NOT_WORSE
from evalkit.analysis.plan import Plan
from evalkit.api.values import sources
from evalkit.core.errors import InputError
from evalkit.core.report import Report
from evalkit.core.runtime import Runtime
from evalkit.core.sources import Held, Source
from evalkit.readers.saved_report import is_report, read_report

if TYPE_CHECKING:
    from evalkit.core.evidence import Evaluated, Group


def assess(
    plan: Plan,
    runtime: Runtime,
    evaluate: Callable[[], "Evaluated"],
    evaluate_baseline: Callable[[list[Source]], "Evaluated"] | None = None,
) -> "Evaluated":
    """`evaluate_baseline` is for tasks whose baseline can be predictions."""
    saved = saved_baseline(plan, only=evaluate_baseline is None)
    new = evaluate()
    new.report.warnings[:0] = plan.notices
    if plan.explains:
        from evalkit.api.explain import explain

        new = explain(new, plan)
    if plan.gates or plan.baseline or plan.intervals or plan.slices:
        from evalkit.analysis.assessment import assess_evaluated

        old = None if saved is None else type(new)(saved)
        if plan.baseline is not None and evaluate_baseline is not None and old is None:
            old = _evaluated_baseline(plan.baseline, evaluate_baseline, new.report)
        groups: list[Group] = []
        if plan.slices is not None and new.evidence is not None:
            from evalkit.readers.slices import read_slices

            groups, notices = read_slices(plan.slices, new.evidence.keys(), new.evidence.noun)
            new.report.warnings += notices
        assess_evaluated(plan, runtime, new, old, groups)
    _refuse_suspects(new.report, plan)
    return new


def saved_baseline(plan: Plan, only: bool) -> Report | None:
    baseline = plan.baseline
    if isinstance(baseline, Held) and isinstance(baseline.value, Report):
        saved = baseline.value
    elif isinstance(baseline, str) and (only or is_report(baseline)):
        saved = read_report(baseline)
    elif baseline is not None and only:
        raise InputError(
            "it must be a report here.", file=str(baseline), fix="Give a Report, or its file."
        )
    else:
        return None
    for gate in plan.gates:
        if gate.operator == NOT_WORSE:
            raise gate.error(
                f"a paired test needs the earlier model's predictions, and {baseline} is a report.",
                f"Give those as --baseline, or write '{gate.metric} >= baseline - 0.01'.",
            )
    return saved


def _evaluated_baseline(
    source: Source, evaluate: Callable[[list[Source]], "Evaluated"], report: Report
) -> "Evaluated":
    """A baseline that was misread would let anything pass, so its suspicions are passed on."""
    try:
        old = evaluate(
            sources(source.value, source.name, True) if isinstance(source, Held) else [source]
        )
    except InputError as error:
        raise InputError(error.located, file="--baseline", fix=error.fix) from None
    suspicions = [n for n in old.report.warnings if n.suspect and n not in report.warnings]
    report.warnings += [replace(n, message=f"In the baseline: {n.message}") for n in suspicions]
    return old


def _refuse_suspects(report: Report, plan: Plan) -> None:
    suspects = [n for n in report.warnings if n.suspect and n.code not in plan.allow]
    if plan.strict and suspects:
        codes = " ".join(f"--allow {code}" for code in sorted({n.code for n in suspects}))
        problem = " ".join(notice.message for notice in suspects)
        raise InputError(problem, file="--strict", fix=f"Correct the input, or pass {codes}.")


def reassess(report: Report, plan: Plan, runtime: Runtime) -> "Evaluated":
    """A saved report keeps its comparison and verdicts, unless new ones are asked for."""
    from evalkit.core.evidence import Evaluated

    if plan.baseline:
        report.gates = []  # they spoke of another baseline
        report.warnings = [notice for notice in report.warnings if notice.code != "other_hardware"]
    if plan.errors and not any(table.role == "examples" for table in report.tables):
        raise InputError("this report lists no examples.", fix="Evaluate again with --errors.")
    return assess(plan, runtime, lambda: Evaluated(report))
