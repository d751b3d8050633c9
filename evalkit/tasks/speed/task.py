"""Measuring a model's speed and size, as a task."""

from collections.abc import Generator

from msgspec.structs import replace

from evalkit.analysis.plan import AnalysisPlan
from evalkit.analysis.result import TaskResult
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError
from evalkit.models.model import Model
from evalkit.options.declaration import COMPUTES
from evalkit.tasks.base import Inputs, Outline, Task, Usage
from evalkit.tasks.speed.options import SpeedOptions


class SpeedTask(Task[SpeedOptions, Model]):
    """The `speed` command. Its data is a model, and it has no ground truth."""

    command = "speed"
    name = "speed"
    options = SpeedOptions
    traits = frozenset({COMPUTES})
    runs_user_code = True
    usage = Usage(
        summary="a model's speed: FPS, latency, memory, parameters and FLOPs",
        truth="",
        predictions="A .py, .pt2, TorchScript or .onnx file. evalkit runs the .py file, and "
        "FILE.py:NAME picks one of its models",
        examples=[
            "speed model.py",
            "speed model.py:UNet --arg classes=2 --input-shape 1,1,128,128",
            "speed model.py --batch-size 1,8,32 --dtype bfloat16 --layers",
        ],
        terms={
            "gate": "latency_p95_ms <= 20",
            "baseline": "its saved report",
            "devices": "cpu, mps, cuda or cuda:N",
        },
    )

    def configure(self, options: SpeedOptions, plan: AnalysisPlan) -> SpeedOptions:
        for gate in plan.gates:
            if gate.needs_resampling:
                raise gate.error(
                    "timed calls are not independent samples, so speed has no intervals or tests.",
                    "Allow a margin, as in 'latency_p50_ms <= baseline * 1.05'.",
                )
        for_page = plan.page and not options.layers
        gated = {gate.metric for gate in plan.gates}
        metrics = self.outline(None, options).overall if gated else []
        has_timing_gate = any(
            metric.name in gated and metric.column.depends_on_machine for metric in metrics
        )
        return replace(options, layers_for_page=for_page, has_timing_gate=has_timing_gate)

    def read(
        self, inputs: Inputs, options: SpeedOptions, runtime: Runtime
    ) -> Generator[Model, None, None]:
        if runtime.backend == "numpy":
            raise InputError("NumPy cannot run a model.", fix="Leave --backend out.")
        from evalkit.models.device import default_threads
        from evalkit.models.importing import restoring_imports
        from evalkit.models.model_file import read_model

        if any(len(sources) > 1 for sources in inputs.models):
            raise InputError(
                "several models are given.",
                fix="Pass --models to rank them, each under its own name.",
            )
        for (source,) in inputs.models:
            # One model's file must not affect the next.
            with default_threads(), restoring_imports():
                yield read_model(source, options.args, options.weights, options.example_inputs)

    def outline(self, data: Model | None, options: SpeedOptions) -> Outline:
        from evalkit.tasks.speed.metrics import COMPILING, SIZE, SPEED

        return Outline([*SIZE, *SPEED, *COMPILING], [])

    def evaluate(self, data: Model, options: SpeedOptions, runtime: Runtime) -> TaskResult:
        from evalkit.tasks.speed.evaluate import evaluate

        return TaskResult(evaluate(data, options, runtime))


TASKS = [SpeedTask()]
