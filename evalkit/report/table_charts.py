"""The ways in which a table can ask to be charted. `render/charts/tables.py` draws each of them.

A declaration names columns of its table, so that drawing it needs no knowledge of the task.
"""

from msgspec import Struct


class BarPerRow(Struct, frozen=True, tag_field="kind", tag="bars"):
    """A bar for each row."""

    label: str  # the column that names each bar
    value: str  # the column of its length

    @property
    def columns(self) -> list[str]:
        """The columns that the chart reads."""
        return [self.label, self.value]


class NestedBars(Struct, frozen=True, tag_field="kind", tag="nested_bars"):
    """A bar for each part of a whole, without the parts that are listed inside it.

    The first row is the whole. The value of each row includes those of the rows inside it.
    """

    path: str  # the column of dotted names: "a.b" lies inside "a"
    value: str
    axis_label: str
    rest_label: str  # for what is left of the whole

    @property
    def columns(self) -> list[str]:
        """The columns that the chart reads."""
        return [self.path, self.value]


class LogHistogram(Struct, frozen=True, tag_field="kind", tag="log_histogram"):
    """A histogram on a logarithmic axis. Each row is a bin, in ascending order."""

    start: str  # the column of the bins' lower edges
    end: str
    count: str
    axis_label: str

    @property
    def columns(self) -> list[str]:
        """The columns that the chart reads."""
        return [self.start, self.end, self.count]


class ReliabilityDiagram(Struct, frozen=True, tag_field="kind", tag="reliability"):
    """The share that is right against the mean score. Each row is a bin of scores."""

    score: str
    right: str
    count: str

    @property
    def columns(self) -> list[str]:
        """The columns that the chart reads."""
        return [self.score, self.right, self.count]


class DotPerCase(Struct, frozen=True, tag_field="kind", tag="dots"):
    """A dot for each row, and the mean of each group. The rows come worst first."""

    group: str  # the column that says to which group a row belongs
    value: str
    state: str  # a column of text
    bad_state: str  # the rows in this state are counted beside their group

    @property
    def columns(self) -> list[str]:
        """The columns that the chart reads."""
        return [self.group, self.value, self.state]


TableChart = BarPerRow | NestedBars | LogHistogram | ReliabilityDiagram | DotPerCase
