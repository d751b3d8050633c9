"""A report as one page that needs no network: the verdict first, then figures and tables."""

from collections.abc import Iterator
from importlib import resources
from typing import NamedTuple

import jinja2
from msgspec.structs import replace

from evalkit.core.report import Report
from evalkit.render import confusion as matrices
from evalkit.render import gallery, judgement
from evalkit.render.grids import Grid, Style, class_grids, metric_grids, printable, table_grid
from evalkit.render.plots import Plot, plots
from evalkit.render.slices import slice_grids

MOST_EXAMPLES = 100
DRAWN_ONLY = ("latency",)


class Section(NamedTuple):
    title: str
    plots: list[Plot]
    grids: list[Grid]


def render(report: Report, style: Style) -> str:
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
        (judgement.mark(verdict), verdict.gate, judgement.details(verdict, style))
        for verdict in report.gates_worst_first
    ]
    return environment.from_string(template).render(
        report=report,
        headline=judgement.headline(report) if report.gates else "",
        tone=judgement.tone(report) if report.gates else "",
        sources=judgement.sources(report),
        verdicts=verdicts,
        summary=metric_grids(report),
        sections=[
            section for section in _sections(report, whole) if section.plots or section.grids
        ],
        cards=list(map(gallery.card, style.pictures)),
    )


def _sections(report: Report, style: Style) -> Iterator[Section]:
    figures = {plot.name: plot for plot in plots(report, style)}

    def take(*starts: str) -> list[Plot]:
        return [figures.pop(name) for name in list(figures) if name.startswith(starts)]

    def tables(role: str) -> list[Grid]:
        return [
            table_grid(table, MOST_EXAMPLES if role == "examples" else None)
            for table in report.tables
            if table.role == role and table.name not in DRAWN_ONLY
        ]

    large = report.confusion and len(matrices.occurring(report.confusion)) > matrices.PAIRS_SHOWN
    pairs = [matrices.pairs_grid(report.confusion, "")] if report.confusion and large else []
    comparison = judgement.comparison_grids(report, replace(style, full=False))
    yield Section("Against the baseline", take("comparison"), comparison)
    yield Section("Classes", take("confusion", "by_class"), class_grids(report, style) + pairs)
    yield Section("Curves", take("pr", "roc"), [])
    yield Section("Slices", take("slices"), slice_grids(report, style))
    explained = Section("Errors and scores", take("errors", "reliability"), tables("explanation"))
    yield Section("Details", take(""), tables("summary") + judgement.interval_grids(report, style))
    yield explained
    yield Section("Worst examples", [], tables("examples"))
