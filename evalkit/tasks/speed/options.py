"""The settings of a speed measurement, checked before the model is loaded."""

from msgspec import Struct

from evalkit.errors import InputError


class InputSpec(Struct, frozen=True):
    shape: tuple[int, ...]
    dtype: str | None = None  # None: the model's floating-point type


USUAL_DEPTH = 2
DEFAULT_INPUT = InputSpec((1, 3, 224, 224))


class SpeedOptions(Struct, frozen=True, kw_only=True):
    inputs: tuple[InputSpec, ...] = ()
    batch_sizes: tuple[int, ...] = ()  # none: the first input's
    batch_axis: int = 0
    warmup: int | None = None
    iterations: int | None = None
    seconds: float | None = None
    dtype: str | None = None
    channels_last: bool = False
    compile: bool = False
    threads: int | None = None
    layer_depth: int | None = None  # None: no table of layers
    layers_for_page: bool = False  # that table all the same, if the model has layers

    def __post_init__(self) -> None:
        positive = {
            "--input-shape": [side for spec in self.inputs for side in spec.shape],
            "--batch-size": self.batch_sizes,
            "--iterations": [self.iterations],
            "--seconds": [self.seconds],
            "--threads": [self.threads],
            "--depth": [self.layer_depth],
        }
        for option, values in positive.items():
            if any(value is not None and not 0 < value < 1 << 31 for value in values):
                raise InputError(f"{option} takes positive numbers.", fix="--help shows its form.")
        if self.batch_axis not in (0, 1):
            raise InputError("--batch-axis is 0, or 1 where the sequence comes first.")
        if self.warmup is not None and self.warmup < 0:
            raise InputError("--warmup is negative.", fix="Give a number of calls, or 0.")
        if self.iterations is not None and self.seconds is not None:
            raise InputError("--iterations and --seconds both say when to stop.", fix="Give one.")
