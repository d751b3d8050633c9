"""The sections of the page, each with its charts and tables."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from evalkit.render.charts.choice import choice_charts
from evalkit.render.charts.classes import class_charts
from evalkit.render.charts.comparison import comparison_charts
from evalkit.render.charts.curves import curve_charts
from evalkit.render.charts.kinds import Chart
from evalkit.render.charts.slices import slice_charts
from evalkit.render.charts.tables import table_charts
from evalkit.render.options import RenderOptions
from evalkit.render.page.curves import simplified
from evalkit.render.page.tables import PageTable, TableLinker
from evalkit.render.tables.choice import choice_tables
from evalkit.render.tables.classes import class_tables
from evalkit.render.tables.comparison import comparison_tables
from evalkit.render.tables.intervals import interval_tables
from evalkit.render.tables.slices import slice_tables
from evalkit.render.tables.text_table import TextTable
from evalkit.report.data import ReportData, Role, Table


class Section(NamedTuple):
    """A part of the page that has its own heading and a link in the navigation."""

    id: str
    title: str
    charts: Sequence[Chart] = ()
    tables: Sequence[PageTable] = ()
    view: Literal["", "class", "threshold"] = ""  # the interactive view that the script puts there
    cards: Sequence[dict[str, Any]] = ()  # of its pictures


def page_sections(report: ReportData, style: RenderOptions) -> list[Section]:
    """The sections that have something to show, from the top of the page down."""
    builder = _SectionBuilder(report, style)
    per_case_tables = [table for table in report.tables if table.per_case]
    sections = [
        builder.choice(),
        builder.baseline(),
        builder.classes(),
        Section("class", "One class", view="class" if report.classes else ""),
        Section("threshold", "Threshold", view="threshold" if _has_one_threshold(report) else ""),
        builder.of_tables("cases", "Cases", per_case_tables),
        Section("curves", "Curves", [simplified(chart) for chart in curve_charts(report)]),
        builder.slices(),
        builder.details(),
        builder.of_tables("errors", "Errors and scores", _with_role(report, "explanation")),
        builder.of_tables("examples", "Worst examples", _with_role(report, "examples")),
        *builder.declared(),
    ]
    return [part for part in sections if part.charts or part.tables or part.view or part.cards]


def _has_one_threshold(report: ReportData) -> bool:
    """Whether one slider can set the threshold for the whole report."""
    if not report.sweep:
        return False
    classes = report.sweep.classes
    return len(classes) == 1 or any(counts.class_id is None for counts in classes)


def _with_role(report: ReportData, role: Role) -> list[Table]:
    placed_by_role = [table for table in report.tables if not table.per_case and not table.section]
    return [table for table in placed_by_role if table.role == role]


class _SectionBuilder:
    def __init__(self, report: ReportData, style: RenderOptions) -> None:
        self.report = report
        self.style = style
        self.linker = TableLinker(report)

    def of_tables(self, section_id: str, title: str, tables: list[Table]) -> Section:
        """A section with some of the report's tables, and the charts that they declare."""
        shown = [self.linker.of_table(table) for table in tables if not table.chart_only]
        return Section(section_id, title, list(table_charts(tables)), shown)

    def declared(self) -> list[Section]:
        """The sections that tables and pictures name for themselves."""
        titles = [table.section for table in self.report.tables if table.section]
        titles += [picture.section for picture in self.style.pictures]
        sections = []
        for title in dict.fromkeys(titles):
            tables = [table for table in self.report.tables if table.section == title]
            section = self.of_tables(re.sub(r"\W+", "-", title.lower()), title, tables)
            sections.append(section._replace(cards=self._cards(title)))
        return sections

    def _cards(self, title: str) -> list[dict[str, Any]]:
        pictures = [picture for picture in self.style.pictures if picture.section == title]
        if not pictures:
            return []
        from evalkit.render.page.gallery import card  # it loads matplotlib and Pillow

        return [card(picture) for picture in pictures]

    def choice(self) -> Section:
        title = "Models" if self.report.leaderboard else "Runs"
        winners = self.of_tables("choice", title, _with_role(self.report, "choice"))
        # `choice_tables` would list the winners too, but without links to their classes.
        overview = choice_tables(replace(self.report, tables=[]), self.style)
        return winners._replace(
            charts=[*choice_charts(self.report), *winners.charts],
            tables=[*self._linked(overview), *winners.tables],
        )

    def baseline(self) -> Section:
        charts = list(comparison_charts(self.report))
        tables = self._linked(comparison_tables(self.report, self.style))
        return Section("baseline", "Against the baseline", charts, tables)

    def classes(self) -> Section:
        tables = self._linked(class_tables(self.report, self.style))
        confusion = self.report.confusion
        if confusion and confusion.cells:
            tables += self.linker.of_confusion(confusion, self.style)
        return Section("classes", "Classes", list(class_charts(self.report)), tables)

    def slices(self) -> Section:
        tables = self._linked(slice_tables(self.report, self.style))
        return Section("slices", "Slices", list(slice_charts(self.report)), tables)

    def details(self) -> Section:
        summaries = self.of_tables("details", "Details", _with_role(self.report, "summary"))
        intervals = self._linked(interval_tables(self.report, self.style))
        return summaries._replace(tables=[*summaries.tables, *intervals])

    def _linked(self, tables: Iterable[TextTable]) -> list[PageTable]:
        return [self.linker.of_text(table) for table in tables]
