"""The mean and the spread of one model's folds or seeds."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean, median, stdev
from typing import Any

from msgspec.structs import replace

from evalkit.analysis.metric_ref import class_metric_names
from evalkit.analysis.result import TaskResult
from evalkit.analysis.stats import distributions
from evalkit.errors import counted, short_list
from evalkit.io.fields import Id, id_order
from evalkit.io.names import class_keys
from evalkit.report.data import DEVIATION, Column, Run, Slice, Statistics, TaskReport, extremes
from evalkit.report.fingerprint import Fingerprint
from evalkit.report.hashing import digest
from evalkit.report.statistics import Value
from evalkit.warning_codes import ReportWarning, make_warning

WIDE_RANGE, LEAST_DEVIATION = 0.2, 0.05  # of a class's metric, for it to be unstable
LEAST_RUNS, LEAST_GAP = 4, 0.01  # for a run to be an outlier
COUNTS = ("support", "tp", "fp", "fn")
SPREAD_NOTE = "Their spread is not a confidence interval: runs share most of their data"
Row = dict[str, Any]


def summarise(
    names: Sequence[str], results: Sequence[tuple[TaskReport, Sequence[Slice]]]
) -> TaskResult:
    """From each run's report and slices."""
    reports, first = [report for report, _ in results], results[0][0]
    overall = [name for name in first.metrics if all(name in r.metrics for r in reports)]
    classes, per_class = _ClassUnion(reports), class_metric_names(first)
    headline = first.declared[first.display.headline]
    outliers = _outliers([report.metrics[headline.name] for report in reports])
    runs = [
        Run(
            name,
            report.counts,
            report.metrics,
            classes.aligned(n, report.classes),
            [replace(part, classes=classes.aligned(n, part.classes)) for part in slices],
            n in outliers,
        )
        for n, (name, (report, slices)) in enumerate(zip(names, results, strict=True))
    ]
    metrics, rows = _means(runs, overall, per_class)
    slices = _mean_slices(runs, overall, per_class)
    deviations = [
        Column(
            c.name + DEVIATION, f"{c.label} std", "number" if c.unit == "count" else c.unit, "lower"
        )
        for c in first.definitions
    ]
    display = first.display
    report = TaskReport(
        task=first.task,
        settings=first.settings | {"runs": len(runs)},
        counts={key: sum(r.counts.get(key, 0) for r in reports) for key in first.counts}
        | {"classes": len(rows)},
        metrics=metrics,
        classes=rows,
        fingerprint=_fingerprint(reports),
        definitions=[*first.definitions, *deviations],
        display=replace(
            display,
            notes=[f"Means over {len(runs)} runs. {SPREAD_NOTE}"],
            summary=[view for view in display.summary if set(view.columns) <= set(overall)],
            compared=[name for name in display.compared if name in overall],
        ),
    )
    warnings = [
        *_outlier_warnings(runs, headline),
        *_unstable_class_warnings(report, runs),
        *_gap_warnings(report, runs),
    ]
    return TaskResult(
        replace(report, warnings=warnings), statistics=Statistics(slices=slices, runs=runs)
    )


class _ClassUnion:
    """The classes of all runs: by name if they have names, since a fold may lack some."""

    def __init__(self, reports: Sequence[TaskReport]) -> None:
        tables = [report.class_table for report in reports]
        are_named = all(table.are_named for table in tables)
        self.keys: list[Sequence[Id]] = [
            class_keys(t.names) if are_named else t.ids for t in tables
        ]
        heads: dict[Id, Row] = {}
        for keys, table in zip(self.keys, tables, strict=True):
            for key, class_id, name in zip(keys, table.ids, table.names, strict=True):
                heads.setdefault(key, {"id": class_id, "name": name})
        if len({head["id"] for head in heads.values()}) < len(heads):
            heads = {key: head | {"id": n} for n, (key, head) in enumerate(heads.items())}
        self.heads = dict(sorted(heads.items(), key=lambda item: id_order(item[1]["id"])))

    def aligned(self, run: int, rows: list[Row]) -> list[Row]:
        """A class without ground truth in this run has no rates there: 0/0 would pass for 0."""
        own, absent = (
            dict(zip(self.keys[run], rows, strict=True)),
            dict.fromkeys(rows[0] if rows else ()),
        )
        aligned = []
        for key, head in self.heads.items():
            row = own.get(key, {})
            counts = {name: row.get(name, 0) for name in COUNTS if name in absent}
            aligned.append((row if row.get("support") else absent | counts) | head)
        return aligned


def _spread(parts: Sequence[Row], names: Sequence[str]) -> Row:
    """Means and sample standard deviations, over the runs in which each is defined."""
    values = {name: [part[name] for part in parts if part[name] is not None] for name in names}
    means = {name: fmean(own) if own else None for name, own in values.items()}
    return means | {
        name + DEVIATION: stdev(own) if len(own) > 1 else None for name, own in values.items()
    }


def _means(
    parts: Sequence[Run | Slice], overall: list[str], per_class: list[str]
) -> tuple[Row, list[Row]]:
    by_class = zip(*(part.classes for part in parts), strict=True)
    rows = [
        {"id": own[0]["id"], "name": own[0]["name"]} | _spread(own, per_class) for own in by_class
    ]
    return _spread([part.metrics for part in parts], overall), rows


def _mean_slices(runs: list[Run], overall: list[str], per_class: list[str]) -> list[Slice]:
    by_column: dict[str, dict[str, list[Slice]]] = {}
    for part in (part for run in runs for part in run.slices):
        by_column.setdefault(part.column, {}).setdefault(part.value, []).append(part)
    slices = []
    for parts in (parts for by_value in by_column.values() for parts in by_value.values()):
        metrics, rows = _means(parts, overall, per_class)
        members = _one_hash([part.members_by_id or part.members for part in parts])
        support = sum(part.support for part in parts)
        slices.append(
            replace(
                parts[0],
                support=support,
                members=members,
                members_by_id=None,
                metrics=metrics,
                classes=rows,
            )
        )
    return slices


def _one_hash(hashes: list[str]) -> str:
    return hashes[0] if len(set(hashes)) == 1 else digest([sorted(set(hashes))])


def _fingerprint(reports: Sequence[TaskReport]) -> Fingerprint:
    """Seeds on one ground truth keep its fingerprint; folds get one of all their hashes."""
    first, own = reports[0].fingerprint, [report.fingerprint for report in reports]
    if all(first.matching_view(other) is not None for other in own):
        return first
    views = {
        name: _one_hash([f.views[name] for f in own])
        for name in first.views
        if all(name in f.views for f in own)
    }
    return replace(first, truth=_one_hash([str(f.truth) for f in own]), truth_v1=None, views=views)


def _outliers(values: list[Value]) -> list[int]:
    """By Grubbs' test: the runs that lie too far from the mean of the others."""
    known, found = [value for value in values if value is not None], []
    for n, value in enumerate(values):
        if value is not None and len(known) >= LEAST_RUNS:
            others = list(known)
            others.remove(value)
            gap, error = abs(value - fmean(others)), stdev(others) * math.sqrt(1 + 1 / len(others))
            p = 2 * len(known) * distributions.t_below(-gap / max(error, 1e-12), len(others) - 1)
            if gap >= LEAST_GAP and p <= distributions.ALPHA:
                found.append(n)
    return found


def _outlier_warnings(runs: list[Run], headline: Column) -> Iterator[ReportWarning]:
    usual = [
        value
        for run in runs
        if not run.outlying and (value := run.metrics[headline.name]) is not None
    ]
    for run in runs:
        if run.outlying:
            message = (
                f"{run.name} is unlike the other runs: {headline.label} "
                f"{run.metrics[headline.name]:.3f}, against {min(usual):.3f} to {max(usual):.3f}. "
                "It is in the mean. Check its training and its data."
            )
            yield make_warning("outlying_run", message)


def _unstable_class_warnings(report: TaskReport, runs: list[Run]) -> Iterator[ReportWarning]:
    assert report.display.weakest_by
    metric = report.declared[report.display.weakest_by]
    deviations = {
        n: std
        for n, row in enumerate(report.classes)
        if (std := row[metric.name + DEVIATION]) is not None
    }
    notable, unstable = max(2 * median(deviations.values() or [0]), LEAST_DEVIATION), []
    for n in sorted(deviations, key=lambda n: -deviations[n]):
        low, high = extremes(runs, metric.name, n)
        if high - low >= WIDE_RANGE or deviations[n] >= notable:
            unstable.append(f"{report.classes[n]['name']} ({low:.3f} to {high:.3f})")
    if unstable:
        message = (
            f"The {metric.label} of {counted(len(unstable), 'class')} varies widely between runs: "
            f"{short_list(unstable, 3)}. Gate on the worst run, as '{metric.name}[*].min >= 0.8'."
        )
        yield make_warning("unstable_classes", message)


def _gap_warnings(report: TaskReport, runs: list[Run]) -> Iterator[ReportWarning]:
    gaps = {
        name: lacking
        for name in report.display.compared
        if 0 < len(lacking := [run.name for run in runs if run.metrics[name] is None]) < len(runs)
    }
    if gaps:
        where = short_list(
            [f"{name} in {short_list(lacking, 2)}" for name, lacking in gaps.items()]
        )
        yield make_warning(
            "undefined_in_runs", f"These are undefined, and left out of their means: {where}."
        )
