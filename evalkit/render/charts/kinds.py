"""The two kinds of chart. Their texts are safe to print already."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from evalkit.report.statistics import ClassId, Value

Tone = Literal["", "good", "bad", "faint"]  # colours a mark; its remark says the same in words


class ChartRow(Struct, frozen=True, omit_defaults=True):
    """One value of a `RowChart`, with what is drawn and written beside it."""

    label: str
    value: Value
    text: str  # the value, as tables show it
    interval: tuple[float, float] | None = None
    points: Sequence[float] = ()  # of which `value` is the mean
    remark: str = ""
    tone: Tone = ""
    class_id: ClassId = None


def marked_as_failing(row: ChartRow) -> ChartRow:
    """The row with the remark and the tone of a value that fails a gate."""
    return replace(row, remark="fails a gate", tone="bad")


class Limit(Struct, frozen=True):
    """The limit of a gate, as a line across a chart."""

    axis: Literal["x", "y"]  # on which its value lies
    value: float
    label: str


class RowChart(Struct, frozen=True, tag="rows"):
    """A labelled row for each value, the most important first."""

    name: str  # of its file; and of the table that it shows, if any
    title: str
    measure: str  # the label of its axis
    rows: list[ChartRow]
    mark: Literal["bar", "dot", "change"] = "bar"  # a change is drawn against zero
    is_share: bool = False  # the axis runs to 1, so that a weak value does not fill its row
    limits: Sequence[Limit] = ()


class Line(Struct, frozen=True, omit_defaults=True):
    """One curve of a `LineChart`."""

    label: str
    x: Sequence[float]
    y: Sequence[float]
    chance: float | None = None  # the level that guessing reaches
    class_id: ClassId = None


class Point(Struct, frozen=True):
    """A labelled mark in a `LineChart`, such as a model."""

    label: str
    x: float
    y: float
    remark: str
    tone: Tone


class Bar(NamedTuple):
    """An upright bar in a `LineChart`."""

    start: float
    end: float
    height: float


class ChartAxis(Struct, frozen=True):
    """The label and the range of an axis."""

    label: str
    limits: tuple[float, float] = 0, 1
    log: bool = False


class LineChart(Struct, frozen=True, tag="lines"):
    """Lines, points and upright bars on two axes."""

    name: str
    title: str
    x: ChartAxis
    y: ChartAxis
    lines: Sequence[Line] = ()
    others: Sequence[Line] = ()  # grey, behind those, and not in the legend
    steps: Literal["", "pre", "post"] = ""  # whether a point's y holds before it, or after it
    diagonal: str = ""  # what the line x = y means, if it is drawn
    points: Sequence[Point] = ()
    bars: Sequence[Bar] = ()
    bars_label: str = ""
    limits: Sequence[Limit] = ()


Chart = RowChart | LineChart
