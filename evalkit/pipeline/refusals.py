"""Which warnings stop a run. Commands, functions and accumulators all come through here."""

from collections.abc import Collection, Sequence

from evalkit.analysis.gates.grammar import Gate, parse_target
from evalkit.analysis.plan import AnalysisPlan
from evalkit.errors import InputError
from evalkit.io.names import case_folded
from evalkit.report.data import DEVIATION
from evalkit.warning_codes import (
    ANY_GATE,
    ASKS,
    EVERY_CLASS_GATE,
    RESAMPLING,
    ReportWarning,
    against_baseline,
    overall,
    ranked_by,
    slices_by,
)


def refuse_doubts(
    warnings: Sequence[ReportWarning], plan: AnalysisPlan, stored: Collection[ReportWarning] = ()
) -> None:
    """Raise `InputError` for the warnings that ask, that affect a gate, or that --strict refuses.

    The `stored` ones are those of a saved report, which must open although they would ask today.
    """
    open_doubts = [warning for warning in warnings if warning.code not in plan.allow]
    suspects = [warning for warning in open_doubts if warning.suspect]
    _refuse([w for w in suspects if w.code in ASKS and w not in stored], "")
    subjects_of = {gate.place: _subjects(gate) for gate in plan.gates if gate.level == "fail"}
    if plan.rank_by:
        target = parse_target(plan.rank_by)
        subjects_of[f"the ranking by {plan.rank_by}"] = {
            ranked_by(target.metric),
            *_subjects(target),
        }
    for place, subjects in subjects_of.items():
        _refuse([w for w in open_doubts if subjects.intersection(w.affects or ())], place)
    if plan.strict:
        _refuse(suspects, "--strict")


def _subjects(gate: Gate) -> set[str]:
    """What the gate rests on, in the words of `ReportWarning.affects`."""
    metric = gate.metric.removesuffix(DEVIATION)
    subjects = {ANY_GATE, metric}
    if gate.selector is None:
        subjects.add(overall(metric))
    if gate.needs_baseline:
        subjects.add(against_baseline(metric))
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
    raise InputError(problem, file=place, fix=f"Do that, or pass {flags} to go on as it is.")
