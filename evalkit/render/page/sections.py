"""The sections of the page, each with its charts and tables."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain, zip_longest
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from evalkit.render.charts.choice import choice_charts
from evalkit.render.charts.classes import class_charts
from evalkit.render.charts.comparison import comparison_charts
from evalkit.render.charts.curves import curve_charts
from evalkit.render.charts.gates import failing_slices
from evalkit.render.charts.kinds import Chart
from evalkit.render.charts.slices import slice_charts
from evalkit.render.charts.tables import table_charts
from evalkit.render.options import RenderOptions
from evalkit.render.page.curves import simplified
from evalkit.render.page.links import picture_id
from evalkit.render.page.tables import PageTable, TableLinker
from evalkit.render.tables.choice import choice_tables
from evalkit.render.tables.classes import class_tables
from evalkit.render.tables.comparison import comparison_tables
from evalkit.render.tables.intervals import interval_tables
from evalkit.render.tables.slices import by_column, slice_tables
from evalkit.render.tables.text_table import TextTable
from evalkit.report.data import ReportData, Role, Slice, Table

Part = Chart | PageTable
Group = Sequence[Part]  # parts that stay together, such as a chart and its table


class Section(NamedTuple):
    """A part of the page that has its own heading and a link in the navigation."""

    id: str
    title: str
    groups: Sequence[Group] = ()  # they stand side by side, as many as fit
    view: Literal["", "class", "threshold"] = ""  # the interactive view that the script puts there
    cards: Sequence[dict[str, Any]] = ()  # of its pictures
    inner_links: Sequence[tuple[str, str]] = ()  # ids inside it, with titles for the navigation

    @property
    def charts(self) -> list[Chart]:
        """The parts that the script draws."""
        return [part for part in chain(*self.groups) if not isinstance(part, PageTable)]

    @property
    def tables(self) -> list[PageTable]:
        """The parts that show without a script."""
        return [part for part in chain(*self.groups) if isinstance(part, PageTable)]


def page_sections(report: ReportData, style: RenderOptions) -> list[Section]:
    """The sections that have something to show, from the top of the page down."""
    builder = _SectionBuilder(report, style)
    per_case_tables = [table for table in report.tables if table.per_case]
    sections = [
        builder.choice(),
        builder.baseline(),
        builder.classes(),
        _one_class(report),
        Section("threshold", "Threshold", view="threshold" if _has_one_threshold(report) else ""),
        builder.of_tables("cases", "Cases", per_case_tables),
        Section("curves", "Curves", _singly(map(simplified, curve_charts(report)))),
        builder.slices(),
        builder.details(),
        builder.of_tables("errors", "Errors and scores", _with_role(report, "explanation")),
        builder.of_tables("examples", "Worst examples", _with_role(report, "examples")),
        *builder.declared(),
    ]
    return [section for section in sections if section.groups or section.view or section.cards]


def _one_class(report: ReportData) -> Section:
    """If only single classes have thresholds, the navigation leads to the open class's slider."""
    section = Section("class", "One class", view="class" if report.classes else "")
    if report.sweep and report.sweep.classes and not _has_one_threshold(report):
        return section._replace(inner_links=[("class-threshold", "Threshold")])
    return section


def _has_one_threshold(report: ReportData) -> bool:
    """Whether one slider can set the threshold for the whole report."""
    if not report.sweep:
        return False
    classes = report.sweep.classes
    return len(classes) == 1 or any(counts.class_id is None for counts in classes)


def _with_role(report: ReportData, role: Role) -> list[Table]:
    placed_by_role = [table for table in report.tables if not table.per_case and not table.section]
    return [table for table in placed_by_role if table.role == role]


def _in_pairs(charts: Iterable[Chart], tables: Iterable[PageTable]) -> list[Group]:
    """The first chart with the first table, the second with the second, and so on."""
    return [[part for part in pair if part is not None] for pair in zip_longest(charts, tables)]


def _singly(parts: Iterable[Part]) -> list[Group]:
    return [[part] for part in parts]


def _with_gate_column(table: TextTable, parts: list[Slice], failing: set[str]) -> PageTable:
    """A table with a row for each of these slices, in which those that fail a gate are marked."""
    failing_rows = [n for n, part in enumerate(parts) if part.name in failing]
    if not failing_rows:
        return PageTable(table)
    marks = ["fails a gate" if part.name in failing else "" for part in parts]
    rows = [[*row, mark] for row, mark in zip(table.rows, marks, strict=True)]
    marked = replace(table, header=[*table.header, "Gates"], rows=rows)
    return PageTable(marked, failing=failing_rows)


class _SectionBuilder:
    def __init__(self, report: ReportData, style: RenderOptions) -> None:
        self.report = report
        self.style = style
        self.linker = TableLinker(report, style)

    def of_tables(self, section_id: str, title: str, tables: list[Table]) -> Section:
        """A section with some of the report's tables, each after the chart that it declares."""
        groups = []
        for table in tables:
            shown = [] if table.chart_only else [self.linker.of_table(table)]
            groups += _in_pairs(table_charts([table]), shown)
        return Section(section_id, title, groups)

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
        if not self.style.pictures:
            return []
        from evalkit.render.page.gallery import card  # it loads matplotlib and Pillow

        return [
            card(picture) | {"id": picture_id(position)}
            for position, picture in enumerate(self.style.pictures)
            if picture.section == title
        ]

    def choice(self) -> Section:
        """The leaderboard or the table of the runs, their charts, and then the other tables."""
        title = "Models" if self.report.leaderboard else "Runs"
        winners = self.of_tables("choice", title, _with_role(self.report, "choice"))
        # `choice_tables` would list the winners too, but without links to their classes.
        overview = self._linked(choice_tables(replace(self.report, tables=[]), self.style))
        groups = _singly([*overview[:1], *choice_charts(self.report), *overview[1:]])
        return winners._replace(groups=[*groups, *winners.groups])

    def baseline(self) -> Section:
        texts = comparison_tables(self.report, self.style)
        tables = self._linked(texts)
        if self.report.comparison and self.report.comparison.flips:  # they are listed last
            tables[-1] = self.linker.of_samples(texts[-1])
        groups = _in_pairs(comparison_charts(self.report), tables)
        return Section("baseline", "Against the baseline", groups)

    def classes(self) -> Section:
        tables = self._linked(class_tables(self.report, self.style))
        confusion = self.report.confusion
        if confusion and confusion.cells:
            tables += self.linker.of_confusion(confusion)
        return Section("classes", "Classes", _singly([*class_charts(self.report), *tables]))

    def slices(self) -> Section:
        failing = {name for name, _ in failing_slices(self.report)}
        texts = slice_tables(self.report, self.style)
        tables = [
            _with_gate_column(text, parts, failing)
            for text, (_, parts) in zip(texts, by_column(self.report), strict=True)
        ]
        return Section("slices", "Slices", _in_pairs(slice_charts(self.report), tables))

    def details(self) -> Section:
        summaries = self.of_tables("details", "Details", _with_role(self.report, "summary"))
        intervals = self._linked(interval_tables(self.report, self.style))
        return summaries._replace(groups=[*summaries.groups, *_singly(intervals)])

    def _linked(self, tables: Iterable[TextTable]) -> list[PageTable]:
        return [self.linker.of_text(table) for table in tables]
