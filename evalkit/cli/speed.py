"""`evalkit speed`."""

import ast
from typing import TYPE_CHECKING, Any

from evalkit.cli import console
from evalkit.cli import options as shared
from evalkit.cli.options import COMMON, OUTPUT, argument, option, switch, takes
from evalkit.cli.run import Planner, run
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError

if TYPE_CHECKING:
    from evalkit.analysis.samples import TaskResult

EXAMPLES = """Examples:

evalkit speed model.py

evalkit speed model.py:UNet --arg classes=2 --input-shape 1,1,128,128

evalkit speed model.py --batch-size 1,8,32 --dtype bfloat16 --layers"""
MODEL, TIMING = "Model", "Timing"
WORDS = {"true": True, "false": False, "none": None, "null": None}


class Usual:
    model: str = argument(
        "MODEL", "A .py file, which is run (FILE.py:NAME picks a model); or .pt2 or .onnx."
    )
    input_shape: list[str] | None = option(
        COMMON,
        "One input, batch first (1,3,224,224); 1,50:int64 gives a type. Repeatable.",
        metavar="SHAPE",
    )
    batch_size: str | None = option(COMMON, "Batch sizes to time, such as 1,8,32.", metavar="N,...")
    layers: bool = switch(
        COMMON, "Show parameters, MACs and share of time for each module.", "--layers"
    )


class Model:
    arg: list[str] | None = option(
        MODEL, "An argument for the class or function. Repeatable.", metavar="KEY=VALUE"
    )
    weights: str | None = option(MODEL, "A state dict to load.", metavar="FILE")
    batch_axis: int | None = option(MODEL, "1 where the sequence comes first (0).", metavar="N")
    dtype: str | None = option(MODEL, "Cast to float32, float16 or bfloat16.", metavar="TYPE")
    channels_last: bool = switch(MODEL, "Use that memory format.", "--channels-last")
    compile: bool = switch(MODEL, "Time it under torch.compile.", "--compile")
    seconds: float | None = option(
        TIMING, "How long to time each batch size (3).", metavar="NUMBER"
    )
    iterations: int | None = option(TIMING, "Time so many calls instead.", metavar="N")
    warmup: int | None = option(
        TIMING, "Untimed calls before that (half a second's worth).", metavar="N"
    )
    threads: int | None = option(TIMING, "CPU threads (torch's default).", metavar="N")
    depth: int | None = option(
        OUTPUT, "How many levels of modules --layers shows (2).", metavar="N"
    )


@takes(Usual, shared.Common, Model, shared.Output, shared.Gating, shared.Strictness, shared.Device)
def command(model: str, arg: list[str] | None, **given: Any) -> None:
    """Measure a model: FPS, latency, memory, parameters and FLOPs."""

    def evaluate(plan: Planner, runtime: Runtime) -> "TaskResult":
        from evalkit.wiring.speed import measure_speed

        options = given | {"args": dict(map(_argument, arg or []))}
        planned = plan("speed")
        with console.shielded_from_users_code():
            return measure_speed(model, options, planned, runtime)

    run(given, [model, given["weights"]], evaluate, shared=False)


def _argument(text: str) -> tuple[str, Any]:
    """The value is a Python literal if it reads as one, and text otherwise."""
    key, equals, value = text.partition("=")
    if not equals or not key.strip().isidentifier():
        raise InputError(f"--arg: cannot read '{text}'.", fix="Write it as key=value.")
    try:
        return key.strip(), ast.literal_eval(value)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return key.strip(), WORDS.get(value.lower(), value)
