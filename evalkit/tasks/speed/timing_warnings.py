"""Warnings about the batch sizes that were not timed, and the timings that cannot be trusted."""

from evalkit.analysis.metric import metric_names
from evalkit.errors import InputError, counted, short_list
from evalkit.tasks.speed.metrics import COMPILING, SPEED, BatchOutcome, BatchResult
from evalkit.tasks.speed.timing import LEAST_CALLS, Timing
from evalkit.warning_codes import ReportWarning, make_warning


def timing_warnings(outcomes: dict[int, BatchOutcome]) -> list[ReportWarning]:
    """The warnings for the outcomes by batch size, of which at least one must be a result."""
    warnings = []
    results = []
    for position, (size, outcome) in enumerate(outcomes.items()):
        if isinstance(outcome, BatchResult):
            results.append(outcome)
        else:
            warnings.append(_untimed_warning(size, outcome, is_first=position == 0))
    warnings += _busy_warnings(results)
    warnings += _noise_warnings([result.timing for result in results])
    return warnings


def _untimed_warning(size: int, error: InputError | None, is_first: bool) -> ReportWarning:
    # Gates are meant for the first batch size, and must not be judged at another.
    affects = metric_names([*SPEED, *COMPILING]) if is_first else []
    if error is not None:
        message = f"Batch size {size} was not timed. {error.located} {error.fix}"
        return make_warning("batch_size_failed", message, suspect=is_first, affects=affects)
    message = f"Batch size {size} does not fit in memory, and was not timed."
    if is_first:
        message += " Put a size that runs first in --batch-size."
    return make_warning("out_of_memory", message, affects=affects)


def _busy_warnings(results: list[BatchResult]) -> list[ReportWarning]:
    busy = [result for result in results if result.competition]
    if not busy:
        return []
    sizes = short_list([result.timing.batch_size for result in busy])
    message = f"The machine was busy, so the times at batch size {sizes} are too long."
    return [make_warning("busy_machine", f"{message} {busy[0].competition}")]


def _noise_warnings(timings: list[Timing]) -> list[ReportWarning]:
    warnings = []
    for timing in timings:
        if evidence := timing.noise():
            message = (
                f"The run at batch size {timing.batch_size} was noisy: {evidence}. Stop other work "
                "on this machine, or raise --warmup and --seconds."
            )
            warnings.append(make_warning("noisy_timing", message))
    fewest_calls = min(len(timing.seconds) for timing in timings)
    if fewest_calls < LEAST_CALLS:
        message = (
            f"The timing has only {counted(fewest_calls, 'call')}, too few to judge its noise. "
            "Raise --iterations."
        )
        warnings.append(make_warning("few_iterations", message))
    return warnings
