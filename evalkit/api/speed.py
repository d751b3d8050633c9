"""Load and measure a model. This runs the model's file."""

from typing import Any

from evalkit.core.errors import InputError
from evalkit.core.report import Report
from evalkit.core.runtime import Runtime
from evalkit.readers.model_file import read_model
from evalkit.tasks.speed.evaluate import evaluate
from evalkit.tasks.speed.options import SpeedOptions


def measure_speed(
    target: str,
    arguments: dict[str, Any],
    weights: str | None,
    options: SpeedOptions,
    runtime: Runtime,
) -> Report:
    if runtime.backend == "numpy":
        raise InputError("NumPy cannot run a model.", fix="Leave --backend out.")
    return evaluate(read_model(target, arguments, weights), options, runtime)
