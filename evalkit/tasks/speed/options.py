"""The options of `speed`."""

import re
from collections.abc import Sequence
from typing import Annotated, Any

from msgspec import Struct

from evalkit.errors import InputError
from evalkit.models.model import InputSpec
from evalkit.models.options import ARGS, DTYPE, MODEL, WEIGHTS
from evalkit.options.declaration import COMMON, OUTPUT, Option
from evalkit.options.values import Integers, Texts, as_list, integers

TIMING = "Timing"  # a heading in --help
NUMBER_LIMIT = 1 << 31  # sizes and counts must be below this


def _input_specs(value: Any, flag: str) -> tuple[InputSpec, ...]:
    """Read one shape or a list of shapes."""
    items = as_list(value)
    is_one_shape = all(isinstance(item, int) for item in items)
    if is_one_shape:
        return (_input_spec(items, flag),)
    return tuple(_input_spec(item, flag) for item in items)


def _input_spec(value: Any, flag: str) -> InputSpec:
    """Read a sequence of sides, or text such as '1,3,224,224', '1x3x224x224' or '1,50:int64'."""
    text = ",".join(map(str, as_list(value)))
    shape, _, dtype = text.partition(":")
    sides = re.sub(r"(?<=\d)x(?=\d)", ",", shape.strip("()[] ,"))
    return InputSpec(integers(sides, flag), dtype.strip() or None)


class SpeedOptions(Struct, frozen=True, kw_only=True):
    """The options of `speed`."""

    input_shape: Annotated[
        tuple[InputSpec, ...],
        Option(
            "The shape of one input, batch first; 1,50:int64 also gives a type. Default: "
            "1,3,224,224.",
            "SHAPE",
            COMMON,
            Texts | Sequence[int] | Sequence[Sequence[int]],
            _input_specs,
            repeatable=True,
        ),
    ] = ()
    example_inputs: Annotated[
        Any, Option("The inputs to call the model with.", flags=(), may_be_empty=True)
    ] = None
    batch_size: Annotated[
        tuple[int, ...],
        Option("Batch sizes to time, such as 1,8,32.", "N,...", COMMON, Integers, integers),
    ] = ()
    layers: Annotated[
        bool, Option("Show each module's parameters, MACs and share of the time.", "", COMMON)
    ] = False
    depth: Annotated[
        int, Option("How many levels of modules to show.", "N", OUTPUT, requires="layers")
    ] = 2
    args: Annotated[dict[str, Any], ARGS] = {}
    weights: Annotated[str | None, WEIGHTS] = None
    batch_axis: Annotated[
        int | None,
        Option(
            "The input's batch axis. Give 1 for a model that takes the sequence axis first. "
            "Default: 0.",
            "N",
            MODEL,
        ),
    ] = None
    dtype: Annotated[str | None, DTYPE] = None
    autocast: Annotated[
        bool,
        Option(
            "Run under torch.autocast, in the type that --dtype names. The weights are not cast.",
            "",
            MODEL,
        ),
    ] = False
    channels_last: Annotated[
        bool,
        Option("Use the channels-last memory format.", "", MODEL),
    ] = False
    compile: Annotated[bool, Option("Time it under torch.compile.", "", MODEL)] = False
    seconds: Annotated[
        float | None, Option("How long to time each batch size. Default: 3.", "NUMBER", TIMING)
    ] = None
    iterations: Annotated[
        int | None,
        Option("Time this many calls, instead of stopping after --seconds.", "N", TIMING),
    ] = None
    warmup: Annotated[
        int | None,
        Option(
            "The number of untimed calls to make first. Default: as many as fit in half a second.",
            "N",
            TIMING,
        ),
    ] = None
    threads: Annotated[
        int | None,
        Option("CPU threads. Default: torch's choice, within the container's quota.", "N", TIMING),
    ] = None
    # `SpeedTask.configure` sets these.
    has_timing_gate: bool = False
    layers_for_page: bool = False  # the HTML report shows the layers, if the model has any

    def __post_init__(self) -> None:
        positive = {
            "--input-shape": [side for spec in self.input_shape for side in spec.shape],
            "--batch-size": self.batch_size,
            "--iterations": [self.iterations],
            "--seconds": [self.seconds],
            "--threads": [self.threads],
            "--depth": [self.depth],
        }
        for option, values in positive.items():
            if any(value is not None and not 0 < value < NUMBER_LIMIT for value in values):
                raise InputError(f"{option} takes positive numbers.", fix="--help shows its form.")
        if self.batch_axis not in (None, 0, 1):
            raise InputError("--batch-axis is 0, or 1 where the sequence comes first.")
        if self.warmup is not None and self.warmup < 0:
            raise InputError("--warmup is negative.", fix="Give a number of calls, or 0.")
        if self.iterations is not None and self.seconds is not None:
            raise InputError("--iterations and --seconds cannot be used together.", fix="Give one.")
