"""Charts of the precision-recall and ROC curves."""

import math
from collections.abc import Iterator
from typing import Any

from evalkit.render.charts.classes import class_metrics, weakest_classes
from evalkit.render.charts.kinds import ChartAxis, Line, LineChart
from evalkit.render.tables.metrics import printable
from evalkit.report.data import Curve, ReportData

MOST_NAMED = 6  # lines that get a colour and an entry in the legend
PR_AXES = (ChartAxis("Recall"), ChartAxis("Precision"))
ROC_AXES = (ChartAxis("False positive rate"), ChartAxis("True positive rate"))


def curve_charts(report: ReportData) -> Iterator[LineChart]:
    """A chart for each kind of curve that the report has."""
    pr_curves = _weakest_first(report, "pr")
    if pr_curves:
        title = _title("Precision and recall", pr_curves)
        named, grey = _lines(report, pr_curves)
        yield LineChart("pr", title, *PR_AXES, named, grey, steps="pre")

    roc_curves = _weakest_first(report, "roc")
    if roc_curves:
        title = _title("ROC", roc_curves)
        named, grey = _lines(report, roc_curves)
        yield LineChart("roc", title, *ROC_AXES, named, grey, diagonal="chance")

    means = [curve for curve in report.curves if _is_mean_at_iou(curve)]
    if len(means) > 1:
        stride = math.ceil(len(means) / MOST_NAMED)
        lines = [Line(f"IoU {curve.iou:.3g}", curve.x, curve.y) for curve in means[::stride]]
        title = "Mean precision and recall, by threshold"
        yield LineChart("pr_by_iou", title, *PR_AXES, lines, steps="pre")


def _is_mean_at_iou(curve: Curve) -> bool:
    return curve.class_id is None and bool(curve.iou)


def _weakest_first(report: ReportData, kind: str) -> list[Curve]:
    """The curves of one kind: any that is of all classes together, then the weakest class's."""
    class_ids = {None, *(row["id"] for row in report.classes)}
    curves = [
        curve
        for curve in report.curves
        if curve.kind == kind and curve.class_id in class_ids and not _is_mean_at_iou(curve)
    ]
    metrics = class_metrics(report)
    if metrics:
        ranks = {row["id"]: rank for rank, row in enumerate(weakest_classes(report, metrics[0]))}
        curves.sort(key=lambda curve: ranks.get(curve.class_id, -1))
    return curves


def _title(subject: str, curves: list[Curve]) -> str:
    title = subject
    if curves[0].iou is not None:
        title += f" at IoU {curves[0].iou:g}"
    if len(curves) > MOST_NAMED:
        title += f": the {MOST_NAMED} weakest of {len(curves):,} classes, and the others in grey"
    return title


def _lines(report: ReportData, curves: list[Curve]) -> tuple[list[Line], list[Line]]:
    """The lines that the legend names, and those that are drawn in grey."""
    rows = {row["id"]: row for row in report.classes}
    examples = report.counts.get("examples")
    lines = []
    for curve in curves:
        if curve.class_id is None:
            lines.append(Line("All", curve.x, curve.y))
        else:
            lines.append(_class_line(curve, rows[curve.class_id], examples))
    return lines[:MOST_NAMED], lines[MOST_NAMED:]


def _class_line(curve: Curve, row: dict[str, Any], examples: int | None) -> Line:
    name = printable(row["name"])
    if curve.kind == "roc" or not curve.x:
        return Line(name, curve.x, curve.y, class_id=row["id"])
    # The first precision holds from recall 0. Guessing reaches the class's share of the examples.
    recall = [0, *curve.x]
    precision = [curve.y[0], *curve.y]
    chance = row["support"] / examples if examples else None
    return Line(name, recall, precision, chance, row["id"])
