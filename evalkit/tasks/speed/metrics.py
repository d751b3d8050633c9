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


def _cost(name: str, label: str, compute: Callable[[BatchResult], float]) -> Metric[BatchResult]:
    return Metric(name, label, compute, "measure", "lower")


def _percentile(p: int) -> Metric[BatchResult]:
    return _cost(f"latency_p{p}_ms", f"p{p} ms", lambda run: run.timing.percentile_ms(p))


SIZE: list[Metric[ModelStats]] = [
    Metric("params", "Parameters", lambda model: model.params, "quantity", "lower"),
    Metric("macs", "MACs", lambda model: model.macs, "quantity", "lower"),
    Metric("flops", "FLOPs (2 x MACs)", lambda model: 2 * model.macs, "quantity", "lower"),
    Metric("thop_macs", "MACs by thop", lambda model: model.thop_macs, "quantity", "lower"),
]
SPEED: list[Metric[BatchResult]] = [
    Metric("batch_size", "Batch", lambda run: run.timing.batch_size, "count", None),
    Metric("fps", "FPS", lambda run: run.timing.fps(), "measure"),
    _cost("latency_mean_ms", "Mean ms", lambda run: run.timing.seconds.mean() * 1000),
    *map(_percentile, (50, 90, 95, 99)),
    _cost("peak_memory_mb", "Peak MB", lambda run: run.peak_bytes / 1e6),
    Metric("iterations", "Calls", lambda run: len(run.timing.seconds), "count", None),
]
COMPILING = [_cost("first_call_ms", "First call ms", lambda run: run.timing.first_call * 1000)]
