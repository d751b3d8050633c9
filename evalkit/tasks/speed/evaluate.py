"""From a model to the report of its speed and size."""

import platform
from contextlib import AbstractContextManager
from itertools import pairwise
from typing import Any

import numpy as np
from msgspec.structs import replace

from evalkit.analysis.metric import definitions, metric_names, metric_values
from evalkit.compute.devices import is_out_of_memory
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError, counted, short_list
from evalkit.models.model import Model, users_code
from evalkit.report.data import Column, Display, MetricView, Table, TaskReport, count_column
from evalkit.report.fingerprint import Fingerprint
from evalkit.report.table_charts import BarPerRow, LogHistogram
from evalkit.tasks.speed import contention
from evalkit.tasks.speed.device import choose_device
from evalkit.tasks.speed.metrics import COMPILING, SIZE, SPEED, BatchResult
from evalkit.tasks.speed.onnx_runner import OnnxRunner
from evalkit.tasks.speed.options import SpeedOptions
from evalkit.tasks.speed.runner import SHAPE_FIX, ModelRunner
from evalkit.tasks.speed.timing import LEAST_CALLS, Timing, time_calls
from evalkit.tasks.speed.torch_runner import TorchRunner
from evalkit.version import VERSION
from evalkit.warning_codes import ReportWarning, make_warning

Outcome = BatchResult | InputError | None  # of one batch size. None: it does not fit in memory
HISTOGRAM_BINS = 40
BUSY_ATTEMPTS = 3  # at a timing that a gate depends on, while the machine is busy
TIMING_NOTE = (
    "FPS is samples per second at that batch size. Latency is for one call on a whole batch."
)


def evaluate(model: Model, options: SpeedOptions, runtime: Runtime) -> TaskReport:
    kind = OnnxRunner if model.kind == "onnx" else TorchRunner
    device, warnings = choose_device(runtime, for_onnx=model.kind == "onnx")
    runner: ModelRunner = kind(model, options, device)
    if runner.settings["device"] != device and not runtime.may_fall_back:
        raise InputError("this ONNX Runtime cannot use CUDA.", fix="Install onnxruntime-gpu.")
    options = replace(options, compile=runner.settings["compiled"])
    with _running(model, runner, runner.batch_size):
        analysis = runner.analyse()
    sizes = list(dict.fromkeys(options.batch_size or [runner.batch_size]))
    runs = {size: _measure(model, runner, size, options, runtime) for size in sizes}
    finished = [run for run in runs.values() if isinstance(run, BatchResult)]
    failures = [run for run in runs.values() if isinstance(run, InputError)]
    if failures and not finished:
        raise failures[0]
    if not finished:
        device = runner.settings["device"]
        problem = f"it runs out of memory on {device} at batch size {short_list(sizes)}."
        raise InputError(problem, file=model.file, fix="Pass a smaller --batch-size.")

    speed = SPEED + (COMPILING if options.compile else [])
    columns = [metric.column for metric in speed]
    blank = dict.fromkeys(column.name for column in columns)
    rows = [
        metric_values(speed, run) if isinstance(run, BatchResult) else blank | {"batch_size": size}
        for size, run in runs.items()
    ]
    headline = finished[0].timing
    settings = {
        "kind": model.kind,
        "model": model.name,
        "inputs": runner.shapes(headline.batch_size),
        "batch_size": headline.batch_size,
        **runner.settings,
    }
    settings["versions"] |= {"python": platform.python_version(), "evalkit": VERSION}
    return TaskReport(
        task="speed",
        settings=settings,
        counts={"warmup_calls": headline.warmup_calls, "timed_calls": len(headline.seconds)},
        metrics=metric_values(SIZE, analysis) | metric_values(speed, finished[0]),
        warnings=[
            *warnings,
            *analysis.warnings,
            *_untimed_warnings(runs),
            *_timing_warnings(finished),
        ],
        tables=[
            Table(
                "by_batch_size",
                "Timing",
                columns,
                rows,
                TIMING_NOTE,
                chart=BarPerRow(label="batch_size", value="fps"),
            ),
            *analysis.tables,
            _histogram(headline),
        ],
        fingerprint=Fingerprint(
            None,
            ["inputs", "dtype", "autocast", "channels_last", "compiled"],
            ["device_name", "threads"],
        ),
        definitions=[*definitions(SIZE), *columns],
        display=Display(
            title=f"Speed of {model.name}",
            notes=[*_notes(settings), *analysis.notes],
            summary=[MetricView("Size, and work for one sample", metric_names(SIZE))],
            ranked_by="latency_p50_ms",
            compared=[
                "params",
                "macs",
                "fps",
                "latency_p50_ms",
                "latency_p95_ms",
                "peak_memory_mb",
            ],
            page_only=["latency", "layers"] if options.layers_for_page else ["latency"],
        ),
    )


def _histogram(timing: Timing) -> Table:
    """On a log scale, so that a few slow calls leave the rest their detail."""
    logs = np.log(np.maximum(timing.seconds, 1e-9) * 1000)
    counts, edges = np.histogram(logs, HISTOGRAM_BINS, (logs.min() - 1e-3, logs.max() + 1e-3))
    rows = [
        {"from_ms": low, "to_ms": high, "calls": calls}
        for (low, high), calls in zip(
            pairwise(np.exp(edges).tolist()), counts.tolist(), strict=True
        )
    ]
    columns = [
        Column("from_ms", "From ms", "measure", "lower"),
        Column("to_ms", "To ms", "measure", "lower"),
        count_column("calls", "Calls"),
    ]
    title = f"Latency at batch size {timing.batch_size}"
    chart = LogHistogram(start="from_ms", end="to_ms", count="calls", axis_label="Milliseconds")
    return Table("latency", title, columns, rows, chart=chart, chart_only=True)


def _running(model: Model, runner: ModelRunner, batch_size: int) -> AbstractContextManager[None]:
    fix = (
        SHAPE_FIX
        if batch_size == runner.batch_size
        else f"It ran at batch size {runner.batch_size}: leave {batch_size} out of "
        "--batch-size, or let the model and all its inputs take any batch."
    )
    return users_code(
        model.file, f"running {model.name} on {' and '.join(runner.shapes(batch_size))}", fix
    )


def _measure(
    model: Model, runner: ModelRunner, size: int, options: SpeedOptions, runtime: Runtime
) -> Outcome:
    def progress(share: float) -> None:
        runtime.progress(f"Timing batch size {size}", int(100 * share), 100)

    try:
        with _running(model, runner, size), runner.ready(size) as call:
            first_calls = []
            for _ in range(BUSY_ATTEMPTS if options.has_timing_gate else 1):
                before = contention.read_waits()
                timing = time_calls(call, runner.synchronize, size, options, progress)
                first_calls.append(timing.first_call)
                threads = runner.settings["threads"]
                competition = contention.competition(before, contention.read_waits(), threads)
                if not competition:
                    break
            timing = replace(timing, first_call=first_calls[0])  # later attempts start warm
            return BatchResult(timing, runner.peak_bytes(call), competition)
    except InputError as error:
        if error.__cause__ and is_out_of_memory(error.__cause__):
            return None
        error.__cause__ = error.__context__ = None  # their tracebacks hold the batch's tensors
        return error.with_traceback(None)


def _untimed_warnings(runs: dict[int, Outcome]) -> list[ReportWarning]:
    """Gates are meant for the first batch size, and must not be judged at another."""
    warnings = []
    for position, (size, run) in enumerate(runs.items()):
        affects = metric_names([*SPEED, *COMPILING]) if position == 0 else []
        advice = " Put a size that runs first in --batch-size." if position == 0 else ""
        if run is None:
            message = f"Batch size {size} does not fit in memory, and was not timed.{advice}"
            warnings.append(make_warning("out_of_memory", message, affects=affects))
        elif isinstance(run, InputError):
            message = f"Batch size {size} was not timed. {run.located} {run.fix}"
            warnings.append(make_warning("batch_size_failed", message, position == 0, affects))
    return warnings


def _timing_warnings(finished: list[BatchResult]) -> list[ReportWarning]:
    warnings = []
    if busy := [run for run in finished if run.competition]:
        sizes = short_list([run.timing.batch_size for run in busy])
        message = f"The machine was busy, so the times at batch size {sizes} are too long."
        warnings.append(make_warning("busy_machine", f"{message} {busy[0].competition}"))
    timings = [run.timing for run in finished]
    for timing in timings:
        if evidence := timing.noise():
            message = (
                f"The run at batch size {timing.batch_size} was noisy: {evidence}. Stop other work "
                "on this machine, or raise --warmup and --seconds."
            )
            warnings.append(make_warning("noisy_timing", message))
    if (fewest := min(len(timing.seconds) for timing in timings)) < LEAST_CALLS:
        message = (
            f"The timing has only {counted(fewest, 'call')}, too few to judge its noise. Raise "
            "--iterations."
        )
        warnings.append(make_warning("few_iterations", message))
    return warnings


def _notes(settings: dict[str, Any]) -> list[str]:
    tf32 = " and ".join(name for name, on in settings["tf32"].items() if on)
    modes = [
        settings["dtype"],
        *([f"autocast to {settings['autocast']}"] if settings["autocast"] else []),
        f"TF32 allowed for {tf32}" if tf32 else "no TF32",
        counted(settings["threads"], "thread"),
        *(name.replace("_", " ") for name in ("channels_last", "compiled") if settings[name]),
    ]
    return [
        f"Input {' and '.join(settings['inputs'])}",
        f"On {settings['device']} ({settings['device_name']}); {', '.join(modes)}",
        ", ".join(f"{name} {version}" for name, version in settings["versions"].items()),
    ]
