"""Workflow commands, which GitHub Actions turns into annotations."""

from evalkit.render.options import RenderOptions
from evalkit.render.tables.choice import conclusion
from evalkit.render.tables.metrics import printable
from evalkit.render.tables.verdicts import check_lines, verdict_line
from evalkit.report.data import ReportData


def render(report: ReportData, style: RenderOptions) -> str:
    lines = [
        _command(
            "error" if verdict.blocks else "warning",
            verdict.gate,
            check_lines(verdict, RenderOptions()),
        )
        for verdict in report.gates
        if not verdict.passed
    ]
    if report.leaderboard:
        lines.append(_command("notice", "leaderboard", [conclusion(report)]))
    lines += [_command("warning", warning.code, [warning.message]) for warning in report.warnings]
    if report.gates and not report.blocked and report.suspected_mistakes:
        lines.append(_command("warning", "verdict", [verdict_line(report)]))
    return "".join(lines)


def _command(level: str, title: str, lines: list[str]) -> str:
    def escaped(text: str) -> str:
        return printable(text).replace("%", "%25")

    title = escaped(f"evalkit {title}").replace(":", "%3A").replace(",", "%2C")
    return f"::{level} title={title}::{'%0A'.join(map(escaped, lines))}\n"
