"""Charts of the changes from a baseline."""

from collections.abc import Iterator

from msgspec.structs import replace

from evalkit.render.charts.kinds import ChartRow, RowChart, Tone, marked_as_failing
from evalkit.render.tables.comparison import compared_by_class, worst_first
from evalkit.render.tables.metrics import printable, signed
from evalkit.render.tables.verdicts import failed_metrics, gated_metrics
from evalkit.report.data import ReportData
from evalkit.report.statistics import Difference

VERDICT_TONES: dict[str, Tone] = {"worse": "bad", "better": "good"}
MOST_CLASS_METRICS = 2


def comparison_charts(report: ReportData) -> Iterator[RowChart]:
    """The changes in the overall metrics, and then those in each class."""
    comparison = report.comparison
    if not comparison:
        return
    # The metrics of a report without classes, such as times and sizes, share no unit.
    in_percent = not report.classes
    measure = "Change in percent" if in_percent else "New minus baseline"

    names = dict.fromkeys([*gated_metrics(report, by_class=False), *report.display.compared])
    overall = [comparison.overall(name) for name in names]
    rows = _rows(report, [entry for entry in overall if entry], in_percent)
    if rows:
        yield RowChart("comparison", "Against the baseline", measure, rows, mark="change")

    for number, name in enumerate(compared_by_class(report, comparison)[:MOST_CLASS_METRICS]):
        metric = report.declared[name]
        rows = _rows(report, worst_first(comparison.by_class(name), metric), in_percent)
        if rows:
            yield RowChart(
                "comparison_by_class" if number == 0 else f"comparison_by_class_{name}",
                printable(f"{metric.label} against the baseline, the worst changes first"),
                measure,
                rows,
                mark="change",
            )


def _rows(report: ReportData, differences: list[Difference], in_percent: bool) -> list[ChartRow]:
    """A row for each difference that is defined."""
    declared = report.declared
    class_names = report.class_names
    failed = failed_metrics(report)
    rows = []
    for entry in differences:
        if entry.difference is None:
            continue
        metric = declared[entry.metric]
        label = metric.label if entry.class_id is None else class_names[entry.class_id]
        change = entry.difference or 0
        text = signed(change, metric)
        if in_percent and entry.baseline:
            change = 100 * change / entry.baseline
            text = f"{change:+.1f}%"
        interval = (entry.test.lower, entry.test.upper) if entry.test else None

        row = ChartRow(printable(label), change, text, interval, class_id=entry.class_id)
        if (entry.metric, entry.class_id) in failed:
            row = marked_as_failing(row)
        elif entry.verdict in VERDICT_TONES:
            row = replace(row, remark=entry.verdict, tone=VERDICT_TONES[entry.verdict])
        rows.append(row)
    return rows
