"""What the page's script gets: the charts, and what the view of one class needs.

A class is referred to by its row in the report. Texts are formatted here, as in the tables.
"""

from collections import defaultdict
from itertools import groupby
from typing import Any

import msgspec

from evalkit.render.charts.classes import class_metrics, weakest_classes
from evalkit.render.charts.kinds import Chart
from evalkit.render.page.sections import Section
from evalkit.render.page.tables import TableLinker
from evalkit.render.tables import confusion as matrices
from evalkit.render.tables.metrics import cell, printable
from evalkit.render.tables.slices import interval_of
from evalkit.report.data import Column, ReportData

# keeps the page small when there are many classes and many slices
SLICES_FOR_ALL_CLASSES, LEAST_SLICES = 10_000, 5


def script_data(report: ReportData, sections: list[Section]) -> dict[str, Any]:
    linker, metrics = TableLinker(report), class_metrics(report) if report.classes else []
    weakest = [row for metric in metrics[:1] for row in weakest_classes(report, metric)]
    return {
        "charts": {c.name: _chart(c, linker) for section in sections for c in section.charts},
        "classes": [
            {
                "name": printable(row["name"]),
                "id": printable(str(row["id"])),
                "support": row["support"],
            }
            for row in report.classes
        ],
        "weakest": linker.by_id[weakest[0]["id"]] if weakest else 0,
        "images": report.counts.get("images"),
        "confusion": _confusion(report, linker),
        "sweep": _sweep(report, linker),
        "slices": _slices(report, metrics[0]) if report.slices and metrics else None,
        "examples": _examples(report, linker),
    }


def _chart(chart: Chart, linker: TableLinker) -> dict[str, Any]:
    plain = msgspec.to_builtins(chart)
    lines = [*plain.get("lines", ()), *plain.get("others", ())]
    for item in (*plain.get("rows", ()), *lines):
        if (class_id := item.pop("class_id", None)) is not None:
            item["row"] = linker.by_id[class_id]
    for row in plain.get("rows", ()):
        row |= {key: _short(row[key]) for key in ("value", "interval", "points") if key in row}
    return plain


def _short(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_short, value))
    return None if value is None else float(f"{value:.5g}")


def _confusion(report: ReportData, linker: TableLinker) -> dict[str, Any] | None:
    if not (confusion := report.confusion):
        return None
    rows = linker.confusion_rows(confusion)
    return {
        "title": printable(confusion.title),
        "rows": rows,
        "others": {n: matrices.name(confusion, n) for n, row in enumerate(rows) if row is None},
        "background": len(rows) - 1 if confusion.background else None,
        "cells": [number for entry in confusion.cells for number in entry],
    }


def _sweep(report: ReportData, linker: TableLinker) -> dict[str, Any] | None:
    if not (sweep := report.sweep):
        return None
    classes = [
        {
            "row": linker.by_id.get(own.class_id),
            "option": printable(own.option),
            "support": own.support,
            "good": own.good_images,
            "tp": _run_lengths(own.tp),
            "fp": _run_lengths(own.fp),
        }
        for own in sweep.classes
    ]
    return {"thresholds": sweep.thresholds, "applied": sweep.applied, "classes": classes}


def _run_lengths(counts: list[int]) -> list[int]:
    """Run-length encoded counts: -n stands for n repeats of the count before it."""
    packed: list[int] = []
    for count, run in groupby(counts):
        repeats = len(list(run)) - 1
        packed += [count, -repeats] if repeats else [count]
    return packed


def _slices(report: ReportData, metric: Column) -> dict[str, Any]:
    """For each class, its weakest slices: position, value, text, support and any interval."""
    most = max(SLICES_FOR_ALL_CLASSES // len(report.classes), LEAST_SLICES)
    sign, classes = -1 if metric.better == "lower" else 1, []
    for n, row in enumerate(report.classes):
        own = [(at, part) for at, part in enumerate(report.slices) if part.classes[n]["support"]]
        own.sort(key=lambda entry: sign * (entry[1].classes[n].get(metric.name) or 0))
        entries = []
        for at, part in own[:most]:
            value, interval = part.classes[n].get(metric.name), interval_of(part, metric, row["id"])
            bounds = [_short(interval.bounds)] if interval else []
            entries.append(
                [at, _short(value), cell(value, metric), part.classes[n]["support"], *bounds]
            )
        classes.append({"count": len(own), "weakest": entries})
    names = [printable(part.name) for part in report.slices]
    return {
        "measure": printable(metric.label),
        "is_share": metric.unit == "fraction",
        "names": names,
        "classes": classes,
    }


def _examples(report: ReportData, linker: TableLinker) -> dict[str, Any] | None:
    if not (table := next((t for t in report.tables if t.role == "by_class"), None)):
        return None
    rows = defaultdict(list)
    for row in table.rows:
        if row.get("class_id") in linker.by_id:
            rows[linker.by_id[row["class_id"]]].append(
                [cell(row[c.name], c) for c in table.columns]
            )
    header = [printable(column.label) for column in table.columns]
    return {"header": header, "numeric": [c.unit != "text" for c in table.columns], "rows": rows}
