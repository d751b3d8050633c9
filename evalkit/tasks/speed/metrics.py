"""The metrics of a model's size, and of its speed at one batch size."""

from collections.abc import Callable

from msgspec import Struct

from evalkit.analysis.metric import Metric
from evalkit.tasks.speed.runner import ModelStats
from evalkit.tasks.speed.timing import Timing


class BatchResult(Struct, frozen=True):
    timing: Timing
    peak_bytes: float
    competition: str | None  # for the cores, while it was timed


def _cost(
    name: str, label: str, compute: Callable[[BatchResult], float], meaning: str
) -> Metric[BatchResult]:
    return Metric(name, label, compute, "measure", "lower", meaning=meaning)


def _percentile(p: int) -> Metric[BatchResult]:
    return _cost(
        f"latency_p{p}_ms",
        f"p{p} ms",
        lambda run: run.timing.percentile_ms(p),
        meaning=f"The {p}th percentile of the time of one call",
    )


SIZE: list[Metric[ModelStats]] = [
    Metric(
        "params",
        "Parameters",
        lambda model: model.params,
        "quantity",
        "lower",
        meaning="The number of parameters. Shared ones count once",
    ),
    Metric(
        "macs",
        "MACs",
        lambda model: model.macs,
        "quantity",
        "lower",
        meaning="Multiply-accumulates for one sample",
    ),
    Metric(
        "flops",
        "FLOPs (2 x MACs)",
        lambda model: 2 * model.macs,
        "quantity",
        "lower",
        meaning="Twice `macs`. Many papers print MACs under this name",
    ),
    Metric(
        "thop_macs",
        "MACs by thop",
        lambda model: model.thop_macs,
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
    ),
    _cost(
        "latency_mean_ms",
        "Mean ms",
        lambda run: run.timing.seconds.mean() * 1000,
        meaning="The mean time of one call, on a whole batch",
    ),
    *map(_percentile, (50, 90, 95, 99)),
    _cost(
        "peak_memory_mb",
        "Peak MB",
        lambda run: run.peak_bytes / 1e6,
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
    _cost(
        "first_call_ms",
        "First call ms",
        lambda run: run.timing.first_call * 1000,
        meaning="With `--compile`, the time of the first call, which compiles",
    )
]
