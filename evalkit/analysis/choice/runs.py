"""The mean and the spread of one model's folds or seeds."""

from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Any

from msgspec.structs import replace

from evalkit.analysis.choice.run_warnings import outlying_runs, run_warnings
from evalkit.analysis.metric_ref import class_metric_names
from evalkit.analysis.result import TaskResult
from evalkit.io.fields import Id, id_order
from evalkit.io.names import class_keys
from evalkit.report.data import DEVIATION, Column, Display, Run, Slice, Statistics, TaskReport
from evalkit.report.fingerprint import Fingerprint
from evalkit.report.hashing import digest

SPREAD_NOTE = "Their spread is not a confidence interval: runs share most of their data"
Row = dict[str, Any]


def summarise(
    names: Sequence[str], results: Sequence[tuple[TaskReport, Sequence[Slice]]]
) -> TaskResult:
    """One result with the mean and the standard deviation of each metric over several runs.

    `results` has the report and the slices of each run.
    """
    reports = [report for report, _ in results]
    first = reports[0]
    overall = [name for name in first.metrics if all(name in report.metrics for report in reports)]
    per_class = class_metric_names(first)
    runs = _aligned_runs(names, results)
    metrics, classes = _means(runs, overall, per_class)
    counts = {key: sum(report.counts.get(key, 0) for report in reports) for key in first.counts}
    counts["classes"] = len(classes)
    mean = TaskReport(
        task=first.task,
        settings=first.settings | {"runs": len(runs)},
        counts=counts,
        metrics=metrics,
        classes=classes,
        fingerprint=_fingerprint([report.fingerprint for report in reports]),
        definitions=[*first.definitions, *map(_deviation_column, first.definitions)],
        display=_display(first.display, overall, len(runs)),
    )
    mean = replace(mean, warnings=run_warnings(mean, runs, first.display.headline))
    slices = _mean_slices(runs, overall, per_class)
    return TaskResult(mean, statistics=Statistics(slices=slices, runs=runs))


def _aligned_runs(
    names: Sequence[str], results: Sequence[tuple[TaskReport, Sequence[Slice]]]
) -> list[Run]:
    """The runs, all with the same classes in the same order."""
    reports = [report for report, _ in results]
    union = _ClassUnion(reports)
    headline = reports[0].display.headline
    outlying = outlying_runs([report.metrics[headline] for report in reports])
    runs = []
    for n, (name, (report, slices)) in enumerate(zip(names, results, strict=True)):
        run = Run(
            name=name,
            counts=report.counts,
            metrics=report.metrics,
            classes=union.aligned(n, report.classes),
            slices=[replace(part, classes=union.aligned(n, part.classes)) for part in slices],
            outlying=n in outlying,
        )
        runs.append(run)
    return runs


class _ClassUnion:
    """The classes of all runs. Names decide if every run has them, since folds' ids can differ."""

    def __init__(self, reports: Sequence[TaskReport]) -> None:
        tables = [report.class_table for report in reports]
        # These stay defined for a class without ground truth.
        self._counts = [
            metric.name
            for metric in reports[0].definitions
            if metric.unit == "count" or not metric.needs_truth
        ]
        self._keys_of_run: list[Sequence[Id]]
        if all(table.are_named for table in tables):
            self._keys_of_run = [class_keys(table.names) for table in tables]
        else:
            self._keys_of_run = [table.ids for table in tables]

        labels: dict[Id, Row] = {}  # the id and the name of each class, from its first run
        for keys, table in zip(self._keys_of_run, tables, strict=True):
            for key, class_id, name in zip(keys, table.ids, table.names, strict=True):
                labels.setdefault(key, {"id": class_id, "name": name})
        distinct_ids = {label["id"] for label in labels.values()}
        if len(distinct_ids) < len(labels):  # runs gave one id to different classes
            for n, label in enumerate(labels.values()):
                label["id"] = n
        self._labels = dict(sorted(labels.items(), key=lambda item: id_order(item[1]["id"])))

    def aligned(self, run: int, rows: list[Row]) -> list[Row]:
        """The class rows of a run, or of one of its slices, with a row for every class."""
        row_of = dict(zip(self._keys_of_run[run], rows, strict=True))
        columns = list(rows[0]) if rows else []
        aligned = []
        for key, label in self._labels.items():
            row = row_of.get(key, {})
            if not row.get("support"):
                row = _only_counts(row, columns, self._counts)
            aligned.append(row | label)
        return aligned


def _only_counts(row: Row, columns: list[str], counts: list[str]) -> Row:
    """The row of a class without ground truth. Its rates are None, since 0/0 would pass for 0."""
    blank: Row = dict.fromkeys(columns)
    for name in counts:
        if name in blank:
            blank[name] = row.get(name, 0)
    return blank


def _means(
    parts: Sequence[Run | Slice], overall: list[str], per_class: list[str]
) -> tuple[Row, list[Row]]:
    """The overall metrics and the class rows that summarise several runs, or a slice of each."""
    metrics = _mean_and_deviation([part.metrics for part in parts], overall)
    classes = []
    for rows in zip(*(part.classes for part in parts), strict=True):
        label = {"id": rows[0]["id"], "name": rows[0]["name"]}
        classes.append(label | _mean_and_deviation(rows, per_class))
    return metrics, classes


def _mean_and_deviation(rows: Sequence[Row], names: Sequence[str]) -> Row:
    """Each metric's mean and sample standard deviation, over the rows in which it is defined."""
    means: Row = {}
    deviations: Row = {}
    for name in names:
        values = [row[name] for row in rows if row[name] is not None]
        means[name] = fmean(values) if values else None
        deviations[name + DEVIATION] = stdev(values) if len(values) > 1 else None
    return means | deviations


def _deviation_column(metric: Column) -> Column:
    unit = "number" if metric.unit == "count" else metric.unit
    return Column(metric.name + DEVIATION, f"{metric.label} std", unit, "lower")


def _display(of_one_run: Display, overall: list[str], run_count: int) -> Display:
    """The display of the means, with only the metrics that every run has."""
    return replace(
        of_one_run,
        notes=[f"Means over {run_count} runs. {SPREAD_NOTE}"],
        summary=[view for view in of_one_run.summary if set(view.columns) <= set(overall)],
        compared=[name for name in of_one_run.compared if name in overall],
    )


def _mean_slices(runs: list[Run], overall: list[str], per_class: list[str]) -> list[Slice]:
    """Each slice's means over the runs that have it. The slices of a column stay together."""
    by_column: dict[str, dict[str, list[Slice]]] = {}
    for run in runs:
        for part in run.slices:
            by_value = by_column.setdefault(part.column, {})
            by_value.setdefault(part.value, []).append(part)
    slices = []
    for by_value in by_column.values():
        for parts in by_value.values():
            slices.append(_mean_slice(parts, overall, per_class))
    return slices


def _mean_slice(parts: list[Slice], overall: list[str], per_class: list[str]) -> Slice:
    metrics, classes = _means(parts, overall, per_class)
    return replace(
        parts[0],
        support=sum(part.support for part in parts),
        members=_one_hash([part.members_by_id or part.members for part in parts]),
        members_by_id=None,
        metrics=metrics,
        classes=classes,
    )


def _fingerprint(fingerprints: list[Fingerprint]) -> Fingerprint:
    """Seeds on one ground truth keep its fingerprint. Folds get one made of all their hashes."""
    first = fingerprints[0]
    if all(first.matching_view(other) is not None for other in fingerprints):
        return first
    views = {}
    for name in first.views:
        if all(name in fingerprint.views for fingerprint in fingerprints):
            views[name] = _one_hash([fingerprint.views[name] for fingerprint in fingerprints])
    truth = _one_hash([str(fingerprint.truth) for fingerprint in fingerprints])
    return replace(first, truth=truth, truth_v1=None, views=views)


def _one_hash(hashes: list[str]) -> str:
    """A hash of several that ignores their order. If all are equal, it is that one."""
    distinct = sorted(set(hashes))
    if len(distinct) == 1:
        return distinct[0]
    return digest([distinct])
