"""Where the marks of one metric's chart lie. The page's template draws them, without a script."""

import math
from typing import NamedTuple

from evalkit.render.tables.metrics import cell, printable
from evalkit.report.data import Column
from evalkit.report.history import PastRun

# The plot's edges within the picture, whose size is in `history.html`.
LEFT = 64
RIGHT = 548
TOP = 18
BOTTOM = 186
MARGIN = 0.15  # above and below the values, as a share of their range
LEAST_RANGE = 0.02  # as a share of the value, so that the last digits do not fill the chart
MOST_LABELS = 12
LONGEST_LABEL = 14  # characters


class Dot(NamedTuple):
    """One run's value."""

    x: float
    y: float
    position: int  # of the run
    hint: str
    has_dropped: bool


class Tick(NamedTuple):
    """A label on an axis."""

    at: float
    text: str


class Trend(NamedTuple):
    """One metric over all runs."""

    title: str
    dots: list[Dot]
    path: str  # joins the dots that can be compared
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    breaks: list[tuple[float, PastRun]]  # the x before each run that starts anew


def trend(metric: Column, runs: list[PastRun]) -> Trend | None:
    """The chart of a metric, or None if no run has a value."""
    known = [value for run in runs if (value := run.metrics[metric.name]) is not None]
    if not known:
        return None
    low, high = _value_range(known, metric)
    step = (RIGHT - LEFT) / len(runs)
    label_step = math.ceil(len(runs) / MOST_LABELS)

    def y_of(value: float) -> float:
        return round(BOTTOM - (value - low) / (high - low) * (BOTTOM - TOP), 1)

    dots = []
    moves = []
    x_ticks = []
    breaks = []
    is_joined = False
    for position, run in enumerate(runs):
        x = round(LEFT + (position + 0.5) * step, 1)
        if (len(runs) - 1 - position) % label_step == 0:  # the latest run always has a label
            x_ticks.append(Tick(x, _shortened(printable(run.label))))
        if run.starts_anew:
            breaks.append((round(x - step / 2, 1), run))
            is_joined = False
        value = run.metrics[metric.name]
        if value is not None:
            hint = printable(f"{run.label}: {cell(value, metric)}")
            dots.append(Dot(x, y_of(value), position, hint, run.has_dropped(metric.name)))
            moves.append(f"{'L' if is_joined else 'M'}{x} {y_of(value)}")
        is_joined = value is not None
    y_ticks = [Tick(y_of(value), cell(value, metric)) for value in (low, (low + high) / 2, high)]
    return Trend(printable(metric.label), dots, "".join(moves), x_ticks, y_ticks, breaks)


def _value_range(values: list[float], metric: Column) -> tuple[float, float]:
    """The ends of the axis. They are values that the metric can have."""
    size = max(map(abs, values)) or 1
    margin = max(MARGIN * (max(values) - min(values)), LEAST_RANGE * size / 2)
    lowest, highest = metric.possible_values
    low = min(max(min(values) - margin, lowest), *values)
    high = max(min(max(values) + margin, highest), *values)
    return low, high


def _shortened(label: str) -> str:
    return label if len(label) <= LONGEST_LABEL else label[: LONGEST_LABEL - 1] + "…"
