"""Measuring a model: counting its work, and timing it at each batch size."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from msgspec.structs import replace

from evalkit.compute.devices import is_out_of_memory
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError, short_list
from evalkit.models.device import choose_device
from evalkit.models.model import Model
from evalkit.models.user_code import users_code
from evalkit.report.data import TaskReport
from evalkit.tasks.speed import contention
from evalkit.tasks.speed.metrics import BatchOutcome, BatchResult
from evalkit.tasks.speed.onnx_runner import OnnxRunner
from evalkit.tasks.speed.options import SpeedOptions
from evalkit.tasks.speed.report import speed_report
from evalkit.tasks.speed.runner import SHAPE_FIX, ModelRunner
from evalkit.tasks.speed.timing import time_calls
from evalkit.tasks.speed.timing_warnings import timing_warnings
from evalkit.tasks.speed.torch_runner import TorchRunner

BUSY_ATTEMPTS = 3  # how often a timing that a gate depends on is tried, while the machine is busy


def evaluate(model: Model, options: SpeedOptions, runtime: Runtime) -> TaskReport:
    """The report of a model's size and speed."""
    is_onnx = model.kind == "onnx"
    device, device_warnings = choose_device(runtime, is_onnx, "the model was timed on the CPU")
    runner_class = OnnxRunner if is_onnx else TorchRunner
    runner: ModelRunner = runner_class(model, options, device)
    if runner.settings.device != device and not runtime.may_fall_back:
        raise InputError("this ONNX Runtime cannot use CUDA.", fix="Install onnxruntime-gpu.")
    # The model's file may have compiled it without --compile.
    options = replace(options, compile=runner.settings.compiled)

    with _running(model, runner, runner.batch_size):
        stats = runner.analyse()
    sizes = dict.fromkeys(options.batch_size or [runner.batch_size])
    outcomes = {size: _measure(model, runner, size, options, runtime) for size in sizes}
    _refuse_if_none_ran(outcomes, model, runner.settings.device)

    warnings = [*device_warnings, *stats.warnings, *timing_warnings(outcomes)]
    return speed_report(model, runner, stats, outcomes, warnings, options.layers_for_page)


def _running(model: Model, runner: ModelRunner, batch_size: int) -> AbstractContextManager[None]:
    """A context that reports any failure as the model's, at this batch size."""
    if batch_size == runner.batch_size:
        fix = SHAPE_FIX
    else:
        fix = (
            f"It ran at batch size {runner.batch_size}: leave {batch_size} out of "
            "--batch-size, or let the model and all its inputs take any batch."
        )
    shapes = " and ".join(runner.shapes(batch_size))
    return users_code(model.file, f"running {model.name} on {shapes}", fix)


def _measure(
    model: Model, runner: ModelRunner, size: int, options: SpeedOptions, runtime: Runtime
) -> BatchOutcome:
    try:
        with _running(model, runner, size), runner.ready(size) as call:
            return _time_batch(call, runner, size, options, runtime)
    except InputError as error:
        if error.__cause__ and is_out_of_memory(error.__cause__):
            return None
        # The tracebacks hold the batch's tensors, whose memory the next batch size needs.
        error.__cause__ = None
        error.__context__ = None
        return error.with_traceback(None)


def _time_batch(
    call: Callable[[], object],
    runner: ModelRunner,
    size: int,
    options: SpeedOptions,
    runtime: Runtime,
) -> BatchResult:
    def progress(share: float) -> None:
        runtime.progress(f"Timing batch size {size}", int(100 * share), 100)

    attempts = BUSY_ATTEMPTS if options.has_timing_gate else 1
    timings = []
    for _ in range(attempts):
        before = contention.read_waits()
        timings.append(time_calls(call, runner.synchronize, size, options, progress))
        after = contention.read_waits()
        competition = contention.competition(before, after, runner.settings.threads)
        if not competition:
            break
    timing = replace(timings[-1], first_call=timings[0].first_call)  # later attempts start warm
    return BatchResult(timing, runner.peak_bytes(call), competition)


def _refuse_if_none_ran(outcomes: dict[int, BatchOutcome], model: Model, device: str) -> None:
    if any(isinstance(outcome, BatchResult) for outcome in outcomes.values()):
        return
    for outcome in outcomes.values():
        if isinstance(outcome, InputError):
            raise outcome
    problem = f"it runs out of memory on {device} at batch size {short_list(list(outcomes))}."
    raise InputError(problem, file=model.file, fix="Pass a smaller --batch-size.")
