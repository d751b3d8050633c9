"""Which charts a report has."""

from collections.abc import Iterator

from evalkit.render.charts.choice import choice_charts
from evalkit.render.charts.classes import class_charts
from evalkit.render.charts.comparison import comparison_charts
from evalkit.render.charts.curves import curve_charts
from evalkit.render.charts.kinds import Chart
from evalkit.render.charts.slices import slice_charts
from evalkit.render.charts.tables import table_charts
from evalkit.report.data import ReportData


def charts(report: ReportData) -> Iterator[Chart]:
    """Every chart of the report. `page/sections.py` gives each of them its place on the page."""
    yield from choice_charts(report)
    yield from curve_charts(report)
    yield from class_charts(report)
    yield from table_charts(report.tables)
    yield from slice_charts(report)
    yield from comparison_charts(report)
