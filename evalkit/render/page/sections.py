"""The sections of the page, each with its charts and tables."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from evalkit.render.charts.catalog import charts
from evalkit.render.charts.kinds import Chart
from evalkit.render.options import RenderOptions
from evalkit.render.page.tables import PageTable, TableLinker
from evalkit.render.tables.choice import choice_tables
from evalkit.render.tables.metrics import TextTable, class_tables
from evalkit.render.tables.slices import slice_tables
from evalkit.render.tables.statistics import comparison_tables, interval_tables
from evalkit.report.data import CASE_TABLE, ReportData

SHOWN_ELSEWHERE = ("latency", CASE_TABLE)


class Section(NamedTuple):
    id: str
    title: str
    charts: Sequence[Chart] = ()
    tables: Sequence[PageTable] = ()
    view: Literal["", "class", "threshold"] = ""  # what the script puts there


def page_sections(report: ReportData, style: RenderOptions) -> list[Section]:
    left, linker = {chart.name: chart for chart in charts(report)}, TableLinker(report)

    def take(*starts: str) -> list[Chart]:
        return [left.pop(name) for name in list(left) if name.startswith(starts)]

    def linked(tables: list[TextTable]) -> list[PageTable]:
        return list(map(linker.of_text, tables))

    def with_role(role: str) -> list[PageTable]:
        own = (t for t in report.tables if t.role == role and t.name not in SHOWN_ELSEWHERE)
        return list(map(linker.of_table, own))

    confusion = report.confusion
    matrices = linker.of_confusion(confusion, style) if confusion and confusion.cells else []
    cases = [linker.of_table(table) for table in report.tables if table.name == CASE_TABLE]
    sweeps = report.sweep.classes if report.sweep else []
    has_slider = len(sweeps) == 1 or any(counts.class_id is None for counts in sweeps)
    errors = take("errors", "reliability")
    sections = [
        Section(
            "choice",
            "Models" if report.leaderboard else "Runs",
            take("leaderboard", "pareto", "runs"),
            [*linked(choice_tables(replace(report, tables=[]), style)), *with_role("choice")],
        ),
        Section(
            "baseline",
            "Against the baseline",
            take("comparison"),
            linked(comparison_tables(report, style)),
        ),
        Section(
            "classes",
            "Classes",
            take("by_class"),
            [*linked(class_tables(report, style)), *matrices],
        ),
        Section("class", "One class", view="class" if report.classes else ""),
        Section("threshold", "Threshold", view="threshold" if has_slider else ""),
        Section("cases", "Cases", take(CASE_TABLE), cases),
        Section("curves", "Curves", take("pr", "roc")),
        Section("slices", "Slices", take("slices"), linked(slice_tables(report, style))),
        Section(
            "details",
            "Details",
            take(""),
            [*with_role("summary"), *linked(interval_tables(report, style))],
        ),
        Section("errors", "Errors and scores", errors, with_role("explanation")),
        Section("examples", "Worst examples", tables=with_role("examples")),
    ]
    return [section for section in sections if section.charts or section.tables or section.view]
