"""The report of a model's size and speed: its settings, tables and notes."""

import platform
from itertools import pairwise

import numpy as np
from msgspec.structs import asdict, replace

from evalkit.analysis.metric import Metric, definitions, metric_names, metric_values
from evalkit.errors import counted
from evalkit.models.model import Model
from evalkit.report.data import Column, Display, MetricView, Table, TaskReport, count_column
from evalkit.report.fingerprint import Fingerprint
from evalkit.report.table_charts import BarPerRow, LogHistogram
from evalkit.tasks.speed.advice import advice
from evalkit.tasks.speed.counting.stats import ModelStats
from evalkit.tasks.speed.metrics import COMPILING, SIZE, SPEED, BatchOutcome, BatchResult
from evalkit.tasks.speed.runner import ModelRunner, RunnerSettings
from evalkit.tasks.speed.timing import MS_PER_SECOND, Timing
from evalkit.version import VERSION
from evalkit.warning_codes import ReportWarning

HISTOGRAM_BINS = 40
HISTOGRAM_MARGIN = 1e-3  # on the log scale. It gives the bins a width even if all calls are equal
SHORTEST_SECONDS = 1e-9  # takes the place of 0, which has no logarithm
COMPARED_METRICS = (
    *("params", "weights_mb", "macs"),
    *("fps", "latency_p50_ms", "latency_p95_ms", "peak_memory_mb"),
)
OPENING = (
    "At batch size {batch_size}, a call takes {latency_p50_ms} ms (median), and the model runs "
    "{fps} samples a second."
)
COSTS = [
    ["latency_p95_ms", "latency_p50_ms", "latency_mean_ms"],  # a percentile needs enough calls
    ["peak_memory_mb"],
    ["params"],
    ["weights_mb"],
    ["flops"],
]
TIMING_NOTE = (
    "FPS is samples per second at that batch size. Latency is for one call on a whole batch."
)


def speed_report(
    model: Model,
    runner: ModelRunner,
    stats: ModelStats,
    outcomes: dict[int, BatchOutcome],
    warnings: list[ReportWarning],
    layers_for_page: bool,
) -> TaskReport:
    """The report of a measured model. Its `metrics` are those of the first batch size that ran."""
    headline = next(outcome for outcome in outcomes.values() if isinstance(outcome, BatchResult))
    timing = headline.timing
    shapes = runner.shapes(timing.batch_size)
    settings = _with_all_versions(runner.settings, stats)
    speed_metrics = list(SPEED)
    if settings.compiled:
        speed_metrics += COMPILING
    page_only = ["latency"]
    if layers_for_page:
        page_only.append("layers")

    batch_sizes = _batch_size_table(outcomes, speed_metrics)
    return TaskReport(
        task="speed",
        settings={
            "kind": model.kind,
            "model": model.name,
            "inputs": shapes,
            "batch_size": timing.batch_size,
            **asdict(settings),
        },
        counts={"warmup_calls": timing.warmup_calls, "timed_calls": len(timing.seconds)},
        metrics=metric_values(SIZE, stats) | metric_values(speed_metrics, headline),
        warnings=warnings,
        tables=[batch_sizes, *stats.tables, _latency_histogram(timing)],
        fingerprint=Fingerprint(
            settings=["inputs", "dtype", "autocast", "channels_last", "compiled"],
            hardware=["device_name", "threads"],
            time_settings=["batch_size"],
        ),
        definitions=[*definitions(SIZE), *batch_sizes.columns],
        display=Display(
            title=f"Speed of {model.name}",
            notes=[*_setup_notes(shapes, settings), *stats.notes],
            summary=[MetricView("Size, and work for one sample", metric_names(SIZE))],
            ranked_by="latency_p50_ms",
            compared=list(COMPARED_METRICS),
            page_only=page_only,
            costs=COSTS,
            opening=OPENING,
        ),
        advice=advice(batch_sizes, timing.batch_size, stats.tables),
    )


def _with_all_versions(settings: RunnerSettings, stats: ModelStats) -> RunnerSettings:
    versions = settings.versions | stats.versions
    versions["python"] = platform.python_version()
    versions["evalkit"] = VERSION
    return replace(settings, versions=versions)


def _batch_size_table(
    outcomes: dict[int, BatchOutcome], metrics: list[Metric[BatchResult]]
) -> Table:
    columns = [metric.column for metric in metrics]
    blank_row = dict.fromkeys(column.name for column in columns)
    rows = []
    for size, outcome in outcomes.items():
        if isinstance(outcome, BatchResult):
            rows.append(metric_values(metrics, outcome))
        else:
            rows.append(blank_row | {"batch_size": size})
    chart = BarPerRow(label="batch_size", value="fps")
    return Table("by_batch_size", "Timing", columns, rows, TIMING_NOTE, chart=chart)


def _latency_histogram(timing: Timing) -> Table:
    """The bins are on a log scale, so that a few slow calls do not squeeze the rest into one."""
    log_ms = np.log(np.maximum(timing.seconds, SHORTEST_SECONDS) * MS_PER_SECOND)
    log_range = (log_ms.min() - HISTOGRAM_MARGIN, log_ms.max() + HISTOGRAM_MARGIN)
    counts, log_edges = np.histogram(log_ms, HISTOGRAM_BINS, log_range)
    bins = pairwise(np.exp(log_edges).tolist())
    rows = [
        {"from_ms": low, "to_ms": high, "calls": calls}
        for (low, high), calls in zip(bins, counts.tolist(), strict=True)
    ]
    columns = [
        Column("from_ms", "From ms", "measure", "lower"),
        Column("to_ms", "To ms", "measure", "lower"),
        count_column("calls", "Calls"),
    ]
    title = f"Latency at batch size {timing.batch_size}"
    chart = LogHistogram(start="from_ms", end="to_ms", count="calls", axis_label="Milliseconds")
    return Table("latency", title, columns, rows, chart=chart, chart_only=True)


def _setup_notes(shapes: list[str], settings: RunnerSettings) -> list[str]:
    modes = [settings.dtype]
    if settings.autocast:
        modes.append(f"autocast to {settings.autocast}")
    tf32_uses = [use for use, is_allowed in settings.tf32.items() if is_allowed]
    if tf32_uses:
        modes.append(f"TF32 allowed for {' and '.join(tf32_uses)}")
    else:
        modes.append("no TF32")
    modes.append(counted(settings.threads, "thread"))
    if settings.channels_last:
        modes.append("channels last")
    if settings.compiled:
        modes.append("compiled")
    return [
        f"Input {' and '.join(shapes)}",
        f"On {settings.device} ({settings.device_name}); {', '.join(modes)}",
        ", ".join(f"{name} {version}" for name, version in settings.versions.items()),
    ]
