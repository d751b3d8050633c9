"""Which charts a report has."""

from collections.abc import Iterator

from evalkit.render.charts.choice import choice_charts
from evalkit.render.charts.classes import class_charts, curve_charts
from evalkit.render.charts.kinds import Chart
from evalkit.render.charts.statistics import comparison_charts, slice_charts
from evalkit.render.charts.tables import table_charts
from evalkit.report.data import ReportData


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
