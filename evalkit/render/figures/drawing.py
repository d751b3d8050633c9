"""Drawing each kind of chart on matplotlib's axes. Nothing here knows a report."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, NullLocator

from evalkit.render.charts.kinds import ChartAxis, ChartRow, Limit, LineChart, RowChart
from evalkit.render.figures.labels import shortened
from evalkit.render.tables.metrics import quantity

# Okabe and Ito's colours, which stay apart for the colour-blind.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"]
BLUE, RED, GREEN = COLOURS[:3]
GREY = "#8a8f98"
LIGHT_GREY = "#d3d6db"
MARKS = {"": (BLUE, "o"), "good": (GREEN, "D"), "bad": (RED, "X"), "faint": (GREY, "o")}  # by tone

MOST_ROWS = 25
ROW_INCHES = 0.24
FRAME_INCHES = 1.1  # the title and the axis of a chart of rows
LEAST_HEIGHT_INCHES = 2.2

MOST_GREY_LINES = 100
HEADROOM = 0.02  # as a share of the y axis, so that a line along the top stays visible

# The sizes of heat maps, in classes.
MOST_IN_SMALL_FIGURE = 20
MOST_WITH_NUMBERS = 14
ROW_CHARACTERS = 42  # what a row of a heat map holds in the usual font
DARK_SHARE = 0.6  # above this, a cell needs white text


def draw_rows(chart: RowChart, axes: Axes) -> None:
    """Draw the first rows of a chart, with names on the left and values on the right."""
    rows = chart.rows[:MOST_ROWS]
    if chart.mark == "change":
        axes.axvline(0, color=GREY, linewidth=1)
    for place, row in enumerate(rows):
        _draw_row(axes, place, row, as_bar=chart.mark == "bar")
    for limit in chart.limits:
        _draw_limit(axes, limit)

    measure = chart.measure
    if any(row.interval for row in rows):
        measure += ", with 95% intervals"
    if len(rows) < len(chart.rows):
        measure += f" (the first {len(rows)} of {len(chart.rows):,})"
    axes.set_yticks(range(len(rows)), shortened([row.label for row in rows]))
    axes.set(xlabel=measure, ylim=(len(rows) - 0.4, -0.6))  # the first row is at the top
    if chart.is_share:
        axes.set_xlim(right=1)

    value_axis = axes.secondary_yaxis("right")
    value_axis.set_yticks(range(len(rows)), [f"{row.text} {row.remark}".strip() for row in rows])
    value_axis.spines["right"].set_visible(False)
    for side in (axes, value_axis):
        side.tick_params(axis="y", length=0)
    axes.locator_params(axis="x", nbins=6)
    figure: Any = axes.figure
    figure.set_figheight(max(FRAME_INCHES + ROW_INCHES * len(rows), LEAST_HEIGHT_INCHES))


def _draw_row(axes: Axes, place: int, row: ChartRow, as_bar: bool) -> None:
    colour, marker = MARKS[row.tone]
    if as_bar:
        axes.barh(place, row.value or 0, height=0.7, color=colour)
    elif row.value is not None:
        axes.plot(row.points, [place] * len(row.points), ".", color=BLUE, alpha=0.4)
        axes.plot(row.value, place, marker, color=colour)
    if row.interval:
        axes.plot(row.interval, [place, place], "|-", color="black", linewidth=1)


def _draw_limit(axes: Axes, limit: Limit) -> None:
    """Draw the limit of a gate, with the gate written along it."""
    style: dict[str, Any] = {"color": RED, "linestyle": "--", "linewidth": 1}
    text: dict[str, Any] = {"color": RED, "size": 8, "ha": "right", "va": "bottom"}
    (label,) = shortened([limit.label])
    if limit.axis == "x":
        axes.axvline(limit.value, **style)
        axes.text(
            limit.value, 0.02, label, transform=axes.get_xaxis_transform(), rotation=90, **text
        )
    else:
        axes.axhline(limit.value, **style)
        axes.text(1, limit.value, label, transform=axes.get_yaxis_transform(), **text)


def draw_lines(chart: LineChart, axes: Axes) -> None:
    """Draw a chart's lines, bars and points, with a legend on the right."""
    handles = _draw_curves(chart, axes)
    labels = shortened([line.label for line in chart.lines])
    if chart.diagonal:
        axes.plot([0, 1], [0, 1], color=GREY, linestyle=":", linewidth=1)
    if chart.diagonal or any(line.chance is not None for line in chart.lines):
        handles.append(Line2D([], [], color=GREY, linestyle=":"))
        labels.append(chart.diagonal or "chance")
    if chart.bars:
        starts, ends, heights = np.array(chart.bars).T
        colour = LIGHT_GREY if chart.lines else BLUE
        bars = axes.bar(starts, heights, ends - starts, align="edge", color=colour)
        if chart.bars_label:
            handles.append(bars)
            labels.append(chart.bars_label)
    for limit in chart.limits:
        _draw_limit(axes, limit)
    _draw_points(chart, axes)
    _set_axes(axes, chart.x, chart.y)
    if labels:
        _add_legend(axes, handles, labels)


def _draw_curves(chart: LineChart, axes: Axes) -> list[Any]:
    """Draw the grey lines and then the named ones. Returns the legend's handles for the latter."""
    style = f"steps-{chart.steps}" if chart.steps else "default"
    stride = max(len(chart.others) // MOST_GREY_LINES, 1)
    for line in chart.others[::stride]:
        axes.plot(line.x, line.y, color=GREY, alpha=0.25, linewidth=0.6, drawstyle=style)
    handles = []
    for colour, line in zip(COLOURS, chart.lines, strict=False):
        handles += axes.plot(line.x, line.y, color=colour, linewidth=1.6, drawstyle=style)
        if line.chance is not None:
            axes.axhline(line.chance, color=colour, linestyle=":", linewidth=1)
    return handles


def _draw_points(chart: LineChart, axes: Axes) -> None:
    names = shortened([point.label for point in chart.points])
    for point, name in zip(chart.points, names, strict=True):
        colour, marker = MARKS[point.tone]
        axes.plot(point.x, point.y, marker, color=colour)
        text = f"{name}\n{point.remark}".strip()
        position = (point.x, point.y)
        axes.annotate(text, position, xytext=(5, -4), textcoords="offset points", va="top", size=8)


def _set_axes(axes: Axes, x: ChartAxis, y: ChartAxis) -> None:
    if x.log:
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set_xticks(np.geomspace(*x.limits, num=6))
    axes.xaxis.set_major_formatter(FuncFormatter(_tick_text))
    bottom, top = y.limits
    top += HEADROOM * (top - bottom)
    axes.set(xlabel=x.label, ylabel=y.label, xlim=x.limits, ylim=(bottom, top))


def _tick_text(value: float, _position: int) -> str:
    """Four significant digits, but no exponent for a large value."""
    return quantity(value) if value >= 10_000 else f"{value:.4g}"


def _add_legend(axes: Axes, handles: list[Any], labels: list[str]) -> None:
    # matplotlib drops a label that begins with an underscore, so the texts are set afterwards.
    legend = axes.legend(
        handles, ["?"] * len(labels), loc="upper left", bbox_to_anchor=(1, 1), frameon=False
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)


def draw_heat_map(
    labels: list[str], shares: np.ndarray, texts: list[list[str]], axes: Axes
) -> None:
    """Draw a confusion matrix, shaded by `shares`. A small one also shows `texts` in its cells."""
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none")
    figure: Any = axes.figure
    figure.set_size_inches((6.4, 5) if len(labels) <= MOST_IN_SMALL_FIGURE else (9, 8))
    figure.colorbar(image, ax=axes, shrink=0.7)
    names = shortened(labels)
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="Predicted", ylabel="True")
    if len(labels) <= MOST_WITH_NUMBERS:
        _write_in_cells(axes, shares, texts)


def _write_in_cells(axes: Axes, shares: np.ndarray, texts: list[list[str]]) -> None:
    longest = max(len(text) for row in texts for text in row)
    size = 9 if longest * len(texts) < ROW_CHARACTERS else 6
    for row, column in zip(*np.nonzero(shares), strict=True):
        colour = "white" if shares[row, column] > DARK_SHARE else "black"
        axes.text(
            column, row, texts[row][column], ha="center", va="center", color=colour, size=size
        )
