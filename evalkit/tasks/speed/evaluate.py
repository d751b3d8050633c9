"""From a model to the report of its speed and size."""

import platform
from contextlib import AbstractContextManager
from itertools import pairwise
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from evalkit.core import formula
from evalkit.core.devices import is_out_of_memory
from evalkit.core.errors import InputError, counted, listing
from evalkit.core.formula import Formula
from evalkit.core.models import Model, blame
from evalkit.core.report import Display, Metric, Notice, Report, Table, View, count_column
from evalkit.core.runtime import Runtime
from evalkit.core.verdicts import Fingerprint
from evalkit.core.version import VERSION
from evalkit.tasks.speed.onnx_subject import OnnxSubject
from evalkit.tasks.speed.options import SpeedOptions
from evalkit.tasks.speed.subject import SHAPE_FIX, Analysis, Subject
from evalkit.tasks.speed.timing import LEAST_CALLS, Timing, time_calls
from evalkit.tasks.speed.torch_subject import TorchSubject


class Run(Struct, frozen=True):
    timing: Timing
    peak_bytes: float


def _cost(name: str, label: str) -> Metric:
    return Metric(name, label, "measure", "lower")


def _percentile(percent: int) -> Formula[Run]:
    metric = _cost(f"latency_p{percent}_ms", f"p{percent} ms")
    return Formula(metric, lambda run: run.timing.percentile_ms(percent))


SIZE: list[Formula[Analysis]] = [
    Formula(Metric("params", "Parameters", "quantity", "lower"), lambda a: a.params),
    Formula(Metric("macs", "MACs", "quantity", "lower"), lambda a: a.macs),
    Formula(Metric("flops", "FLOPs (2 x MACs)", "quantity", "lower"), lambda a: 2 * a.macs),
    Formula(Metric("thop_macs", "MACs by thop", "quantity", "lower"), lambda a: a.thop_macs),
]
SPEED: list[Formula[Run]] = [
    Formula(count_column("batch_size", "Batch"), lambda run: run.timing.batch_size),
    Formula(Metric("fps", "FPS", "measure"), lambda run: run.timing.fps()),
    Formula(_cost("latency_mean_ms", "Mean ms"), lambda run: run.timing.seconds.mean() * 1000),
    *map(_percentile, (50, 90, 95, 99)),
    Formula(_cost("peak_memory_mb", "Peak MB"), lambda run: run.peak_bytes / 1e6),
    Formula(count_column("iterations", "Calls"), lambda run: len(run.timing.seconds)),
]
COMPILING: list[Formula[Run]] = [
    Formula(_cost("first_call_ms", "First call ms"), lambda run: run.timing.first_call * 1000)
]
HISTOGRAM_BINS = 40
TIMING_NOTE = (
    "FPS is samples a second at that batch size. Latency is for one call on a whole batch."
)


def evaluate(model: Model, options: SpeedOptions, runtime: Runtime) -> Report:
    kind = OnnxSubject if model.kind == "onnx" else TorchSubject
    subject: Subject = kind(model, options, runtime.device)
    options = replace(options, compile=subject.settings["compiled"])
    with _running(model, subject, subject.batch_size):
        analysis = subject.analyse()
    sizes = list(dict.fromkeys(options.batch_sizes or [subject.batch_size]))
    runs = {size: _measure(model, subject, size, options, runtime) for size in sizes}
    finished = [run for run in runs.values() if run]
    if not finished:
        problem = (
            f"it runs out of memory on {subject.settings['device']} at batch size {listing(sizes)}."
        )
        raise InputError(problem, file=model.file, fix="Pass a smaller --batch-size.")

    speed = SPEED + (COMPILING if options.compile else [])
    columns = [f.metric for f in speed]
    blank = dict.fromkeys(column.name for column in columns)
    rows = [
        formula.values(speed, run) if run else blank | {"batch_size": size}
        for size, run in runs.items()
    ]
    headline = finished[0].timing
    settings = {
        "kind": model.kind,
        "model": model.name,
        "inputs": subject.shapes(headline.batch_size),
        "batch_size": headline.batch_size,
        **subject.settings,
    }
    settings["versions"] |= {"python": platform.python_version(), "evalkit": VERSION}
    return Report(
        task="speed",
        settings=settings,
        counts={"warmup_calls": headline.warmup_calls, "timed_calls": len(headline.seconds)},
        metrics=formula.values(SIZE, analysis) | formula.values(speed, finished[0]),
        warnings=[*analysis.notices, *_timing_notices(runs)],
        tables=[
            Table("by_batch_size", "Timing", columns, rows, TIMING_NOTE),
            *analysis.tables,
            _histogram(headline),
        ],
        fingerprint=Fingerprint(
            None,
            ["inputs", "dtype", "channels_last", "compiled"],
            ["device_name", "threads", "backend"],
        ),
        definitions=[*formula.definitions(SIZE), *columns],
        display=Display(
            title=f"Speed of {model.name}",
            notes=_notes(settings),
            summary=[View("Size, and work for one sample", formula.names(SIZE))],
            compared=[
                "params",
                "macs",
                "fps",
                "latency_p50_ms",
                "latency_p95_ms",
                "peak_memory_mb",
            ],
            page_only=["latency", *["layers"] * options.layers_for_page],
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
    columns = [_cost("from_ms", "From ms"), _cost("to_ms", "To ms"), count_column("calls", "Calls")]
    return Table("latency", f"Latency at batch size {timing.batch_size}", columns, rows)


def _running(model: Model, subject: Subject, batch_size: int) -> AbstractContextManager[None]:
    fix = (
        SHAPE_FIX
        if batch_size == subject.batch_size
        else f"It ran at batch size {subject.batch_size}: leave {batch_size} out of "
        "--batch-size, or let the model and all its inputs take any batch."
    )
    return blame(
        model.file, f"running {model.name} on {' and '.join(subject.shapes(batch_size))}", fix
    )


def _measure(
    model: Model, subject: Subject, size: int, options: SpeedOptions, runtime: Runtime
) -> Run | None:
    """None if this batch size does not fit in memory."""

    def progress(share: float) -> None:
        runtime.progress(f"Timing batch size {size}", int(100 * share), 100)

    with _running(model, subject, size):
        try:
            with subject.ready(size) as call:
                timing = time_calls(call, subject.synchronize, size, options, progress)
                return Run(timing, subject.peak_bytes(call))
        except Exception as error:
            if is_out_of_memory(error):
                return None
            raise


def _timing_notices(runs: dict[int, Run | None]) -> list[Notice]:
    notices = []
    if too_large := [size for size, run in runs.items() if run is None]:
        message = f"Batch size {listing(too_large)} does not fit in memory, and has no figures."
        notices.append(Notice("out_of_memory", message))
    timings = [run.timing for run in runs.values() if run]
    for timing in timings:
        if evidence := timing.noise():
            message = (
                f"The run at batch size {timing.batch_size} was noisy: {evidence}. Stop other work "
                "on this machine, or raise --warmup and --seconds."
            )
            notices.append(Notice("noisy_timing", message))
    if (fewest := min(len(timing.seconds) for timing in timings)) < LEAST_CALLS:
        message = (
            f"The timing rests on {counted(fewest, 'call')}, too few to judge its noise. Raise "
            "--iterations."
        )
        notices.append(Notice("few_iterations", message))
    return notices


def _notes(settings: dict[str, Any]) -> list[str]:
    tf32 = " and ".join(name for name, on in settings["tf32"].items() if on)
    modes = [
        settings["dtype"],
        f"TF32 allowed for {tf32}" if tf32 else "no TF32",
        counted(settings["threads"], "thread"),
        *(name.replace("_", " ") for name in ("channels_last", "compiled") if settings[name]),
    ]
    return [
        f"Input {' and '.join(settings['inputs'])}",
        f"On {settings['device']} ({settings['device_name']}); {', '.join(modes)}",
        ", ".join(f"{name} {version}" for name, version in settings["versions"].items()),
    ]
