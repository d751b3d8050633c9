"""The tables of several runs, such as folds or seeds: how much their metrics vary."""

from evalkit.render.options import RenderOptions
from evalkit.render.tables.metrics import cell, printable, span
from evalkit.render.tables.text_table import TextTable, shortened_caption
from evalkit.report.data import DEVIATION, Column, ReportData, defined, extremes

RUNS_SHOWN = 10
METRICS_SHOWN = 4  # for each run
CLASSES_SHOWN = 6
SPREAD_HEADER = ["Mean", "Std", "Range"]


def run_tables(report: ReportData, style: RenderOptions) -> list[TextTable]:
    """The spread of the overall metrics, each run's values, and the spread in each class."""
    return [_metric_spread(report, style), _each_run(report, style), _class_spread(report, style)]


def range_over_runs(report: ReportData, metric: Column, class_row: int | None = None) -> str:
    """The lowest and the highest value as text. With `class_row`, those of that class."""
    lowest, highest = extremes(report.runs, metric.name, class_row)
    return span(defined(lowest), defined(highest), metric)


def spread_metric(report: ReportData) -> Column:
    """The per-class metric whose spread over the runs is shown."""
    return report.declared[report.display.weakest_by or "support"]


def least_stable(report: ReportData, metric: Column) -> list[int]:
    """The rows of the classes that have ground truth, the largest deviation first."""
    deviations = {
        class_row: row[metric.name + DEVIATION] or 0
        for class_row, row in enumerate(report.classes)
        if row["support"]
    }
    return sorted(deviations, key=lambda class_row: -deviations[class_row])


def _spread_cells(report: ReportData, metric: Column, class_row: int | None = None) -> list[str]:
    values = report.metrics if class_row is None else report.classes[class_row]
    return [
        cell(values[metric.name], metric),
        cell(values[metric.name + DEVIATION], metric),
        range_over_runs(report, metric, class_row),
    ]


def _metric_spread(report: ReportData, style: RenderOptions) -> TextTable:
    names = report.display.compared
    if style.full:
        names = [name for name in report.metrics if name + DEVIATION in report.metrics]
    declared = report.declared
    metrics = [declared[name] for name in names if report.metrics[name] is not None]
    rows = [[metric.label, *_spread_cells(report, metric)] for metric in metrics]
    return TextTable("Over the runs", ["Metric", *SPREAD_HEADER], rows, text_columns=1)


def _each_run(report: ReportData, style: RenderOptions) -> TextTable:
    metrics = [report.declared[name] for name in report.display.compared[:METRICS_SHOWN]]
    noun = report.sample_noun
    outliers_first = sorted(report.runs, key=lambda run: not run.outlying)
    shown = outliers_first[: style.limit(RUNS_SHOWN)]

    rows = []
    for run in report.runs:
        if run not in shown:
            continue
        name = f"{run.name} (outlier)" if run.outlying else run.name
        values = [cell(run.metrics.get(metric.name), metric) for metric in metrics]
        rows.append([printable(name), f"{run.counts.get(noun, 0):,}", *values])
    header = ["Run", noun.capitalize(), *(metric.label for metric in metrics)]
    caption = shortened_caption(len(rows), len(report.runs))
    return TextTable("Each run", header, rows, text_columns=1, caption=caption)


def _class_spread(report: ReportData, style: RenderOptions) -> TextTable:
    metric = spread_metric(report)
    class_rows = least_stable(report, metric)
    shown = class_rows[: style.limit(CLASSES_SHOWN)]
    rows = []
    for class_row in shown:
        name = printable(report.classes[class_row]["name"])
        rows.append([name, *_spread_cells(report, metric, class_row)])
    return TextTable(
        f"{metric.label} by class, the least stable first",
        ["Class", *SPREAD_HEADER],
        rows,
        text_columns=1,
        caption=shortened_caption(len(shown), len(class_rows)),
        classes=[[report.classes[class_row]["id"]] for class_row in shown],
    )
