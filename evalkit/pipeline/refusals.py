"""Which warnings stop a run. Commands, functions and accumulators all come through here."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec.structs import replace

from evalkit.analysis.gates.grammar import Gate, parse, parse_target
from evalkit.analysis.plan import AnalysisPlan
from evalkit.errors import InputError
from evalkit.io.names import case_folded
from evalkit.report.data import DEVIATION, Column
from evalkit.report.statistics import Verdict
from evalkit.warning_codes import (
    ANY_GATE,
    BASELINE_GATE,
    EVERY_CLASS_GATE,
    RESAMPLING,
    TIMES,
    TIMES_AGAINST_BASELINE,
    ReportWarning,
    overall,
    ranked_by,
    slices_by,
    undercounted,
)


def refuse_doubts(
    warnings: Sequence[ReportWarning],
    plan: AnalysisPlan,
    declared: Mapping[str, Column],
    stored: Collection[ReportWarning] = (),
) -> None:
    """Raise `InputError` for the warnings that ask, that affect a gate, or that --strict refuses.

    `declared` has the report's metrics by name. The `stored` warnings are from saved reports. Those
    must open, so they stop only new gates.
    """
    doubts = [
        warning for warning in warnings if warning.code not in plan.allow and not warning.allowed
    ]
    _refuse([doubt for doubt in doubts if doubt.asks and doubt not in stored], place="")
    for place, subjects in _subjects_by_place(plan, declared).items():
        _refuse([doubt for doubt in doubts if subjects.intersection(_affected_by(doubt))], place)
    if plan.strict:
        _refuse([doubt for doubt in doubts if doubt.suspect], place="--strict")


def refuse_unmeasured(
    warnings: Sequence[ReportWarning], verdicts: Sequence[Verdict], timing_metrics: Collection[str]
) -> None:
    """Refuse a gate on time that failed on a busy machine. One that passed there holds."""
    busy = [
        warning for warning in warnings if warning.code == "busy_machine" and not warning.allowed
    ]
    for verdict in verdicts:
        gate = parse(verdict.gate)
        if verdict.blocks and gate.metric in timing_metrics:
            _refuse(busy, place=f"{gate.place} was not measured")


def refuse_undercounted(warnings: Sequence[ReportWarning], verdicts: Sequence[Verdict]) -> None:
    """Refuse a gate that passed on a count that may be too low. One that failed on it holds."""
    doubts = [warning for warning in warnings if not warning.allowed]
    for verdict in verdicts:
        if verdict.level == "fail" and not verdict.blocks:
            gate = parse(verdict.gate)
            subject = undercounted(gate.metric)
            _refuse([doubt for doubt in doubts if subject in _affected_by(doubt)], gate.place)


def marked_as_allowed(warnings: Iterable[ReportWarning], plan: AnalysisPlan) -> list[ReportWarning]:
    """Mark the warnings that --allow has settled, so that the saved report remembers it."""
    return [
        replace(warning, allowed=True) if warning.code in plan.allow else warning
        for warning in warnings
    ]


def _affected_by(warning: ReportWarning) -> tuple[str, ...]:
    """A warning that asks affects every gate, unless it names what it affects."""
    if warning.affects:
        return warning.affects
    return (ANY_GATE,) if warning.asks else ()


def _subjects_by_place(plan: AnalysisPlan, declared: Mapping[str, Column]) -> dict[str, set[str]]:
    """Say what each failing gate and the ranking rest on, by their names in messages."""
    subjects = {
        gate.place: _subjects_of(gate, declared) for gate in plan.gates if gate.level == "fail"
    }
    if plan.rank_by:
        target = parse_target(plan.rank_by)
        of_ranking = _subjects_of(target, declared) - {ANY_GATE}
        subjects[f"the ranking by {plan.rank_by}"] = {ranked_by(target.metric), *of_ranking}
    return subjects


def _subjects_of(gate: Gate, declared: Mapping[str, Column]) -> set[str]:
    """Say what the gate rests on, in the words of `ReportWarning.affects`."""
    metric = gate.metric.removesuffix(DEVIATION)
    column = declared.get(metric, Column(metric, metric))  # a later step refuses an unknown one
    subjects = {ANY_GATE, metric}
    if gate.selector is None:
        subjects.add(overall(metric))
    if gate.needs_baseline:
        subjects.add(BASELINE_GATE)
    if column.depends_on_machine:
        subjects.add(TIMES)
    if gate.needs_baseline and column.depends_on_machine:
        subjects.add(TIMES_AGAINST_BASELINE)
    if gate.needs_resampling:
        subjects.add(RESAMPLING)
    if gate.is_on_every_class and column.needs_truth:
        subjects.add(EVERY_CLASS_GATE)
    if gate.slice:
        subjects.add(slices_by(case_folded(gate.slice[0])))
    return subjects


def _refuse(warnings: list[ReportWarning], place: str) -> None:
    if not warnings:
        return
    codes = sorted({warning.code for warning in warnings})
    flags = " ".join(f"--allow {code}" for code in codes)
    problem = " ".join(warning.message for warning in warnings)
    raise InputError(problem, file=place, fix=f"If the input is right as it is, pass {flags}.")
