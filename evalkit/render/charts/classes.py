"""A metric class by class, and the classes' curves."""

from collections.abc import Iterator
from typing import Any

from evalkit.render.charts.kinds import ChartAxis, ChartRow, Line, LineChart, RowChart
from evalkit.render.tables.metrics import cell, printable
from evalkit.render.tables.verdicts import failed_metrics, gated_metrics
from evalkit.report.data import Column, Curve, ReportData

MOST_NAMED, MOST_GATED = 6, 3
AXES = {
    "pr": (ChartAxis("Recall"), ChartAxis("Precision")),
    "roc": (ChartAxis("False positive rate"), ChartAxis("True positive rate")),
}


def class_metrics(report: ReportData) -> list[Column]:
    """The per-class metrics to chart: those in gates, failed ones first, then the main one."""
    gated = [name for name in gated_metrics(report, by_class=True) if report.declared[name].better]
    names = [*gated[:MOST_GATED], *filter(None, [report.display.weakest_by])]
    return [report.declared[name] for name in dict.fromkeys(names)]


def weakest_classes(report: ReportData, metric: Column) -> list[dict[str, Any]]:
    """The classes that have ground truth, the weakest first."""
    sign = -1 if metric.better == "lower" else 1
    present = (row for row in report.classes if row["support"])
    return sorted(present, key=lambda row: (sign * (row[metric.name] or 0), -row["support"]))


def class_charts(report: ReportData) -> Iterator[RowChart]:
    bounds = {(i.metric, i.class_id): i.bounds for i in report.intervals}
    failed = failed_metrics(report)
    for number, metric in enumerate(class_metrics(report)):
        rows = [
            ChartRow(
                printable(row["name"]),
                row[metric.name],
                cell(row[metric.name], metric),
                bounds.get(key := (metric.name, row["id"])),
                remark="fails a gate" if key in failed else "",
                tone="bad" if key in failed else "",
                class_id=row["id"],
            )
            for row in weakest_classes(report, metric)
        ]
        name, label = f"by_class_{metric.name}" if number else "by_class", printable(metric.label)
        if rows:
            title = f"{label} by class, the weakest first"
            yield RowChart(name, title, label, rows, is_share=metric.unit == "fraction")


def curve_charts(report: ReportData) -> Iterator[LineChart]:
    rows, examples = {row["id"]: row for row in report.classes}, report.counts.get("examples")
    weakest = [r["id"] for m in class_metrics(report)[:1] for r in weakest_classes(report, m)]
    place = {class_id: n for n, class_id in enumerate(weakest)}

    def line(curve: Curve) -> Line:
        if curve.class_id is None:
            return Line("All", curve.x, curve.y)
        row = rows[curve.class_id]
        if curve.kind == "roc" or not curve.x:
            return Line(printable(row["name"]), curve.x, curve.y, None, row["id"])
        chance = row["support"] / examples if examples else None
        x, y = [0, *curve.x], [curve.y[0], *curve.y]
        return Line(printable(row["name"]), x, y, chance, row["id"])

    for kind, title in (("pr", "Precision and recall"), ("roc", "ROC")):
        own = [c for c in report.curves if c.kind == kind]
        own = [c for c in own if c.class_id in rows or (c.class_id is None and not c.iou)]
        if not own:
            continue
        own.sort(key=lambda curve: place.get(curve.class_id, -1))
        title += "" if own[0].iou is None else f" at IoU {own[0].iou:g}"
        if len(own) > MOST_NAMED:
            title += f": the {MOST_NAMED} weakest of {len(own):,} classes, and the others in grey"
        lines = list(map(line, own))
        yield LineChart(
            kind,
            title,
            *AXES[kind],
            lines[:MOST_NAMED],
            lines[MOST_NAMED:],
            steps="pre" if kind == "pr" else "",
            diagonal="" if kind == "pr" else "chance",
        )
    if len(means := [c for c in report.curves if c.class_id is None and c.iou]) > 1:
        lines = [Line(f"IoU {c.iou:.3g}", c.x, c.y) for c in means[:: -(-len(means) // MOST_NAMED)]]
        title = "Mean precision and recall, by threshold"
        yield LineChart("pr_by_iou", title, *AXES["pr"], lines, steps="pre")
