"""Which figures a report has, and their images. A table is drawn if `TABLES` knows its name."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from evalkit.report.data import Confusion, Curve, ReportData, Table
from evalkit.report.render.figures import charts
from evalkit.report.render.figures.charts import Change, Line
from evalkit.report.render.figures.choice import choice_plots
from evalkit.report.render.figures.plot import Plot
from evalkit.report.render.options import RenderOptions
from evalkit.report.render.tables import confusion as matrices
from evalkit.report.render.tables import slices
from evalkit.report.render.tables.metrics import printable

MOST_BARS, MOST_GREY = 25, 100


def plot_files(
    report: ReportData, style: RenderOptions, folder: str, format: str
) -> Iterator[tuple[str, bytes]]:
    for plot in plots(report, style):
        yield os.path.join(folder, f"{plot.name}.{format}"), plot.image(format)


def plots(report: ReportData, style: RenderOptions) -> Iterator[Plot]:
    yield from choice_plots(report)
    if report.confusion and report.confusion.cells:
        yield _confusion(report.confusion, style)
    yield from _curves(report)
    if report.display.weakest_by and any(row["support"] for row in report.classes):
        yield _classes(report, report.display.weakest_by)
    for table in report.tables:
        if table.name in TABLES and table.rows:
            yield Plot(table.name, table.title, partial(TABLES[table.name], table))
    yield from _slices(report)
    yield from _comparison(report)


def _confusion(confusion: Confusion, style: RenderOptions) -> Plot:
    used, title = matrices.occurring(confusion), confusion.title
    axis = int(style.confusion == "columns")
    totals = matrices.totals(confusion, axis)
    if len(used) > charts.MOST_TICKS:
        title += f": the {charts.MOST_TICKS} most confused of {len(used):,} classes"
        used = sorted(matrices.most_confused(confusion, charts.MOST_TICKS))
    position = {n: place for place, n in enumerate(used)}
    shares, texts = np.zeros((len(used), len(used))), [[""] * len(used) for _ in used]
    for entry in confusion.cells:
        if entry[0] in position and entry[1] in position:
            row, column = position[entry[0]], position[entry[1]]
            shares[row, column] = entry[2] / totals[entry[axis]]
            texts[row][column] = matrices.cell_text(entry[2], shares[row, column], style)
    labels = [matrices.name(confusion, n) for n in used]
    title += f" (shaded by share of the {'column' if axis else 'row'})"
    return Plot("confusion", title, lambda axes: charts.heat_map(axes, labels, shares, texts))


def _curves(report: ReportData) -> Iterator[Plot]:
    rows, by = {row["id"]: row for row in report.classes}, report.display.weakest_by
    examples = report.counts.get("examples")

    def line(curve: Curve) -> Line:
        row = rows[curve.class_id]
        if curve.kind == "roc" or not curve.x:
            return Line(row["name"], curve.x, curve.y)
        chance = row["support"] / examples if examples else None
        return Line(row["name"], [0, *curve.x], [curve.y[0], *curve.y], chance)

    for kind, title, x, y in (
        ("pr", "Precision and recall", "Recall", "Precision"),
        ("roc", "ROC", "False positive rate", "True positive rate"),
    ):
        own = [c for c in report.curves if c.kind == kind and c.class_id in rows]
        if not own:
            continue
        title += "" if own[0].iou is None else f" at IoU {own[0].iou:g}"
        named = len(charts.COLOURS)
        if len(own) > named:
            own.sort(key=lambda curve: rows[curve.class_id].get(by or "") or 0)
            title += f": the {named} weakest of {len(own):,} classes, and others in grey"
        others = own[named :: max((len(own) - named) // MOST_GREY, 1)]
        lines = list(map(line, own[:named])), list(map(line, others))
        yield Plot(kind, title, partial(_draw_curves, lines, x, y, kind == "pr"))
    if len(means := [c for c in report.curves if c.class_id is None and c.iou]) > 1:
        means = means[:: -(-len(means) // len(charts.COLOURS))]
        lines = [Line(f"IoU {c.iou:.3g}", c.x, c.y) for c in means], []
        draw = partial(_draw_curves, lines, "Recall", "Precision", True)
        yield Plot("pr_by_iou", "Mean precision and recall, by threshold", draw)


def _draw_curves(
    lines: tuple[list[Line], list[Line]], x: str, y: str, steps: bool, axes: Axes
) -> None:
    charts.curves(axes, *lines, x, y, steps)


def _bars(labels: list[str], values: list[Any], measure: str, axes: Axes) -> None:
    charts.bars(axes, labels, values, measure)


def _classes(report: ReportData, by: str) -> Plot:
    label = report.declared[by].label
    rows = sorted((row for row in report.classes if row["support"]), key=lambda row: row[by] or 0)
    title = f"{label} by class"
    if len(rows) > MOST_BARS:
        title += f": the {MOST_BARS} weakest of {len(rows):,}"
    names, values = ([row[key] for row in rows[:MOST_BARS]] for key in ("name", by))
    return Plot("by_class", title, partial(_bars, names, values, label))


def _slices(report: ReportData) -> Iterator[Plot]:
    taken: Counter[str] = Counter()
    for column, parts in slices.by_column(report):
        metric = slices.shown_metrics(report)[0]
        shown = slices.weakest(parts, metric, MOST_BARS) if len(parts) > MOST_BARS else parts
        name = "slices_" + re.sub(r"[^a-z0-9]+", "_", column.lower())[:40]
        taken[name] += 1
        yield Plot(
            f"{name}-{taken[name]}" if taken[name] > 1 else name,
            f"{metric.label} by {column}" + (": the weakest" if len(shown) < len(parts) else ""),
            partial(
                _bars,
                [f"{part.value[:14]} ({part.support:,})" for part in shown],
                [part.metrics[metric.name] for part in shown],
                metric.label,
            ),
        )


def _comparison(report: ReportData) -> Iterator[Plot]:
    declared = report.declared
    names = {row["id"]: row["name"] for row in report.classes}
    every = report.comparison.differences if report.comparison else []
    relative = not report.classes  # figures of speed have no common unit

    def entries(metrics: list[str], by_class: bool) -> list[Change]:
        return [
            Change(
                names[d.class_id] if by_class else declared[d.metric].label,
                100 * d.difference / d.baseline if relative and d.baseline else d.difference,
                (d.test.lower, d.test.upper) if d.test else None,
                d.verdict,
            )
            for d in every
            if d.metric in metrics
            and (d.class_id is not None) == by_class
            and d.difference is not None
        ]

    measure = "Change in percent" if relative else "New less baseline"
    if any(d.test for d in every):
        measure += ", with its 95% interval"
    if overall := entries(report.display.compared, by_class=False):
        yield Plot(
            "comparison",
            "Against the baseline",
            lambda axes: charts.changes(axes, overall, measure),
        )
    if own := entries(first := report.display.compared_by_class[:1], by_class=True):
        worst = sorted(own, key=lambda change: change.value)[:MOST_BARS]
        title = f"{declared[first[0]].label} against the baseline, the worst changes first"
        yield Plot("comparison_by_class", title, lambda axes: charts.changes(axes, worst, measure))


def _column(table: Table, name: str) -> list[Any]:
    return [row[name] for row in table.rows]


def _table_bars(label: str, value: str, table: Table, axes: Axes, form: str = ".3f") -> None:
    named = {column.name: printable(column.label) for column in table.columns}
    charts.bars(
        axes, list(map(str, _column(table, label))), _column(table, value), named[value], form
    )
    axes.set_ylabel(named[label])


def _layers(table: Table, axes: Axes) -> None:
    """Each module without those listed inside it, so that the bars add up to the whole."""
    whole, *inner = table.rows
    own = {row["module"]: row["time_share"] for row in table.rows}
    for row in inner:
        parent = row["module"].rpartition(".")[0]
        own[parent if parent in own else whole["module"]] -= row["time_share"]
    names = sorted(own, key=lambda name: -own[name])[:MOST_BARS]
    labels = ["(outside modules)" if inner and name == whole["module"] else name for name in names]
    charts.bars(axes, labels, [max(own[name], 0) for name in names], "Own share of the time")


def _reliability(table: Table, axes: Axes) -> None:
    score, right, count = (np.array(_column(table, n)) for n in ("confidence", "accuracy", "count"))
    handles = [
        axes.bar(score, count / count.sum(), 0.04, color=charts.GREY, alpha=0.35),
        *axes.plot([0, 1], [0, 1], color=charts.GREY, linestyle=":"),
        *axes.plot(score, right, "o-", color=charts.BLUE),
    ]
    charts.legend(axes, handles[::-1], ["share right", "calibrated", "share of entries"])
    axes.set(xlabel="Mean score of the bin", xlim=(0, 1.03), ylim=(0, 1.03))


def _latency(table: Table, axes: Axes) -> None:
    edges = [table.rows[0]["from_ms"], *_column(table, "to_ms")]
    axes.stairs(_column(table, "calls"), edges, fill=True, color=charts.BLUE)
    axes.set(xlabel="Milliseconds (log scale)", ylabel="Calls", xscale="log")
    axes.minorticks_off()
    axes.set_xticks(np.geomspace(edges[0], edges[-1], 6))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.4g}"))
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))


TABLES: dict[str, Callable[[Table, Axes], None]] = {
    "by_size": partial(_table_bars, "size", "map"),
    "errors": partial(_table_bars, "error", "ap_lost"),
    "by_batch_size": partial(_table_bars, "batch_size", "fps", form=",.1f"),
    "layers": _layers,
    "reliability": _reliability,
    "latency": _latency,
}
