"""Workflow commands, which GitHub Actions turns into annotations."""

from evalkit.render.options import RenderOptions
from evalkit.render.tables.conclusion import conclusion
from evalkit.render.tables.metrics import printable
from evalkit.render.tables.verdicts import check_lines, verdict_line
from evalkit.report.data import ReportData


def render(report: ReportData, style: RenderOptions) -> str:
    """A line for each gate that did not pass, for a leaderboard, and for each warning."""
    commands = []
    for verdict in report.gates:
        if not verdict.passed:
            level = "error" if verdict.blocks else "warning"
            lines = check_lines(verdict, RenderOptions())  # short, also with --full
            commands.append(_command(level, verdict.gate, lines))
    if report.leaderboard:
        commands.append(_command("notice", "leaderboard", [conclusion(report)]))
    for warning in report.warnings:
        commands.append(_command("warning", warning.code, [warning.message]))
    if report.gates and not report.blocked and report.suspected_mistakes:
        commands.append(_command("warning", "verdict", [verdict_line(report)]))
    return "".join(commands)


def _command(level: str, subject: str, lines: list[str]) -> str:
    title = _escaped(f"evalkit {subject}").replace(":", "%3A").replace(",", "%2C")
    message = "%0A".join(_escaped(line) for line in lines)
    return f"::{level} title={title}::{message}\n"


def _escaped(text: str) -> str:
    return printable(text).replace("%", "%25")
