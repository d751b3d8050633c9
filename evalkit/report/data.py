"""The one report that every task produces and every output format shows."""

import math
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from evalkit.io.classes import Classes
from evalkit.report.fingerprint import Fingerprint
from evalkit.report.statistics import Comparison, Interval, Value, Verdict
from evalkit.warning_codes import ReportWarning

SCHEMA_VERSION = 1

Unit = Literal["fraction", "number", "count", "quantity", "measure", "setting", "exact", "text"]


class Column(Struct, frozen=True):
    """A figure, or any other column of a table: declared once, beside its arithmetic."""

    name: str
    label: str
    unit: Unit = "fraction"
    better: Literal["higher", "lower"] | None = "higher"


def count_column(name: str, label: str) -> Column:
    return Column(name, label, "count", None)


def text_column(name: str, label: str) -> Column:
    return Column(name, label, "text", None)


class Table(Struct):
    name: str
    title: str
    columns: list[Column]
    rows: list[dict[str, Any]]
    note: str = ""
    sideways: bool = False  # best shown with a column for each row
    lead: int | None = None  # so many rows are shown, unless all are asked for
    role: Literal["summary", "explanation", "examples"] = "summary"


class Confusion(Struct):
    """A sparse confusion matrix: rows are true classes, columns predicted ones."""

    title: str
    labels: list[str]
    cells: list[tuple[int, int, int]]  # row, column, count; only counts above zero
    background: bool = False  # whether the last label stands for "nothing there"

    @classmethod
    def of(cls, title: str, names: list[str], cells: Any, background: bool = False) -> "Confusion":
        """From a (cells, 3) array."""
        labels = [*names, "background"] if background else names
        return cls(title, labels, list(zip(*cells.T.tolist(), strict=True)), background)


class Curve(Struct):
    """Precision against recall ("pr"), or true against false positive rate ("roc")."""

    kind: Literal["pr", "roc"]
    class_id: int | str | None  # None: the mean over classes
    x: list[float]
    y: list[float]
    iou: float | None = None


class MetricView(Struct):
    """Figures that a person should see side by side."""

    title: str
    columns: list[str]
    averages: list[str] = []  # rows under the classes: "macro" shows each `macro_<column>` metric


class Display(Struct):
    """What to put in front of a person first. It holds no results."""

    title: str
    notes: list[str]  # how the input was read
    summary: list[MetricView]  # of `metrics`
    class_views: list[MetricView] = []  # of `classes`
    weakest_by: str | None = None  # the per-class figure that picks the weakest classes
    compared: list[str] = []  # the metrics that get intervals and paired tests by default
    compared_by_class: list[str] = []
    page_only: list[str] = []  # the tables that were made for pictures, not asked for


class Slice(Struct, kw_only=True):
    """The figures of the samples that have one value in one column of a table."""

    column: str
    value: str
    support: int  # samples
    members: str  # a hash of which they are
    metrics: dict[str, Value]
    classes: list[dict[str, Any]]
    intervals: list[Interval] = []
    comparison: Comparison | None = None
    members_by_id: str | None = None  # a hash of which they are, whatever their order

    @property
    def name(self) -> str:
        return f"{self.column}={self.value}"


class ReportData(Struct, kw_only=True):
    schema_version: int = SCHEMA_VERSION
    task: str
    settings: dict[str, Any]
    counts: dict[str, int]  # the size of the input: examples, images, objects...
    metrics: dict[str, Value]
    classes: list[dict[str, Any]] = []
    warnings: list[ReportWarning] = []
    gates: list[Verdict] = []
    intervals: list[Interval] = []
    comparison: Comparison | None = None
    slices: list[Slice] = []
    tables: list[Table] = []
    confusion: Confusion | None = None
    curves: list[Curve] = []
    fingerprint: Fingerprint = Fingerprint()
    definitions: list[Column]  # of every key in `metrics` and `classes`
    display: Display

    @property
    def sample_noun(self) -> str:
        return "examples" if "examples" in self.counts else "images"

    @property
    def declared(self) -> dict[str, Column]:
        return {metric.name: metric for metric in self.definitions}

    @property
    def class_table(self) -> Classes:
        return Classes(*([row[key] for row in self.classes] for key in ("id", "name")))

    @property
    def blocked(self) -> bool:
        return any(verdict.blocks for verdict in self.gates)

    @property
    def suspected_mistakes(self) -> list[str]:
        return list(dict.fromkeys(warning.code for warning in self.warnings if warning.suspect))

    @property
    def gates_worst_first(self) -> list[Verdict]:
        return sorted(self.gates, key=lambda verdict: (not verdict.blocks, verdict.passed))

    def within(self, part: Slice) -> "ReportData":
        """A slice as a report, for what reads figures, intervals and comparisons."""
        return replace(
            self,
            counts={self.sample_noun: part.support},
            metrics=part.metrics,
            classes=part.classes,
            intervals=part.intervals,
            comparison=part.comparison,
            slices=[],
        )


def defined(value: Any) -> Value:
    """A scalar for a report: a plain number, or None where arithmetic left NaN."""
    number = value.item() if hasattr(value, "item") else value
    return None if number is None or math.isnan(number) else number
