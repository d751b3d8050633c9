"""A report as one page that needs no network: the verdict first, then charts and tables."""

from collections.abc import Iterator
from importlib import resources
from typing import NamedTuple

import jinja2
from msgspec.structs import replace

from evalkit.report.data import ReportData
from evalkit.report.render.figures import gallery
from evalkit.report.render.figures.plot import Plot
from evalkit.report.render.figures.plots import plots
from evalkit.report.render.options import RenderOptions
from evalkit.report.render.tables import confusion as matrices
from evalkit.report.render.tables.choice import choice_tables, conclusion
from evalkit.report.render.tables.metrics import (
    TextTable,
    as_text_table,
    class_tables,
    metric_tables,
    printable,
    title_of,
)
from evalkit.report.render.tables.slices import slice_tables
from evalkit.report.render.tables.statistics import comparison_tables, interval_tables
from evalkit.report.render.tables.verdicts import (
    check_lines,
    gate_sources,
    overall_status,
    status_label,
    verdict_line,
)

MOST_EXAMPLES = 100
DRAWN_ONLY = ("latency",)


class Section(NamedTuple):
    title: str
    plots: list[Plot]
    grids: list[TextTable]


def render(report: ReportData, style: RenderOptions) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "printable": printable,
        "image": lambda plot: gallery.data_url("svg+xml", plot.image("svg")),
    }
    template = resources.files(__package__).joinpath("page.html").read_text("utf-8")
    whole = replace(style, full=True)
    verdicts = [
        (status_label(verdict), verdict.gate, check_lines(verdict, style))
        for verdict in report.gates_worst_first
    ]
    return environment.from_string(template).render(
        report=report,
        title=title_of(report),
        conclusion=conclusion(report),
        headline=verdict_line(report) if report.gates else "",
        tone=overall_status(report) if report.gates else "",
        sources=gate_sources(report),
        verdicts=verdicts,
        summary=metric_tables(report),
        sections=[
            section for section in _sections(report, whole) if section.plots or section.grids
        ],
        cards=list(map(gallery.card, style.pictures)),
    )


def _sections(report: ReportData, style: RenderOptions) -> Iterator[Section]:
    charts = {plot.name: plot for plot in plots(report, style)}

    def take(*starts: str) -> list[Plot]:
        return [charts.pop(name) for name in list(charts) if name.startswith(starts)]

    def tables(role: str) -> list[TextTable]:
        return [
            as_text_table(table, MOST_EXAMPLES if role == "examples" else None)
            for table in report.tables
            if table.role == role and table.name not in DRAWN_ONLY
        ]

    large = report.confusion and len(matrices.occurring(report.confusion)) > matrices.PAIRS_SHOWN
    pairs = [matrices.pairs_table(report.confusion, "")] if report.confusion and large else []
    comparison = comparison_tables(report, replace(style, full=False))
    yield Section(
        "Models" if report.leaderboard else "Runs",
        take("leaderboard", "pareto", "runs"),
        choice_tables(report, style),
    )
    yield Section("Against the baseline", take("comparison"), comparison)
    yield Section("Classes", take("confusion", "by_class"), class_tables(report, style) + pairs)
    yield Section("Curves", take("pr", "roc"), [])
    yield Section("Slices", take("slices"), slice_tables(report, style))
    explained = Section("Errors and scores", take("errors", "reliability"), tables("explanation"))
    yield Section("Details", take(""), tables("summary") + interval_tables(report, style))
    yield explained
    yield Section("Worst examples", [], tables("examples"))
