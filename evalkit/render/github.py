"""Workflow commands, which GitHub Actions turns into annotations."""

from evalkit.core.report import Report
from evalkit.render.grids import Style, printable
from evalkit.render.judgement import details, headline


def render(report: Report, style: Style) -> str:
    lines = [
        _command("error" if verdict.blocks else "warning", verdict.gate, details(verdict, Style()))
        for verdict in report.gates
        if not verdict.passed
    ]
    lines += [_command("warning", notice.code, [notice.message]) for notice in report.warnings]
    if report.gates and not report.blocked and report.suspected_mistakes:
        lines.append(_command("warning", "verdict", [headline(report)]))
    return "".join(lines)


def _command(level: str, title: str, lines: list[str]) -> str:
    def escaped(text: str) -> str:
        return printable(text).replace("%", "%25")

    title = escaped(f"evalkit {title}").replace(":", "%3A").replace(",", "%2C")
    return f"::{level} title={title}::{'%0A'.join(map(escaped, lines))}\n"
