"""The kinds of chart, each drawn on axes that it is given. Nothing here knows a report."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from evalkit.report.render.tables.metrics import printable

# Okabe and Ito's colours, which stay apart for the colour-blind; then two more.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a5195", "#6b4c2a"]
BLUE, RED, GREEN, GREY = *COLOURS[:3], "#8a8f98"
LONGEST_LABEL = 24
MOST_TICKS, MOST_NUMBERED = 40, 14


class Line(NamedTuple):
    label: str
    x: Sequence[float]
    y: Sequence[float]
    chance: float | None = None  # the level that guessing reaches


def short(label: str) -> str:
    label = printable(label)
    return label if len(label) <= LONGEST_LABEL else label[: LONGEST_LABEL - 1] + "…"


def bars(
    axes: Axes,
    labels: Sequence[str],
    values: Sequence[float | None],
    measure: str,
    form: str = ".3f",
) -> None:
    """Horizontal, the first on top, each with its number."""
    drawn = axes.barh(range(len(labels)), [value or 0 for value in values], 0.7, color=BLUE)
    axes.bar_label(drawn, ["-" if v is None else format(v, form) for v in values], padding=3)
    axes.set_yticks(range(len(labels)), list(map(short, labels)))
    axes.set(xlabel=measure, ylim=(len(labels) - 0.4, -0.6))
    axes.set_xlim(0, 1.15 * (max((value or 0 for value in values), default=0) or 1))
    axes.tick_params(axis="y", length=0)
    set_height(axes, len(labels))


def set_height(axes: Axes, rows: int) -> None:
    figure: Any = axes.figure
    figure.set_figheight(max(1.1 + 0.24 * rows, 2.2))


def curves(
    axes: Axes, lines: Sequence[Line], others: Sequence[Line], x: str, y: str, steps: bool
) -> None:
    """`lines` are named in the legend, and `others` lie grey behind them."""
    style: dict[str, Any] = {"drawstyle": "steps-pre"} if steps else {}
    handles: list[Any] = []
    for line in others:
        axes.plot(line.x, line.y, color=GREY, alpha=0.25, linewidth=0.6, **style)
    for colour, line in zip(COLOURS, lines, strict=False):
        handles += axes.plot(line.x, line.y, color=colour, linewidth=1.6, **style)
        if line.chance is not None:
            axes.axhline(line.chance, color=colour, linestyle=":", linewidth=1)
    labels = [short(line.label) for line in lines]
    if not steps:
        axes.plot([0, 1], [0, 1], color=GREY, linestyle=":", linewidth=1)
    if not steps or any(line.chance is not None for line in lines):
        handles, labels = [*handles, Line2D([], [], color=GREY, linestyle=":")], [*labels, "chance"]
    axes.set(xlabel=x, ylabel=y, xlim=(0, 1.01), ylim=(0, 1.02))
    legend(axes, handles, labels)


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
        list(map(short, labels)),
        rotation=45,
        ha="right",
        rotation_mode="anchor",
    )
    axes.set_yticks(range(len(labels)), list(map(short, labels)))
    axes.set(xlabel="Predicted", ylabel="True")
    if len(labels) <= MOST_NUMBERED:
        size = 9 if max(len(text) for row in texts for text in row) * len(labels) < 42 else 6
        for row, column in zip(*np.nonzero(shares), strict=True):
            colour = "white" if shares[row, column] > 0.6 else "black"
            axes.text(
                column, row, texts[row][column], ha="center", va="center", color=colour, size=size
            )


class Change(NamedTuple):
    label: str
    value: float
    span: tuple[float, float] | None
    verdict: str | None


def changes(axes: Axes, entries: Sequence[Change], measure: str) -> None:
    axes.axvline(0, color=GREY, linewidth=1)
    for row, entry in enumerate(entries):
        colour = {"worse": RED, "better": GREEN}.get(entry.verdict or "", "#444a54")
        axes.plot(entry.value, row, "o", color=colour)
        if entry.span:
            axes.plot(entry.span, [row, row], color=colour)
    decided = ("worse", "better")
    labels = [short(e.label) + (f" ({e.verdict})" if e.verdict in decided else "") for e in entries]
    label_rows(axes, labels, measure)


def label_rows(axes: Axes, labels: list[str], measure: str) -> None:
    """For a chart with a row for each label, the first on top."""
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlabel=measure, ylim=(len(labels) - 0.4, -0.6))
    axes.locator_params(axis="x", nbins=6)
    set_height(axes, len(labels))
