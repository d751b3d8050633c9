"""Curves with fewer points and digits, which look the same and keep the page small."""

from msgspec.structs import replace

from evalkit.render.charts.kinds import Line, LineChart

DIGITS = 3  # on an axis from 0 to 1, this is finer than a pixel


def simplified(chart: LineChart) -> LineChart:
    """The chart with only the corners of its curves. Both axes must run from 0 to 1."""
    lines = [_corners(line) for line in chart.lines]
    others = [_corners(line) for line in chart.others]
    return replace(chart, lines=lines, others=others)


def _corners(line: Line) -> Line:
    """The line without the points that lie inside a horizontal or a vertical stretch."""
    x = [round(value, DIGITS) for value in line.x]
    y = [round(value, DIGITS) for value in line.y]
    redundant = {
        n
        for n in range(1, len(x) - 1)
        if y[n - 1] == y[n] == y[n + 1] or x[n - 1] == x[n] == x[n + 1]
    }
    kept = [n for n in range(len(x)) if n not in redundant]
    return replace(line, x=[x[n] for n in kept], y=[y[n] for n in kept])
