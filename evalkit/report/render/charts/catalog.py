"""Which charts a report has."""

from collections.abc import Iterator

from evalkit.report.data import ReportData
from evalkit.report.render.charts.choice import choice_charts
from evalkit.report.render.charts.classes import class_charts, curve_charts
from evalkit.report.render.charts.kinds import Chart
from evalkit.report.render.charts.statistics import comparison_charts, slice_charts
from evalkit.report.render.charts.tables import table_charts


def charts(report: ReportData) -> Iterator[Chart]:
    for make in (
        choice_charts,
        curve_charts,
        class_charts,
        table_charts,
        slice_charts,
        comparison_charts,
    ):
        yield from make(report)
