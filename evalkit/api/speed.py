"""Load and measure a model. This runs the model's file."""

from typing import Any

from evalkit.analysis.grammar import NOT_WORSE
from evalkit.analysis.plan import Plan
from evalkit.api.assess import assess
from evalkit.core import formula
from evalkit.core.errors import InputError
from evalkit.core.evidence import Evaluated
from evalkit.core.report import Report
from evalkit.core.runtime import Runtime
from evalkit.readers.model_file import read_model
from evalkit.tasks.speed.evaluate import COMPILING, SIZE, SPEED, evaluate
from evalkit.tasks.speed.options import SpeedOptions


def measure_speed(
    target: str,
    arguments: dict[str, Any],
    weights: str | None,
    options: SpeedOptions,
    plan: Plan,
    runtime: Runtime,
) -> Report:
    if runtime.backend == "numpy":
        raise InputError("NumPy cannot run a model.", fix="Leave --backend out.")
    for gate in plan.gates:
        if gate.bound or gate.operator == NOT_WORSE:
            problem = (
                "calls in a row are not independent samples, so speed has no intervals or tests."
            )
            raise gate.error(problem, "Allow a margin, as in 'latency_p50_ms <= baseline * 1.05'.")
    plan.check_metrics([*formula.names(SIZE), *formula.names(SPEED + COMPILING)], [])
    return assess(
        plan,
        runtime,
        lambda: Evaluated(evaluate(read_model(target, arguments, weights), options, runtime)),
    )
