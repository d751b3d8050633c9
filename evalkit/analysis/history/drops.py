"""Finding the runs at which a value became worse."""

from collections.abc import Iterator, Sequence

from evalkit.report.data import Column
from evalkit.report.history import Drop, PastRun
from evalkit.report.statistics import Value

TIME_FACTOR = 10  # times vary this much more between runs than counts and sizes do
ROUNDING = 1e-12  # so that 0.91 to 0.90 is not more than 0.01


def find_drops(
    runs: Sequence[PastRun],
    values: Sequence[Value],
    metric: Column,
    min_drop: float,
    class_name: str | None = None,
) -> Iterator[tuple[int, Drop]]:
    """Yield each drop in a series of values, with the position of its run.

    A value is held against the best since the last drop, and not only against the one before. So a
    slow decline is marked too, once it adds up.
    """
    if not metric.better:
        return
    best: float | None = None
    best_label = ""
    for position, (run, value) in enumerate(zip(runs, values, strict=True)):
        if run.starts_anew:
            best = None
        if value is None:
            continue
        if best is not None:
            loss = metric.sign * (best - value)
            if loss > _tolerance(metric, best, min_drop) + ROUNDING:
                yield position, Drop(metric.name, class_name, best, value, best_label)
            elif loss > 0:
                continue
        best = value
        best_label = run.label


def _tolerance(metric: Column, value: float, min_drop: float) -> float:
    """The largest loss from this value that is not marked."""
    if metric.depends_on_machine:
        return TIME_FACTOR * min_drop * abs(value)
    if metric.unit in ("fraction", "number"):
        return min_drop
    return min_drop * abs(value)
