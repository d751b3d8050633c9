"""What the page's script gets: the charts, and what the view of one class needs.

A class is referred to by its row in the report. Texts are formatted here, as in the tables.
"""

from collections import defaultdict
from itertools import groupby
from typing import Any

import msgspec

from evalkit.render.charts.classes import class_metrics, weakest_classes
from evalkit.render.charts.gates import failing_slices
from evalkit.render.charts.kinds import Chart
from evalkit.render.page.sections import Section
from evalkit.render.page.tables import class_row_of_labels
from evalkit.render.tables import confusion as matrices
from evalkit.render.tables.metrics import cell, printable
from evalkit.render.tables.slices import interval_of
from evalkit.report.data import Column, ReportData, Slice
from evalkit.report.statistics import ClassId

# These keep the page small when there are many classes and many slices.
SLICES_FOR_ALL_CLASSES = 10_000
LEAST_SLICES_FOR_A_CLASS = 5

RowById = dict[ClassId, int]  # the row of each class in the report


def script_data(report: ReportData, sections: list[Section]) -> dict[str, Any]:
    """Plain data, which the page holds as JSON and `assets/data.js` reads."""
    row_by_id = {row["id"]: n for n, row in enumerate(report.classes)}
    metrics = class_metrics(report) if report.classes else []
    weakest_row = 0
    slices = None
    if metrics:
        weakest = weakest_classes(report, metrics[0])
        if weakest:
            weakest_row = row_by_id[weakest[0]["id"]]
        if report.slices:
            slices = _slices(report, metrics[0])

    charts = [chart for section in sections for chart in section.charts]
    return {
        "charts": {chart.name: _chart(chart, row_by_id) for chart in charts},
        "classes": [_class(row) for row in report.classes],
        "weakest": weakest_row,
        "images": report.counts.get("images"),
        "confusion": _confusion(report),
        "sweep": _sweep(report, row_by_id),
        "slices": slices,
        "examples": _examples(report, row_by_id),
        "isScored": bool(report.fingerprint.truth),  # a check of a data set has no mistakes
    }


def _class(row: dict[str, Any]) -> dict[str, Any]:
    return {
        "name": printable(row["name"]),
        "id": printable(str(row["id"])),
        "support": row["support"],
    }


def _chart(chart: Chart, row_by_id: RowById) -> dict[str, Any]:
    plain = msgspec.to_builtins(chart)
    rows = plain.get("rows", ())
    for item in (*rows, *plain.get("lines", ()), *plain.get("others", ())):
        class_id = item.pop("class_id", None)
        if class_id is not None:
            item["row"] = row_by_id[class_id]
    for row in rows:
        for key in ("value", "interval", "points"):
            if key in row:
                row[key] = _five_digits(row[key])
    return plain


def _five_digits(value: Any) -> Any:
    """A number, or each of several, rounded to five significant digits."""
    if value is None:
        return None
    if isinstance(value, list | tuple):
        return [_five_digits(number) for number in value]
    return float(f"{value:.5g}")


def _confusion(report: ReportData) -> dict[str, Any] | None:
    confusion = report.confusion
    if not confusion:
        return None
    class_rows = class_row_of_labels(report, confusion)
    labels_without_class = [label for label, row in enumerate(class_rows) if row is None]
    return {
        "title": printable(confusion.title),
        "rows": class_rows,
        "others": {label: matrices.label_name(confusion, label) for label in labels_without_class},
        "background": matrices.background_of(confusion),
        "cells": [number for entry in confusion.cells for number in entry],
    }


def _sweep(report: ReportData, row_by_id: RowById) -> dict[str, Any] | None:
    sweep = report.sweep
    if not sweep:
        return None
    classes = [
        {
            "row": row_by_id.get(counts.class_id),
            "option": printable(counts.option),
            "support": counts.support,
            "good": counts.good_images,
            "tp": _run_lengths(counts.tp),
            "fp": _run_lengths(counts.fp),
            "applied": msgspec.to_builtins(counts.applied),
        }
        for counts in sweep.classes
    ]
    return {"thresholds": sweep.thresholds, "applied": sweep.applied, "classes": classes}


def _run_lengths(counts: list[int]) -> list[int]:
    """Run-length encoded counts: -n stands for n repeats of the count before it."""
    encoded = []
    for count, run in groupby(counts):
        encoded.append(count)
        repeats = len(list(run)) - 1
        if repeats:
            encoded.append(-repeats)
    return encoded


def _slices(report: ReportData, metric: Column) -> dict[str, Any]:
    most = max(SLICES_FOR_ALL_CLASSES // len(report.classes), LEAST_SLICES_FOR_A_CLASS)
    classes = [
        _slices_of_class(report.slices, class_row, metric, most)
        for class_row in range(len(report.classes))
    ]
    failing = failing_slices(report)
    for row, of_class in zip(report.classes, classes, strict=True):
        positions = (position for position, *_ in of_class["weakest"])
        of_class["failing"] = [
            n for n in positions if (report.slices[n].name, row["id"]) in failing
        ]
    return {
        "measure": printable(metric.label),
        "is_share": metric.unit == "fraction",
        "names": [printable(part.name) for part in report.slices],
        "classes": classes,
    }


def _slices_of_class(
    slices: list[Slice], class_row: int, metric: Column, most: int
) -> dict[str, Any]:
    """How many slices hold the class, and the weakest of them.

    Each is a list of its position, value, text and support, and its interval if it has one.
    """
    rows = [part.classes[class_row] for part in slices]
    positions = [position for position, row in enumerate(rows) if row["support"]]
    sign = metric.sign
    positions.sort(key=lambda position: sign * (rows[position].get(metric.name) or 0))

    weakest = []
    for position in positions[:most]:
        row = rows[position]
        value = row.get(metric.name)
        entry = [position, _five_digits(value), cell(value, metric), row["support"]]
        interval = interval_of(slices[position], metric, row["id"])
        if interval:
            entry.append(_five_digits(interval.bounds))
        weakest.append(entry)
    return {"count": len(positions), "weakest": weakest}


def _examples(report: ReportData, row_by_id: RowById) -> dict[str, Any] | None:
    """The worst examples of each class, as the cells of a table."""
    table = next((table for table in report.tables if table.role == "by_class"), None)
    if not table:
        return None
    rows_by_class = defaultdict(list)
    for row in table.rows:
        class_row = row_by_id.get(row.get("class_id"))
        if class_row is not None:
            cells = [cell(row[column.name], column) for column in table.columns]
            rows_by_class[class_row].append(cells)
    return {
        "header": [printable(column.label) for column in table.columns],
        "numeric": [column.unit != "text" for column in table.columns],
        "rows": rows_by_class,
    }
