"""The metrics of a model's size, and of its speed at one batch size."""

from collections.abc import Callable

from msgspec import Struct

from evalkit.analysis.metric import Metric
from evalkit.errors import InputError
from evalkit.report.metric_roles import MachineTime
from evalkit.tasks.speed.counting.stats import ModelStats
from evalkit.tasks.speed.timing import MS_PER_SECOND, Timing

BYTES_PER_MB = 1e6


class BatchResult(Struct, frozen=True):
    """What was measured at one batch size."""

    timing: Timing
    peak_bytes: float
    competition: str | None  # what else used the cores while it was timed, and what to do about it


# A batch size has a result, or the model's error, or None if it does not fit in memory.
BatchOutcome = BatchResult | InputError | None


def _time(
    name: str, label: str, compute: Callable[[BatchResult], float], meaning: str
) -> Metric[BatchResult]:
    return Metric(name, label, compute, "measure", "lower", meaning=meaning, role=MachineTime())


def _percentile(percent: int) -> Metric[BatchResult]:
    return _time(
        f"latency_p{percent}_ms",
        f"p{percent} ms",
        lambda run: run.timing.percentile_ms(percent),
        meaning=f"The {percent}th percentile of the time of one call",
    )


SIZE: list[Metric[ModelStats]] = [
    Metric(
        "params",
        "Parameters",
        lambda stats: stats.params,
        "quantity",
        "lower",
        meaning="The number of parameters. Shared ones count once",
    ),
    Metric(
        "weights_mb",
        "Weights MB",
        lambda stats: stats.weight_bytes / BYTES_PER_MB,
        "measure",
        "lower",
        meaning="The size of the parameters and buffers in the type that was timed, in 10⁶ bytes",
    ),
    Metric(
        "macs",
        "MACs",
        lambda stats: stats.macs,
        "quantity",
        "lower",
        meaning="Multiply-accumulates for one sample",
    ),
    Metric(
        "flops",
        "FLOPs (2 x MACs)",
        lambda stats: 2 * stats.macs,
        "quantity",
        "lower",
        meaning="Twice `macs`. Many papers print MACs under this name",
    ),
    Metric(
        "thop_macs",
        "MACs by thop",
        lambda stats: stats.thop_macs,
        "quantity",
        "lower",
        meaning="MACs as the thop package counts them, which papers often quote",
    ),
]
SPEED: list[Metric[BatchResult]] = [
    Metric(
        "batch_size",
        "Batch",
        lambda run: run.timing.batch_size,
        "count",
        None,
        meaning="The batch size that these timings are for",
    ),
    Metric(
        "fps",
        "FPS",
        lambda run: run.timing.fps(),
        "measure",
        meaning="Samples divided by the total time",
        role=MachineTime(),
    ),
    _time(
        "latency_mean_ms",
        "Mean ms",
        lambda run: run.timing.seconds.mean() * MS_PER_SECOND,
        meaning="The mean time of one call, on a whole batch",
    ),
    *map(_percentile, (50, 90, 95, 99)),
    Metric(
        "peak_memory_mb",
        "Peak MB",
        lambda run: run.peak_bytes / BYTES_PER_MB,
        "measure",
        "lower",
        meaning="Weights, inputs and working memory of one call, in 10⁶ bytes",
    ),
    Metric(
        "iterations",
        "Calls",
        lambda run: len(run.timing.seconds),
        "count",
        None,
        meaning="The number of timed calls",
    ),
]
COMPILING = [
    _time(
        "first_call_ms",
        "First call ms",
        lambda run: run.timing.first_call * MS_PER_SECOND,
        meaning="With `--compile`, the time of the first call, which compiles",
    )
]
