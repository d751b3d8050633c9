"""The top of the page: what was evaluated, the verdicts, and the headline figures."""

from itertools import zip_longest
from typing import NamedTuple

from evalkit.errors import short_list
from evalkit.render.options import RenderOptions
from evalkit.render.page.links import class_links
from evalkit.render.tables.metrics import printable
from evalkit.render.tables.summary import metric_table
from evalkit.render.tables.text_table import TextTable
from evalkit.render.tables.verdicts import check_lines, status_label, unmet_checks
from evalkit.report.data import MetricView, ReportData
from evalkit.report.statistics import ClassId, Verdict


class ShownVerdict(NamedTuple):
    """A gate as the page shows it."""

    status: str
    gate: str
    lines: list[tuple[str, str | None]]  # each with the address of the class that it is about


def what_was_evaluated(report: ReportData) -> str:
    """The names of the input files, such as "dets.json against coco.json"."""
    return printable(" against ".join(short_list(names, 3) for names in report.inputs.values()))


def verdicts(report: ReportData, style: RenderOptions) -> list[ShownVerdict]:
    """The gates, the worst first, each with its lines and their links to classes."""
    link_by_id = class_links(report)
    shown = []
    for verdict in report.gates_worst_first:
        texts = [printable(line) for line in check_lines(verdict, style)]
        links = [link_by_id.get(class_id) for class_id in _class_of_each_line(verdict)]
        lines = list(zip_longest(texts, links))
        shown.append(ShownVerdict(status_label(verdict), printable(verdict.gate), lines))
    return shown


def _class_of_each_line(verdict: Verdict) -> list[ClassId]:
    if len(verdict.checks) == 1:
        return [verdict.checks[0].class_id]
    # The first line counts the checks.
    return [None, *(check.class_id for check in unmet_checks(verdict))]


def tiles(report: ReportData) -> list[TextTable]:
    """The overall metrics. The one that ranks models is added if the summary lacks it."""
    display = report.display
    views = list(display.summary)
    summarised = {name for view in views for name in view.columns}
    has_headline = bool(display.ranked_by or display.compared)
    if has_headline and display.headline not in summarised:
        missing = [name for name in display.compared if name not in summarised]
        views.insert(0, MetricView("", missing))
    return [metric_table(report, view) for view in views]
