"""The top of the page: what was evaluated, the verdicts, and the headline figures."""

from itertools import zip_longest
from typing import NamedTuple

from msgspec.structs import replace

from evalkit.errors import short_list
from evalkit.render.options import RenderOptions
from evalkit.render.tables.metrics import TextTable, metric_tables, printable
from evalkit.render.tables.verdicts import check_lines, status_label, unmet_checks
from evalkit.report.data import MetricView, ReportData


class ShownVerdict(NamedTuple):
    status: str
    gate: str
    lines: list[tuple[str, int | None]]  # each with the row of the class that it is about


def what_was_evaluated(report: ReportData) -> str:
    return printable(" against ".join(short_list(names, 3) for names in report.inputs.values()))


def verdicts(report: ReportData, style: RenderOptions) -> list[ShownVerdict]:
    rows = {row["id"]: n for n, row in enumerate(report.classes)}
    shown = []
    for verdict in report.gates_worst_first:
        # With several checks, the first line counts them.
        checks = verdict.checks if len(verdict.checks) == 1 else [None, *unmet_checks(verdict)]
        about = (rows.get(check.class_id) if check else None for check in checks)
        lines = list(zip_longest(map(printable, check_lines(verdict, style)), about))
        shown.append(ShownVerdict(status_label(verdict), printable(verdict.gate), lines))
    return shown


def tiles(report: ReportData) -> list[TextTable]:
    """The metric that ranks models comes first, even where the terminal has it in a table."""
    display = report.display
    summarised = {name for view in display.summary for name in view.columns}
    if not (display.ranked_by or display.compared) or display.headline in summarised:
        return metric_tables(report)
    first = MetricView("", [name for name in display.compared if name not in summarised])
    return metric_tables(
        replace(report, display=replace(display, summary=[first, *display.summary]))
    )
