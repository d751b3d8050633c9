"""`evalkit speed`."""

import ast
import re
from typing import Annotated, Any

from evalkit.cli import console
from evalkit.cli import gate_options as gating
from evalkit.cli import options as shared
from evalkit.cli.options import argument, option
from evalkit.cli.run import run
from evalkit.core.errors import InputError
from evalkit.core.report import Report
from evalkit.core.runtime import Runtime

EXAMPLES = """Examples:

evalkit speed model.py

evalkit speed model.py:UNet --arg classes=2 --input-shape 1,1,128,128

evalkit speed model.py --batch-size 1,8,32 --dtype bfloat16 --layers"""

MODEL, TIMING = "Model", "Timing"
WORDS = {"true": True, "false": False, "none": None, "null": None}


def command(
    model: Annotated[
        str,
        argument(
            "MODEL", "A .py file, which is run (FILE.py:NAME picks a model); or .pt2 or .onnx."
        ),
    ],
    input_shape: Annotated[
        list[str] | None,
        option(
            MODEL,
            "One input, batch first (1,3,224,224); 1,50:int64 gives a type. Repeatable.",
            metavar="SHAPE",
        ),
    ] = None,
    batch_axis: Annotated[
        int, option(MODEL, "1 where the sequence comes first (0).", metavar="N")
    ] = 0,
    arg: Annotated[
        list[str] | None,
        option(MODEL, "An argument for the class or function. Repeatable.", metavar="KEY=VALUE"),
    ] = None,
    weights: Annotated[str | None, option(MODEL, "A state dict to load.", metavar="FILE")] = None,
    dtype: Annotated[
        str | None, option(MODEL, "Cast to float32, float16 or bfloat16.", metavar="TYPE")
    ] = None,
    channels_last: Annotated[
        bool, option(MODEL, "Use that memory format.", "--channels-last")
    ] = False,
    compile: Annotated[bool, option(MODEL, "Time it under torch.compile.", "--compile")] = False,
    batch_size: Annotated[
        str | None, option(TIMING, "Batch sizes to time, such as 1,8,32.", metavar="N,...")
    ] = None,
    seconds: Annotated[
        float | None, option(TIMING, "How long to time each batch size (3).", metavar="NUMBER")
    ] = None,
    iterations: Annotated[
        int | None, option(TIMING, "Time so many calls instead.", metavar="N")
    ] = None,
    warmup: Annotated[
        int | None,
        option(TIMING, "Untimed calls before that (half a second's worth).", metavar="N"),
    ] = None,
    threads: Annotated[
        int | None, option(TIMING, "CPU threads (torch's default).", metavar="N")
    ] = None,
    layers: Annotated[
        bool,
        option("Output", "Show parameters, MACs and share of time for each module.", "--layers"),
    ] = False,
    depth: Annotated[
        int | None, option("Output", "How many levels of modules --layers shows (2).", metavar="N")
    ] = None,
    gate: gating.Gates = None,
    warn: gating.Warn = None,
    baseline: gating.SavedBaseline = None,
    config: gating.Config = None,
    format: shared.FormatOption = shared.Format.table,
    output: shared.OutputOption = None,
    strict: shared.StrictOption = False,
    allow: shared.AllowOption = None,
    device: shared.DeviceOption = "auto",
    backend: shared.BackendOption = shared.Library.auto,
) -> None:
    """Measure a model: FPS, latency, memory, parameters and FLOPs."""
    given = dict(locals())

    def evaluate(runtime: Runtime) -> Report:
        from evalkit.tasks.speed.options import InputSpec, SpeedOptions

        if depth is not None and not layers:
            raise InputError("--depth has no effect without --layers.", fix="Add --layers.")
        options = SpeedOptions(
            inputs=tuple(InputSpec(*_input(text)) for text in input_shape or []),
            batch_sizes=()
            if batch_size is None
            else shared.whole_numbers(batch_size, "--batch-size"),
            batch_axis=batch_axis,
            warmup=warmup,
            iterations=iterations,
            seconds=seconds,
            dtype=dtype,
            channels_last=channels_last,
            compile=compile,
            threads=threads,
            layer_depth=(2 if depth is None else depth) if layers else None,
        )
        arguments, plan = dict(map(_argument, arg or [])), gating.plan(given, "speed")
        from evalkit.api.speed import measure_speed

        with console.shielded_from_users_code():
            return measure_speed(model, arguments, weights, options, plan, runtime)

    run(given, [model, weights], evaluate)


def _input(text: str) -> tuple[tuple[int, ...], str | None]:
    shape, _, dtype = text.partition(":")
    sides = re.sub(r"(?<=\d)x(?=\d)", ",", shape.strip("()[] ,"))
    return shared.whole_numbers(sides, "--input-shape"), dtype.strip() or None


def _argument(text: str) -> tuple[str, Any]:
    """The value is a Python literal if it reads as one, and text otherwise."""
    key, equals, value = text.partition("=")
    if not equals or not key.strip().isidentifier():
        raise InputError(f"--arg: cannot read '{text}'.", fix="Write it as key=value.")
    try:
        return key.strip(), ast.literal_eval(value)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return key.strip(), WORDS.get(value.lower(), value)
