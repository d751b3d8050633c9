"""Charts of the slices, and of the changes from a baseline."""

import re
from collections import Counter
from collections.abc import Iterator

from evalkit.render.charts.kinds import ChartRow, RowChart, Tone
from evalkit.render.tables import slices
from evalkit.render.tables.metrics import cell, printable
from evalkit.render.tables.statistics import compared_by_class, signed, worst_first
from evalkit.render.tables.verdicts import failed_metrics, gated_metrics
from evalkit.report.data import Column, ReportData, Slice
from evalkit.report.statistics import Difference

TONES: dict[str | None, Tone] = {"worse": "bad", "better": "good"}
MOST_METRICS = 2


def slice_charts(report: ReportData) -> Iterator[RowChart]:
    taken: Counter[str] = Counter()
    for column, parts in slices.by_column(report):
        metric = slices.shown_metrics(report)[0]
        rows = [_slice_row(part, metric) for part in slices.weakest(parts, metric, len(parts))]
        name = "slices_" + re.sub(r"[^a-z0-9]+", "_", column.lower())[:40]
        taken[name] += 1
        yield RowChart(
            f"{name}-{taken[name]}" if taken[name] > 1 else name,
            printable(f"{metric.label} by {column}, the weakest first"),
            printable(metric.label),
            rows,
            is_share=metric.unit == "fraction",
        )


def _slice_row(part: Slice, metric: Column) -> ChartRow:
    value, own = part.metrics[metric.name], slices.interval_of(part, metric)
    label = printable(f"{part.value} ({part.support:,})")
    return ChartRow(label, value, cell(value, metric), own.bounds if own else None)


def comparison_charts(report: ReportData) -> Iterator[RowChart]:
    if not report.comparison:
        return
    declared, names = report.declared, {row["id"]: row["name"] for row in report.classes}
    every = [d for d in report.comparison.differences if d.difference is not None]
    failed = failed_metrics(report)
    relative = not report.classes  # figures of speed have no common unit

    def row(d: Difference) -> ChartRow:
        metric, value = declared[d.metric], d.difference or 0
        text = signed(value, metric)
        if relative and d.baseline:
            text = f"{(value := 100 * value / d.baseline):+.1f}%"
        fails = (d.metric, d.class_id) in failed
        return ChartRow(
            printable(metric.label if d.class_id is None else names[d.class_id]),
            value,
            text,
            (d.test.lower, d.test.upper) if d.test else None,
            remark="fails a gate" if fails else d.verdict or "" if d.verdict in TONES else "",
            tone="bad" if fails else TONES.get(d.verdict, ""),
            class_id=d.class_id,
        )

    measure = "Change in percent" if relative else "New minus baseline"
    overall = {d.metric: d for d in every if d.class_id is None}
    shown = dict.fromkeys([*gated_metrics(report, by_class=False), *report.display.compared])
    if rows := [row(overall[name]) for name in shown if name in overall]:
        yield RowChart("comparison", "Against the baseline", measure, rows, "change")
    for number, name in enumerate(compared_by_class(report)[:MOST_METRICS]):
        own = [d for d in every if d.metric == name and d.class_id is not None]
        if rows := list(map(row, worst_first(own, declared[name]))):
            yield RowChart(
                f"comparison_by_class_{name}" if number else "comparison_by_class",
                printable(f"{declared[name].label} against the baseline, the worst changes first"),
                measure,
                rows,
                "change",
            )
