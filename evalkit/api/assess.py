"""After an evaluation: explanations, slices, intervals, the comparison with a baseline, gates."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from evalkit.analysis.grammar import NOT_WORSE, parse
from evalkit.analysis.plan import Plan
from evalkit.api.values import sources
from evalkit.core.errors import InputError, counted
from evalkit.core.report import Notice, Report
from evalkit.core.runtime import Runtime
from evalkit.core.sources import Held, Source
from evalkit.core.verdicts import Verdict
from evalkit.readers.saved_report import is_report, read_report
from evalkit.readers.shard_names import missing_shard_notices

if TYPE_CHECKING:
    from evalkit.core.evidence import Evaluated, Group

INHERITED = "In the baseline: "
ABOUT_JUDGING = ("other_hardware", "gates_not_run", "option_repeated")


def assess(
    plan: Plan,
    runtime: Runtime,
    evaluate: Callable[[], "Evaluated"],
    evaluate_baseline: Callable[[list[Source]], "Evaluated"] | None = None,
    predictions: Sequence[Source] = (),
) -> "Evaluated":
    """`evaluate_baseline` is for tasks whose baseline can be predictions."""
    saved = saved_baseline(plan, only=evaluate_baseline is None)
    new = evaluate()
    own = [*plan.notices, *(missing_shard_notices(predictions) if predictions else [])]
    new.report.warnings[:0] = [notice for notice in own if notice not in new.report.warnings]
    if plan.explains:
        from evalkit.api.explain import explain

        new = explain(new, plan)
    if plan.gates or plan.baseline or plan.intervals or plan.slices:
        from evalkit.analysis.assessment import assess_evaluated

        old = None if saved is None else type(new)(saved)
        if plan.baseline is not None and evaluate_baseline is not None and old is None:
            old = _evaluated_baseline(plan.baseline, evaluate_baseline)
        if old is not None:
            _inherit_suspicions(new.report, old.report)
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
    source: Source, evaluate: Callable[[list[Source]], "Evaluated"]
) -> "Evaluated":
    given: list[Source] = (
        sources(source.value, source.name, True) if isinstance(source, Held) else [source]
    )
    try:
        old = evaluate(given)
    except InputError as error:
        raise InputError(error.located, file="--baseline", fix=error.fix) from None
    old.report.warnings += missing_shard_notices(given)
    return old


def _inherit_suspicions(report: Report, baseline: Report) -> None:
    """A baseline that was misread would let anything pass."""
    for notice in baseline.warnings:
        is_about_its_scores = notice.code not in ABOUT_JUDGING and not notice.message.startswith(
            INHERITED
        )
        inherited = replace(notice, message=INHERITED + notice.message)
        is_new = notice not in report.warnings and inherited not in report.warnings
        if notice.suspect and is_about_its_scores and is_new:
            report.warnings.append(inherited)


def _refuse_suspects(report: Report, plan: Plan) -> None:
    suspects = [n for n in report.warnings if n.suspect and n.code not in plan.allow]
    if plan.strict and suspects:
        codes = " ".join(f"--allow {code}" for code in sorted({n.code for n in suspects}))
        problem = " ".join(notice.message for notice in suspects)
        raise InputError(problem, file="--strict", fix=f"Correct the input, or pass {codes}.")


def reassess(report: Report, plan: Plan, runtime: Runtime) -> "Evaluated":
    """A saved report keeps its verdicts beside any new ones, unless named gates replace them."""
    from evalkit.core.evidence import Evaluated

    if plan.errors and not any(table.role == "examples" for table in report.tables):
        raise InputError("this report lists no examples.", fix="Evaluate again with --errors.")
    kept = [] if plan.replaces_gates else report.gates
    if plan.replaces_gates and (failed := [v.gate for v in report.gates if v.blocks]):
        plan = replace(plan, notices=(*plan.notices, _set_aside(failed)))
    if plan.baseline:
        again = (parse(verdict.gate, verdict.level) for verdict in kept)
        plan = replace(
            plan, gates=(*(gate for gate in again if gate.factor is not None), *plan.gates)
        )
        if not kept:  # it spoke of another baseline
            report.warnings = [n for n in report.warnings if n.code != "other_hardware"]
    report.gates = []
    evaluated = assess(plan, runtime, lambda: Evaluated(report))
    report.gates = _worst_of_each([*kept, *report.gates])
    return evaluated


def _set_aside(failed: list[str]) -> Notice:
    message = (
        f"The saved report failed {counted(len(failed), 'gate')}, which the gates given now "
        f"replace: {'; '.join(failed)}."
    )
    return Notice("gates_set_aside", message)


def _worst_of_each(verdicts: list[Verdict]) -> list[Verdict]:
    """A gate that was judged twice keeps its later verdict, unless the earlier was worse."""
    badness = ("pass", "undecided", "fail").index
    chosen: dict[tuple[str, str], Verdict] = {}
    for verdict in verdicts:
        earlier = chosen.get(key := (verdict.gate, verdict.level), verdict)
        chosen[key] = max(verdict, earlier, key=lambda entry: badness(entry.status))
    return list(chosen.values())
