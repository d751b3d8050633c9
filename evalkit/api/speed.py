"""Load and measure a model. This runs the model's file."""

import re
from typing import Any

from evalkit.analysis.grammar import NOT_WORSE
from evalkit.analysis.plan import Plan
from evalkit.api import values
from evalkit.api.assess import assess
from evalkit.api.values import Options
from evalkit.core import formula
from evalkit.core.errors import InputError
from evalkit.core.evidence import Evaluated
from evalkit.core.runtime import Runtime
from evalkit.core.sources import Source
from evalkit.tasks.speed.options import USUAL_DEPTH, InputSpec, SpeedOptions

PLAIN = ("batch_axis", "warmup", "iterations", "seconds", "channels_last", "compile")


def measure_speed(target: Source, given: Options, plan: Plan, runtime: Runtime) -> Evaluated:
    options = _task_options(given, plan.page)
    if runtime.backend == "numpy":
        raise InputError("NumPy cannot run a model.", fix="Leave --backend out.")
    for gate in plan.gates:
        if gate.bound or gate.operator == NOT_WORSE:
            problem = (
                "calls in a row are not independent samples, so speed has no intervals or tests."
            )
            raise gate.error(problem, "Allow a margin, as in 'latency_p50_ms <= baseline * 1.05'.")
    # These import torch, which a mistyped option should not have to wait for.
    import torch

    from evalkit.readers.model_file import read_model
    from evalkit.tasks.speed.evaluate import COMPILING, SIZE, SPEED, evaluate

    def measure() -> Evaluated:
        weights = values.given(given, "weights").get("weights")
        threads = torch.get_num_threads()
        try:
            model = read_model(
                target, dict(given.get("args") or {}), weights, given.get("example_inputs")
            )
            return Evaluated(evaluate(model, options, runtime))
        finally:
            torch.set_num_threads(threads)

    plan.check_metrics([*formula.names(SIZE), *formula.names(SPEED + COMPILING)], [])
    return assess(plan, runtime, measure)


def _task_options(given: Options, page: bool) -> SpeedOptions:
    if given.get("depth") is not None and not given.get("layers"):
        raise InputError("--depth has no effect without --layers.", fix="Add --layers.")
    shapes = values.several(given.get("input_shape"))
    if shapes and all(isinstance(side, int) for side in shapes):
        shapes = [shapes]
    depth = values.given(given, "depth").get("depth", USUAL_DEPTH)
    return SpeedOptions(
        inputs=tuple(map(_input, shapes)),
        batch_sizes=values.whole_numbers(given.get("batch_size"), "batch_size"),
        dtype=given.get("dtype") and str(given["dtype"]).removeprefix("torch."),
        layer_depth=depth if given.get("layers") else None,
        layers_for_page=page and not given.get("layers"),
        **values.given(given, *PLAIN, "threads"),
    )


def _input(value: Any) -> InputSpec:
    shape, _, dtype = ",".join(map(str, values.several(value))).partition(":")
    sides = re.sub(r"(?<=\d)x(?=\d)", ",", shape.strip("()[] ,"))
    return InputSpec(values.whole_numbers(sides, "input_shape"), dtype.strip() or None)
