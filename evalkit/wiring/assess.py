"""After an evaluation: explanations, slices, intervals, the comparison with a baseline, gates."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from evalkit.analysis.gates.grammar import NOT_WORSE, parse
from evalkit.analysis.plan import AnalysisPlan
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError, counted
from evalkit.io.shard_names import missing_shard_warnings
from evalkit.io.sources import InMemorySource, Source
from evalkit.report.data import ReportData
from evalkit.report.statistics import Verdict
from evalkit.report.storage import is_report, read_report
from evalkit.warning_codes import ReportWarning, make_warning
from evalkit.wiring.values import sources

if TYPE_CHECKING:
    from evalkit.analysis.samples import SliceGroup, TaskResult

INHERITED = "In the baseline: "
ABOUT_JUDGING = ("other_hardware", "gates_not_run", "option_repeated")


def assess(
    plan: AnalysisPlan,
    runtime: Runtime,
    evaluate: Callable[[], "TaskResult"],
    evaluate_baseline: Callable[[list[Source]], "TaskResult"] | None = None,
    predictions: Sequence[Source] = (),
) -> "TaskResult":
    """`evaluate_baseline` is for tasks whose baseline can be predictions."""
    saved = saved_baseline(plan, only=evaluate_baseline is None)
    new = evaluate()
    own = [*plan.warnings, *(missing_shard_warnings(predictions) if predictions else [])]
    new.report.warnings[:0] = [warning for warning in own if warning not in new.report.warnings]
    if plan.explains:
        from evalkit.analysis.explain import explain

        new = explain(new, plan)
    if plan.gates or plan.baseline or plan.intervals or plan.slices:
        from evalkit.analysis.assessment import assess_evaluated

        old = None if saved is None else type(new)(saved)
        if plan.baseline is not None and evaluate_baseline is not None and old is None:
            old = _evaluated_baseline(plan.baseline, evaluate_baseline)
        if old is not None:
            _inherit_suspicions(new.report, old.report)
        groups: list[SliceGroup] = []
        if plan.slices is not None and new.sample_results is not None:
            from evalkit.analysis.slices.reader import read_slices

            groups, warnings = read_slices(
                plan.slices, new.sample_results.keys(), new.sample_results.noun
            )
            new.report.warnings += warnings
        assess_evaluated(plan, runtime, new, old, groups)
    _refuse_suspects(new.report, plan)
    return new


def saved_baseline(plan: AnalysisPlan, only: bool) -> ReportData | None:
    baseline = plan.baseline
    if isinstance(baseline, InMemorySource) and isinstance(baseline.value, ReportData):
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
    source: Source, evaluate: Callable[[list[Source]], "TaskResult"]
) -> "TaskResult":
    given: list[Source] = (
        sources(source.value, source.name, True) if isinstance(source, InMemorySource) else [source]
    )
    try:
        old = evaluate(given)
    except InputError as error:
        raise InputError(error.located, file="--baseline", fix=error.fix) from None
    old.report.warnings += missing_shard_warnings(given)
    return old


def _inherit_suspicions(report: ReportData, baseline: ReportData) -> None:
    """A baseline that was misread would let anything pass."""
    for warning in baseline.warnings:
        is_about_its_scores = warning.code not in ABOUT_JUDGING and not warning.message.startswith(
            INHERITED
        )
        inherited = replace(warning, message=INHERITED + warning.message)
        is_new = warning not in report.warnings and inherited not in report.warnings
        if warning.suspect and is_about_its_scores and is_new:
            report.warnings.append(inherited)


def _refuse_suspects(report: ReportData, plan: AnalysisPlan) -> None:
    suspects = [n for n in report.warnings if n.suspect and n.code not in plan.allow]
    if plan.strict and suspects:
        codes = " ".join(f"--allow {code}" for code in sorted({n.code for n in suspects}))
        problem = " ".join(warning.message for warning in suspects)
        raise InputError(problem, file="--strict", fix=f"Correct the input, or pass {codes}.")


def reassess(report: ReportData, plan: AnalysisPlan, runtime: Runtime) -> "TaskResult":
    """A saved report keeps its verdicts beside any new ones, unless named gates replace them."""
    from evalkit.analysis.samples import TaskResult

    if plan.errors and not any(table.role == "examples" for table in report.tables):
        raise InputError("this report lists no examples.", fix="Evaluate again with --errors.")
    kept = [] if plan.replaces_gates else report.gates
    if plan.replaces_gates and (failed := [v.gate for v in report.gates if v.blocks]):
        plan = replace(plan, warnings=(*plan.warnings, _set_aside(failed)))
    if plan.baseline:
        again = (parse(verdict.gate, verdict.level) for verdict in kept)
        plan = replace(
            plan, gates=(*(gate for gate in again if gate.factor is not None), *plan.gates)
        )
        if not kept:  # it spoke of another baseline
            report.warnings = [n for n in report.warnings if n.code != "other_hardware"]
    report.gates = []
    result = assess(plan, runtime, lambda: TaskResult(report))
    report.gates = _worst_of_each([*kept, *report.gates])
    return result


def _set_aside(failed: list[str]) -> ReportWarning:
    message = (
        f"The saved report failed {counted(len(failed), 'gate')}, which the gates given now "
        f"replace: {'; '.join(failed)}."
    )
    return make_warning("gates_set_aside", message)


def _worst_of_each(verdicts: list[Verdict]) -> list[Verdict]:
    """A gate that was judged twice keeps its later verdict, unless the earlier was worse."""
    badness = ("pass", "undecided", "fail").index
    chosen: dict[tuple[str, str], Verdict] = {}
    for verdict in verdicts:
        earlier = chosen.get(key := (verdict.gate, verdict.level), verdict)
        chosen[key] = max(verdict, earlier, key=lambda entry: badness(entry.status))
    return list(chosen.values())
