"""Which warnings stop a run. Commands, functions and accumulators all come through here."""

from collections.abc import Collection, Iterable, Sequence

from msgspec import UNSET
from msgspec.structs import replace

from evalkit.analysis.gates.grammar import Gate, parse, parse_target
from evalkit.analysis.plan import AnalysisPlan
from evalkit.errors import InputError
from evalkit.io.names import case_folded
from evalkit.report.data import DEVIATION, is_timing
from evalkit.report.statistics import Verdict
from evalkit.warning_codes import (
    ANY_GATE,
    BASELINE_GATE,
    EVERY_CLASS_GATE,
    LOWER_THE_BAR,
    RESAMPLING,
    TIMES,
    TIMES_AGAINST_BASELINE,
    ReportWarning,
    overall,
    ranked_by,
    slices_by,
)


def refuse_doubts(
    warnings: Sequence[ReportWarning], plan: AnalysisPlan, stored: Collection[ReportWarning] = ()
) -> None:
    """Raise `InputError` for the warnings that ask, that affect a gate, or that --strict refuses.

    The `stored` ones are from saved reports. Those must open, so they stop only new gates.
    """
    open_doubts = [w for w in warnings if w.code not in plan.allow and not w.allowed]
    _refuse([w for w in open_doubts if w.asks and w not in stored], "")
    open_doubts = [
        replace(w, affects=(ANY_GATE,)) if w.asks and not w.affects else w for w in open_doubts
    ]
    subjects_of = {gate.place: _subjects(gate) for gate in plan.gates if gate.level == "fail"}
    if plan.rank_by:
        target = parse_target(plan.rank_by)
        subjects = _subjects(target) - {ANY_GATE}
        subjects_of[f"the ranking by {plan.rank_by}"] = {ranked_by(target.metric), *subjects}
    for place, subjects in subjects_of.items():
        _refuse([w for w in open_doubts if subjects.intersection(w.affects or ())], place)
    if plan.strict:
        _refuse([w for w in open_doubts if w.suspect], "--strict")


def marked_as_allowed(warnings: Iterable[ReportWarning], plan: AnalysisPlan) -> list[ReportWarning]:
    """The warnings for the report, which remembers those that --allow has settled."""
    return [replace(w, allowed=True) if w.code in plan.allow else w for w in warnings]


def lowers_the_bar(warning: ReportWarning) -> bool:
    """Whether a baseline with this note is too easy to beat."""
    return warning.code in (*LOWER_THE_BAR, "busy_machine")


def of_baseline(warning: ReportWarning) -> ReportWarning:
    """One of the baseline's own warnings, with the gates of this run that it affects."""
    affects: tuple[str, ...] = ()
    if warning.asks or warning.code in LOWER_THE_BAR:
        affects = (BASELINE_GATE,)
    elif warning.code == "busy_machine":
        affects = (TIMES_AGAINST_BASELINE,)
    return replace(warning, affects=affects or UNSET)


def refuse_unmeasured(warnings: Sequence[ReportWarning], verdicts: Sequence[Verdict]) -> None:
    """A gate on time that fails on a busy machine was not measured. One that passes there holds."""
    busy = [w for w in warnings if w.code == "busy_machine" and not w.allowed]
    for verdict in verdicts:
        gate = parse(verdict.gate)
        if verdict.blocks and is_timing(gate.metric):
            _refuse(busy, f"{gate.place} was not measured")


def _subjects(gate: Gate) -> set[str]:
    """What the gate rests on, in the words of `ReportWarning.affects`."""
    metric = gate.metric.removesuffix(DEVIATION)
    subjects = {ANY_GATE, metric}
    if gate.selector is None:
        subjects.add(overall(metric))
    if gate.needs_baseline:
        subjects.add(BASELINE_GATE)
    if is_timing(metric):
        subjects.add(TIMES)
    if gate.needs_baseline and is_timing(metric):
        subjects.add(TIMES_AGAINST_BASELINE)
    if gate.needs_resampling:
        subjects.add(RESAMPLING)
    if gate.is_on_every_class and metric != "fp":  # false positives need no ground truth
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
