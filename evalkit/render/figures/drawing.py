"""Drawing each kind of chart on axes. Nothing here knows a report."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, NullLocator

from evalkit.render.charts.kinds import ChartAxis, LineChart, RowChart
from evalkit.render.tables.metrics import quantity

# Okabe and Ito's colours, which stay apart for the colour-blind.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"]
BLUE, RED, GREEN, GREY = *COLOURS[:3], "#8a8f98"
MARKS = {"": (BLUE, "o"), "good": (GREEN, "D"), "bad": (RED, "X"), "faint": (GREY, "o")}
LONGEST_LABEL, MOST_ROWS, MOST_GREY = 32, 25, 100
MOST_TICKS, MOST_NUMBERED = 40, 14


def short(labels: Sequence[str]) -> list[str]:
    """Long labels lose their middle. Those that then look alike show where they differ."""
    half, found = LONGEST_LABEL // 2, list(labels)
    alike = defaultdict(list)
    for n, label in enumerate(labels):
        if len(label) > LONGEST_LABEL:
            found[n] = f"{label[: half - 1]}…{label[-half:]}"
            alike[found[n]].append(n)
    for group in alike.values():
        letters = zip(*(labels[n] for n in group), strict=False)
        common = len(list(takewhile(lambda same: len(set(same)) == 1, letters)))
        for n in group if len(group) > 1 else ():
            found[n] = f"{labels[n][: half // 2]}…{labels[n][max(common - 4, 0) :][: half + 6]}…"
    return found


def draw_rows(chart: RowChart, axes: Axes) -> None:
    rows = chart.rows[:MOST_ROWS]
    if chart.mark == "change":
        axes.axvline(0, color=GREY, linewidth=1)
    for place, row in enumerate(rows):
        colour, marker = MARKS[row.tone]
        if chart.mark == "bar":
            axes.barh(place, row.value or 0, 0.7, color=colour)
        elif row.value is not None:
            axes.plot(row.points, [place] * len(row.points), ".", color=BLUE, alpha=0.4)
            axes.plot(row.value, place, marker, color=colour)
        if row.interval:
            axes.plot(row.interval, [place, place], "|-", color="black", linewidth=1)
    measure = chart.measure + (", with 95% intervals" if any(r.interval for r in rows) else "")
    if len(rows) < len(chart.rows):
        measure += f" (the first {len(rows)} of {len(chart.rows):,})"
    axes.set_yticks(range(len(rows)), short([row.label for row in rows]))
    axes.set(xlabel=measure, ylim=(len(rows) - 0.4, -0.6))
    if chart.is_share:
        axes.set_xlim(right=1)
    values = axes.secondary_yaxis("right")
    values.set_yticks(range(len(rows)), [f"{row.text} {row.remark}".strip() for row in rows])
    values.spines["right"].set_visible(False)
    for side in (axes, values):
        side.tick_params(axis="y", length=0)
    axes.locator_params(axis="x", nbins=6)
    figure: Any = axes.figure
    figure.set_figheight(max(1.1 + 0.24 * len(rows), 2.2))


def draw_lines(chart: LineChart, axes: Axes) -> None:
    style = f"steps-{chart.steps}" if chart.steps else "default"
    handles: list[Any] = []
    for line in chart.others[:: max(len(chart.others) // MOST_GREY, 1)]:
        axes.plot(line.x, line.y, color=GREY, alpha=0.25, linewidth=0.6, drawstyle=style)
    for colour, line in zip(COLOURS, chart.lines, strict=False):
        handles += axes.plot(line.x, line.y, color=colour, linewidth=1.6, drawstyle=style)
        if line.chance is not None:
            axes.axhline(line.chance, color=colour, linestyle=":", linewidth=1)
    labels = short([line.label for line in chart.lines])
    if chart.diagonal:
        axes.plot([0, 1], [0, 1], color=GREY, linestyle=":", linewidth=1)
    if chart.diagonal or any(line.chance is not None for line in chart.lines):
        handles.append(Line2D([], [], color=GREY, linestyle=":"))
        labels.append(chart.diagonal or "chance")
    if chart.bars:
        left, right, height = np.array(chart.bars).T
        colour = "#d3d6db" if chart.lines else BLUE
        drawn = axes.bar(left, height, right - left, align="edge", color=colour)
        if chart.bars_label:
            handles, labels = [*handles, drawn], [*labels, chart.bars_label]
    for point, name in zip(chart.points, short([p.label for p in chart.points]), strict=True):
        colour, marker = MARKS[point.tone]
        axes.plot(point.x, point.y, marker, color=colour)
        text, at = f"{name}\n{point.remark}".strip(), (point.x, point.y)
        axes.annotate(text, at, (5, -4), textcoords="offset points", va="top", size=8)
    _set_axes(axes, chart.x, chart.y)
    if labels:
        legend(axes, handles, labels)


def _set_axes(axes: Axes, x: ChartAxis, y: ChartAxis) -> None:
    if x.log:
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set_xticks(np.geomspace(*x.limits, 6))
    axes.xaxis.set_major_formatter(
        FuncFormatter(lambda v, _: quantity(v) if v >= 1e4 else f"{v:.4g}")
    )
    top = y.limits[1] + 0.02 * (y.limits[1] - y.limits[0])
    axes.set(xlabel=x.label, ylabel=y.label, xlim=x.limits, ylim=(y.limits[0], top))


def legend(axes: Axes, handles: list[Any], labels: list[str]) -> None:
    # matplotlib drops a label that begins with an underscore, so the texts are set afterwards.
    box = axes.legend(
        handles, ["?"] * len(labels), loc="upper left", bbox_to_anchor=(1, 1), frameon=False
    )
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set_text(label)


def heat_map(axes: Axes, labels: list[str], shares: np.ndarray, texts: list[list[str]]) -> None:
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none")
    figure: Any = axes.figure
    figure.set_size_inches(*((6.4, 5) if len(labels) <= 20 else (9, 8)))
    figure.colorbar(image, ax=axes, shrink=0.7)
    axes.set_xticks(
        range(len(labels)),
        short(labels),
        rotation=45,
        ha="right",
        rotation_mode="anchor",
    )
    axes.set_yticks(range(len(labels)), short(labels))
    axes.set(xlabel="Predicted", ylabel="True")
    if len(labels) <= MOST_NUMBERED:
        size = 9 if max(len(text) for row in texts for text in row) * len(labels) < 42 else 6
        for row, column in zip(*np.nonzero(shares), strict=True):
            colour = "white" if shares[row, column] > 0.6 else "black"
            axes.text(
                column, row, texts[row][column], ha="center", va="center", color=colour, size=size
            )
