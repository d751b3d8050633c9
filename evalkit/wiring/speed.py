"""Load and measure a model. This runs the model's file."""

import re
from typing import Any

from evalkit.analysis.gates.grammar import NOT_WORSE
from evalkit.analysis.metric import metric_names
from evalkit.analysis.plan import AnalysisPlan
from evalkit.analysis.samples import TaskResult
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError
from evalkit.io.sources import Source
from evalkit.tasks.speed.options import USUAL_DEPTH, InputSpec, SpeedOptions
from evalkit.wiring import values
from evalkit.wiring.assess import assess
from evalkit.wiring.values import Options

PLAIN = ("batch_axis", "warmup", "iterations", "seconds", "channels_last", "compile")


def measure_speed(
    target: Source, given: Options, plan: AnalysisPlan, runtime: Runtime
) -> TaskResult:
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

    from evalkit.tasks.speed.evaluate import COMPILING, SIZE, SPEED, evaluate
    from evalkit.tasks.speed.load.model_file import read_model

    def measure() -> TaskResult:
        weights = values.given(given, "weights").get("weights")
        threads = torch.get_num_threads()
        try:
            model = read_model(
                target, dict(given.get("args") or {}), weights, given.get("example_inputs")
            )
            return TaskResult(evaluate(model, options, runtime))
        finally:
            torch.set_num_threads(threads)

    plan.check_metrics([*metric_names(SIZE), *metric_names(SPEED + COMPILING)], [])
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
