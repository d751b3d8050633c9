"""What the measurement needs of a model, whichever runtime executes it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol

from msgspec import Struct

from evalkit.tasks.speed.counting.stats import ModelStats

SHAPE_FIX = "If the shape is the cause, pass --input-shape, or define example_inputs in the file."


class RunnerSettings(Struct, frozen=True, kw_only=True):
    """How a model is run. Each field is a key of the report's `settings`."""

    device: str
    device_name: str
    backend: str
    threads: int
    dtype: str
    autocast: str | None = None
    tf32: dict[str, bool]  # whether it is allowed for "matmul", and for "convolution"
    channels_last: bool = False
    compiled: bool = False
    versions: dict[str, str]


class ModelRunner(Protocol):
    """A model on its device, with example inputs."""

    batch_size: int  # of the example inputs
    settings: RunnerSettings

    def shapes(self, batch_size: int) -> list[str]:
        """The shape and type of each input at a batch size, as --input-shape takes them."""

    def analyse(self) -> ModelStats:
        """Count the model's parameters and work, on the example inputs."""

    def ready(self, batch_size: int) -> AbstractContextManager[Callable[[], object]]:
        """Give a function that runs the model on a batch that is already on the device."""

    def synchronize(self) -> None:
        """Wait until the device has finished its work."""

    def peak_bytes(self, call: Callable[[], object]) -> float:
        """The most memory that a call from `ready` needs, or NaN if that is unknown."""
