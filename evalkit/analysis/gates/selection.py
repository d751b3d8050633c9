"""Which metrics, classes and slices of a report a gate is about."""

from collections.abc import Collection, Sequence

from evalkit.analysis.gates.grammar import EVERY_CLASS, NOT_WORSE, Gate
from evalkit.analysis.metric_ref import MetricRef, class_metric_names, with_truth
from evalkit.errors import nearest
from evalkit.io.classes.table import Classes
from evalkit.io.names import case_folded
from evalkit.report.data import Slice, TaskReport

CALIBRATION_ERROR = "ece"  # the metric that the shared option --calibration measures


def check_metric(gate: Gate, overall: Collection[str], per_class: Collection[str]) -> None:
    """Refuse a gate whose metric is not among the given names, and say what to write instead."""
    name = gate.metric
    if gate.selector is not None:
        if name not in per_class:
            fix = nearest(name, per_class) if per_class else "This task has no classes."
            raise gate.error(f"there is no per-class metric '{name}'.", fix)
        return
    if name in overall:
        return
    if name in per_class:
        choices = [f"{name}[CLASS], {name}[*]"]
        for average in (f"macro_{name}", f"m{name}", f"mean_{name}"):
            if average in overall:
                choices.append(average)
        raise gate.error(f"'{name}' is a per-class metric here.", f"Write {' or '.join(choices)}.")
    if name == CALIBRATION_ERROR:
        fix = "Evaluate with --calibration, if the task has that option."
    else:
        fix = nearest(name, overall)
    raise gate.error(f"there is no metric '{name}'.", fix)


def check_class(gate: Gate, classes: Classes) -> int | None:
    """The row of the class that a gate names, or None if it names no single class.

    Raises InputError if there is no such class.
    """
    if gate.selector is None or gate.is_on_every_class:
        return None
    return classes.find(gate.selector, gate.place)


def refs_of(gate: Gate, report: TaskReport) -> list[MetricRef]:
    """The numbers of the report that a gate checks."""
    check_metric(gate, report.metrics, class_metric_names(report))
    if not gate.is_on_every_class:
        return [MetricRef(gate.metric, check_class(gate, report.class_table))]
    if report.declared[gate.metric].needs_truth:
        return with_truth(report, gate.metric)
    return [MetricRef(gate.metric, row) for row in range(len(report.classes))]


def slices_of(gate: Gate, report: TaskReport, slices: Sequence[Slice]) -> list[Slice]:
    """The slices that a gate names. Under `COLUMN=*`, those that lack its classes are skipped."""
    assert gate.slice is not None
    column, value = gate.slice
    of_column = _slices_by(column, gate, slices)
    if value != EVERY_CLASS:
        return _slices_with(value, gate, of_column)
    if gate.selector is None:
        return of_column
    rows = [ref.row for ref in refs_of(gate, report) if ref.row is not None]
    if not report.declared[gate.metric].needs_truth:
        return of_column
    return [part for part in of_column if any(part.classes[row]["support"] for row in rows)]


def _slices_by(column: str, gate: Gate, slices: Sequence[Slice]) -> list[Slice]:
    """The slices of a column. Its name may be in another case, unless one matches exactly."""
    if not slices:
        raise gate.error("this report has no slices.", "Evaluate with --slices FILE.")
    matching = [part for part in slices if part.column == column]
    if not matching:
        matching = [part for part in slices if case_folded(part.column) == case_folded(column)]
    if not matching:
        columns = dict.fromkeys(part.column for part in slices)
        raise gate.error(f"there are no slices by '{column}'.", nearest(column, columns))
    return matching


def _slices_with(value: str, gate: Gate, of_column: list[Slice]) -> list[Slice]:
    """The slices with a value, in any case. `3.0` also finds the slice `3`."""
    assert gate.slice is not None
    for spelling in (case_folded(value), value.removesuffix(".0")):
        matching = [part for part in of_column if case_folded(part.value) == spelling]
        if matching:
            return matching
    column, _ = gate.slice
    values = [part.value for part in of_column]
    raise gate.error(f"{column} is never '{value}'.", nearest(value, values))


def is_judged_on_whole(gate: Gate) -> bool:
    """Whether a gate is judged on the whole data.

    That includes `not worse` on every slice, because a drop can be within the noise of each small
    slice and still be plain in their sum.
    """
    if gate.slice is None:
        return True
    return gate.operator == NOT_WORSE and gate.margin is None and gate.is_on_every_slice
