"""Which metrics, classes and slices of a report a gate is about."""

from collections.abc import Collection, Sequence

from evalkit.analysis.gates.grammar import EVERY_CLASS, NOT_WORSE, Gate
from evalkit.analysis.metric_ref import MetricRef, class_metric_names, with_truth
from evalkit.errors import nearest
from evalkit.io.classes.table import Classes
from evalkit.io.names import case_folded
from evalkit.report.data import Slice, TaskReport


def check_metric(gate: Gate, overall: Collection[str], per_class: Collection[str]) -> None:
    name = gate.metric
    if gate.selector is None and name not in overall:
        if name in per_class:
            averages = [
                other for other in (f"macro_{name}", f"m{name}", f"mean_{name}") if other in overall
            ]
            fix = " or ".join([f"Write {name}[CLASS], {name}[*]", *averages]) + "."
            raise gate.error(f"'{name}' is a per-class metric here.", fix)
        fix = (
            "Evaluate with --calibration."
            if name == "ece" and "map" in overall
            else nearest(name, overall)
        )
        raise gate.error(f"there is no metric '{name}'.", fix)
    if gate.selector is not None and name not in per_class:
        fix = nearest(name, per_class) if per_class else "This task has no classes."
        raise gate.error(f"there is no per-class metric '{name}'.", fix)


def check_class(gate: Gate, classes: Classes) -> int | None:
    if gate.selector in (None, EVERY_CLASS):
        return None
    assert gate.selector is not None
    return classes.find(gate.selector, gate.place)


def refs_of(gate: Gate, report: TaskReport) -> list[MetricRef]:
    check_metric(gate, report.metrics, class_metric_names(report))
    if gate.is_on_every_class and gate.metric == "fp":  # these need no ground truth
        return [MetricRef(gate.metric, row) for row in range(len(report.classes))]
    if gate.is_on_every_class:
        return with_truth(report, gate.metric)
    return [MetricRef(gate.metric, check_class(gate, report.class_table))]


def slices_of(gate: Gate, report: TaskReport, slices: Sequence[Slice]) -> list[Slice]:
    """The slices that a gate names. A gate on one class skips slices that lack the class."""
    assert gate.slice is not None
    column, value = gate.slice
    if not slices:
        raise gate.error("this report has no slices.", "Evaluate with --slices FILE.")
    parts = [part for part in slices if part.column == column]
    parts = parts or [part for part in slices if case_folded(part.column) == case_folded(column)]
    if not parts:
        columns = dict.fromkeys(part.column for part in slices)
        raise gate.error(f"there are no slices by '{column}'.", nearest(column, columns))
    if value == EVERY_CLASS:
        if gate.selector is None or gate.metric == "fp":
            return parts
        rows = [ref.row for ref in refs_of(gate, report) if ref.row is not None]
        return [part for part in parts if any(part.classes[row]["support"] for row in rows)]
    for spelling in (case_folded(value), value.removesuffix(".0")):
        if named := [part for part in parts if case_folded(part.value) == spelling]:
            return named
    raise gate.error(f"{column} is never '{value}'.", nearest(value, (p.value for p in parts)))


def is_judged_on_whole(gate: Gate) -> bool:
    """Whether a gate looks at the whole data.

    A test on every slice does so too. Small slices can each hide a drop that their sum shows.
    """
    is_test = gate.operator == NOT_WORSE and gate.margin is None
    return gate.slice is None or (is_test and gate.is_on_every_slice)
