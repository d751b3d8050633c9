"""The slices as grids: one for each column that groups the samples."""

from itertools import groupby

from evalkit.render.options import RenderOptions
from evalkit.render.tables.metrics import (
    MOST_CLASSES,
    WEAKEST_SHOWN,
    TextTable,
    cell,
    printable,
)
from evalkit.render.tables.statistics import signed, span
from evalkit.report.data import SLICE_METRICS, Column, ReportData, Slice
from evalkit.report.statistics import ClassId, Interval


def shown_metrics(report: ReportData) -> list[Column]:
    declared = report.declared
    return [declared[name] for name in report.display.compared[:SLICE_METRICS]]


def by_column(report: ReportData) -> list[tuple[str, list[Slice]]]:
    return [(name, list(parts)) for name, parts in groupby(report.slices, lambda part: part.column)]


def weakest(parts: list[Slice], metric: Column, count: int) -> list[Slice]:
    def merit(part: Slice) -> float:
        value = part.metrics.get(metric.name)
        return float("inf") if value is None else -value if metric.better == "lower" else value

    return sorted(parts, key=merit)[:count]


def slice_tables(report: ReportData, style: RenderOptions) -> list[TextTable]:
    return [_slice_table(report, column, parts, style) for column, parts in by_column(report)]


def _slice_table(
    report: ReportData, column: str, parts: list[Slice], style: RenderOptions
) -> TextTable:
    metrics, caption = shown_metrics(report), ""
    if len(parts) > MOST_CLASSES and not style.full:
        caption = f"The {WEAKEST_SHOWN} weakest of {len(parts):,}; --full shows all."
        parts = weakest(parts, metrics[0], WEAKEST_SHOWN)
    assert report.display.weakest_by
    by = report.declared[report.display.weakest_by]
    compared = any(part.comparison for part in parts)
    spans = {part.name: _interval(part, metrics[0]) for part in parts}
    bounded = any(spans.values())
    metrics = metrics[:3] if bounded else metrics
    rows = [
        [
            printable(part.value),
            _weakest_class(part, by),
            f"{part.support:,}",
            *(cell(part.metrics.get(metric.name), metric) for metric in metrics),
            *([spans[part.name]] if bounded else []),
            *([_change(part, metrics[0])] if compared else []),
        ]
        for part in parts
    ]
    header = [
        printable(column),
        f"Weakest class ({by.label})",
        report.sample_noun.capitalize(),
        *(metric.label for metric in metrics),
        *([f"{metrics[0].label} 95% interval"] if bounded else []),
        *([f"{metrics[0].label} change"] if compared else []),
    ]
    return TextTable(f"By {printable(column)}", header, rows, 2, caption=caption)


def _weakest_class(part: Slice, by: Column) -> str:
    present = [row for row in part.classes if row["support"]]
    row = min(present, key=lambda row: row[by.name] or 0, default=None)
    return f"{printable(row['name'])} ({cell(row[by.name], by)})" if row else ""


def interval_of(part: Slice, metric: Column, class_id: ClassId = None) -> Interval | None:
    return next(
        (i for i in part.intervals if (i.metric, i.class_id) == (metric.name, class_id)), None
    )


def _interval(part: Slice, metric: Column) -> str:
    return span(own.lower, own.upper, metric) if (own := interval_of(part, metric)) else ""


def _change(part: Slice, metric: Column) -> str:
    differences = part.comparison.differences if part.comparison else []
    own = (d.difference for d in differences if (d.metric, d.class_id) == (metric.name, None))
    return signed(next(own, None), metric)
