"""The report that every task produces and every output format shows."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Self

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from evalkit.io.classes.table import Classes
from evalkit.report.fingerprint import Fingerprint
from evalkit.report.metric_roles import FalseAlarms, MachineTime, MetricRole
from evalkit.report.statistics import ClassId, Comparison, Interval, Value, Verdict
from evalkit.report.table_charts import TableChart
from evalkit.warning_codes import ReportWarning

SCHEMA_VERSION = 1
SLICE_METRICS = 5  # how many of a report's `compared` metrics are shown for each slice
DEVIATION = "_std"  # ends the name of a metric's standard deviation over runs
BACKEND_NOTE = "Computed on"  # begins the note on the device and the backend, which --full shows
CLASS_COLUMNS = ("class", "truth", "predicted")  # in any table, these hold the names of classes

# How a value is written. `render/tables/metrics.py` has the digits of each unit.
Unit = Literal["fraction", "number", "count", "quantity", "measure", "setting", "exact", "text"]
Direction = Literal["higher", "lower"] | None
Role = Literal["summary", "explanation", "examples", "choice", "by_class"]


class Column(Struct, frozen=True):
    """How a metric, or any other column of a table, is labelled and shown."""

    name: str
    label: str
    unit: Unit = "fraction"
    better: Direction = "higher"
    bounds: tuple[float, float] | UnsetType = UNSET  # of a metric whose unit does not imply them
    role: MetricRole | None = None  # of a metric

    @property
    def depends_on_machine(self) -> bool:
        """Whether a faster machine would give the metric another value."""
        return isinstance(self.role, MachineTime)

    @property
    def needs_truth(self) -> bool:
        """Whether a class needs ground truth to be judged by the metric."""
        return not isinstance(self.role, FalseAlarms)

    @property
    def sign(self) -> int:
        """The factor, 1 or -1, that makes a better value a larger one."""
        return -1 if self.better == "lower" else 1

    @property
    def possible_values(self) -> tuple[float, float]:
        """The lowest and the highest value of a metric."""
        if self.bounds is not UNSET:
            return self.bounds
        if self.unit == "fraction":
            return 0, 1
        if self.unit == "number" and self.better != "lower":  # unlike a loss, it may be negative
            return -math.inf, math.inf
        return 0, math.inf


def count_column(name: str, label: str) -> Column:
    """A column of whole numbers, in which neither more nor fewer is better."""
    return Column(name, label, "count", None)


def text_column(name: str, label: str) -> Column:
    """A column of text, such as names."""
    return Column(name, label, "text", None)


class Table(Struct, frozen=True):
    """A table of results, which also declares how it is charted and where it belongs."""

    name: str
    title: str
    columns: list[Column]
    rows: list[dict[str, Any]]
    note: str = ""
    sideways: bool = False  # best shown with a column for each row
    lead: int | None = None  # how many rows are shown without --full
    role: Role = "summary"  # decides where in the output it stands
    chart: TableChart | None = None
    chart_only: bool = False  # the page shows its chart, and not its rows
    per_case: bool = False  # it has its own section on the page, and is what a CSV file holds
    # The columns that name a class, besides those in CLASS_COLUMNS.
    class_columns: list[str] = []
    full_only: bool = False  # the terminal and Markdown show it only with --full
    total_first: bool = False  # its first row repeats overall metrics, so only --full shows that
    section: str | UnsetType = UNSET  # its heading on the page, in place of that of its role

    def column(self, name: str) -> Column:
        """The column with this name. Raises `KeyError` if there is none."""
        return {column.name: column for column in self.columns}[name]


class Confusion(Struct, frozen=True):
    """A sparse confusion matrix: rows are true classes, columns predicted ones."""

    title: str
    labels: list[str]
    cells: list[tuple[int, int, int]]  # row, column, count; only counts above zero
    background: bool = False  # whether the last label stands for "nothing there"

    @classmethod
    def of(cls, title: str, names: list[str], cells: Any, background: bool = False) -> "Confusion":
        """The matrix of a (cells, 3) array that has a row, a column and a count for each cell."""
        labels = [*names, "background"] if background else names
        rows, columns, counts = cells.T.tolist()
        return cls(title, labels, list(zip(rows, columns, counts, strict=True)), background)


class Curve(Struct, frozen=True):
    """Precision against recall ("pr"), or true against false positive rate ("roc")."""

    kind: Literal["pr", "roc"]
    class_id: int | str | None  # None: the mean over classes
    x: list[float]
    y: list[float]
    iou: float | None = None


class AppliedThreshold(Struct, frozen=True):
    """The threshold that the run gave to one class, and what it counts."""

    threshold: float
    tp: int
    fp: int


class ThresholdCounts(Struct, frozen=True):
    """What one class, or all together, would count at each threshold of a sweep."""

    class_id: int | str | None
    option: str  # what to type for a threshold, which takes the place of the last {}
    support: int
    tp: list[int]
    fp: list[int]
    good_images: int = 0  # where a false positive is a good image that is rejected
    applied: AppliedThreshold | None = None  # if it is not that of the sweep


class Sweep(Struct, frozen=True):
    """The counts at a range of thresholds, from which the page's sliders work."""

    thresholds: list[float]  # ascending
    applied: float | None  # the one of this report, if it has one for all classes
    classes: list[ThresholdCounts]


class MetricView(Struct, frozen=True):
    """Metrics that a person should see side by side."""

    title: str
    columns: list[str]
    averages: list[str] = []  # rows under the classes: "macro" shows each `macro_<column>` metric
    full_only: bool = False  # the terminal and Markdown show it only with --full


class Display(Struct, frozen=True):
    """What to put in front of a person first. It holds no results."""

    title: str
    notes: list[str]  # how the input was read
    summary: list[MetricView]  # of `metrics`
    class_views: list[MetricView] = []  # of `classes`
    weakest_by: str | None = None  # the per-class metric that picks the weakest classes
    compared: list[str] = []  # the metrics that get intervals and paired tests by default
    compared_by_class: list[str] = []
    page_only: list[str] = []  # the tables that were made for pictures, not asked for
    ranked_by: str | None = None  # the metric that ranks models, if not the first of `compared`
    # What the model costs, to weigh against its quality. Each cost lists the metrics that can stand
    # for it, the preferred one first.
    costs: list[list[str]] = []
    # The report's first sentence, in which {name} stands for a metric. By default it gives the
    # headline's value.
    opening: str = ""

    @property
    def has_headline(self) -> bool:
        """Whether any metric ranks models."""
        return bool(self.ranked_by or self.compared)

    @property
    def headline(self) -> str:
        """The name of the metric that ranks models, and that a conclusion speaks of."""
        return self.ranked_by or self.compared[0]


class Slice(Struct, frozen=True, kw_only=True):
    """The metrics of the samples that have one value in one column of a table."""

    column: str
    value: str
    support: int  # samples
    members: str  # a hash of its samples
    metrics: dict[str, Value]
    classes: list[dict[str, Any]]
    intervals: list[Interval] = []
    comparison: Comparison | None = None
    members_by_id: str | None = None  # a hash of its samples that ignores their order

    @property
    def name(self) -> str:
        """The slice as a gate names it, such as "light=night"."""
        return f"{self.column}={self.value}"


class ModelDetails(Struct, frozen=True):
    """What a leaderboard needs to show a model as its own report, besides its metrics."""

    title: str
    notes: list[str]
    settings: dict[str, Any]
    counts: dict[str, int]
    warnings: list[ReportWarning]


class ModelEntry(Struct, frozen=True, kw_only=True):
    """One of several models on the same ground truth."""

    name: str
    value: Value  # of the metric that ranks them
    metrics: dict[str, Value]
    classes: list[dict[str, Any]] = []
    interval: tuple[float, float] | None = None  # 95%, of `value`
    passed: bool = True  # no gate failed
    failures: list[str] = []  # the checks that failed
    # Against the leader, whose report this is. None where no paired test was made.
    standing: Literal["better", "tied", "worse"] | None = None
    p_value: float | None = None  # corrected for all pairs of models
    pareto: list[str] = []  # the costs at which no other model is as good and as cheap
    details: ModelDetails | None = None


class Leaderboard(Struct, frozen=True):
    """How `models` were ranked. The leader is the best that passes, or else the best."""

    rank_by: Column
    leader: str
    recommended: str | None  # the leader, if it passed
    costs: list[Column] = []  # of speed and size, where saved reports gave them


class Run(Struct, frozen=True):
    """One fold or seed. Its classes are in the order of the report's."""

    name: str
    counts: dict[str, int]
    metrics: dict[str, Value]
    classes: list[dict[str, Any]]
    slices: list[Slice] = []
    outlying: bool = False


def extremes(runs: Sequence[Run], metric: str, row: int | None = None) -> tuple[float, float]:
    """A metric's lowest and highest value over the runs, or NaN for both if no run has one.

    With `row`, they are those of the class in that row of the report.
    """
    if row is None:
        values = [run.metrics.get(metric) for run in runs]
    else:
        values = [run.classes[row].get(metric) for run in runs]
    known = [value for value in values if value is not None]
    if not known:
        return math.nan, math.nan
    return min(known), max(known)


class Statistics(NamedTuple):
    """What analysis has measured beyond the metrics themselves. Gates are judged on it."""

    intervals: Sequence[Interval] = ()
    comparison: Comparison | None = None
    slices: Sequence[Slice] = ()
    runs: Sequence[Run] = ()


class TaskReport(Struct, frozen=True, kw_only=True):
    """The part of a report that a task computes."""

    task: str
    settings: dict[str, Any]
    counts: dict[str, int]  # the size of the input: examples, images, objects...
    metrics: dict[str, Value]
    classes: list[dict[str, Any]] = []
    warnings: list[ReportWarning] = []
    tables: list[Table] = []
    confusion: Confusion | None = None
    curves: list[Curve] = []
    fingerprint: Fingerprint = Fingerprint()
    definitions: list[Column]  # of every key in `metrics` and `classes`
    display: Display
    advice: str = ""  # a sentence on the step that would gain most

    @property
    def sample_noun(self) -> str:
        """The word for the samples, which is also their key in `counts`."""
        return "examples" if "examples" in self.counts else "images"

    @property
    def declared(self) -> dict[str, Column]:
        """The definition of each metric, by its name."""
        return {metric.name: metric for metric in self.definitions}

    @property
    def timing_metrics(self) -> list[str]:
        """The metrics that depend on the machine's speed."""
        return [metric.name for metric in self.definitions if metric.depends_on_machine]

    @property
    def class_table(self) -> Classes:
        """The ids and names of the classes, in the order of their rows."""
        ids = [row["id"] for row in self.classes]
        names = [row["name"] for row in self.classes]
        return Classes(ids, names)

    @property
    def class_names(self) -> dict[ClassId, str]:
        """The name of each class, by its id."""
        return {row["id"]: row["name"] for row in self.classes}

    def within(self, part: Slice) -> Self:
        """The same report with a slice's metrics."""
        counts = {self.sample_noun: part.support}
        return replace(self, counts=counts, metrics=part.metrics, classes=part.classes)


class ReportData(TaskReport, frozen=True, kw_only=True):
    """The whole report, as the JSON file holds it. `evalkit.Report` wraps it for users."""

    schema_version: int = SCHEMA_VERSION
    gates: list[Verdict] = []
    intervals: list[Interval] = []
    comparison: Comparison | None = None
    slices: list[Slice] = []
    name: str | None = None  # of the model
    leaderboard: Leaderboard | None = None
    models: list[ModelEntry] = []  # the best first
    runs: list[Run] = []
    inputs: dict[str, list[str]] = {}  # file names: "predictions" and "truth", or "reports"
    sweep: Sweep | None = None
    commit: str | None = None  # as --commit gave it
    date: str | None = None  # as --date gave it, in ISO 8601

    @property
    def statistics(self) -> Statistics:
        """The parts that gates are judged on, besides the metrics."""
        return Statistics(self.intervals, self.comparison, self.slices, self.runs)

    @property
    def blocked(self) -> bool:
        """Whether any gate fails the run."""
        return any(verdict.blocks for verdict in self.gates)

    @property
    def suspected_mistakes(self) -> list[str]:
        """The codes of the warnings that point to a mistake in the input, each once."""
        return list(dict.fromkeys(warning.code for warning in self.warnings if warning.suspect))

    @property
    def gates_worst_first(self) -> list[Verdict]:
        """The gates that fail the run, then the others that did not pass, then the rest."""
        return sorted(self.gates, key=lambda verdict: (not verdict.blocks, verdict.passed))


def defined(value: Any) -> Value:
    """A scalar for a report: a plain number, or None where arithmetic left NaN."""
    number = value.item() if hasattr(value, "item") else value
    if number is None or math.isnan(number):
        return None
    return number
