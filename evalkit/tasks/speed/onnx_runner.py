"""An ONNX file, made ready to measure."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager

import torch

from evalkit.errors import InputError
from evalkit.models import inputs
from evalkit.models.device import hardware_name
from evalkit.models.model import Model
from evalkit.models.onnx_model import OnnxModel
from evalkit.tasks.speed.counting.stats import ModelStats, per_sample, uncountable
from evalkit.tasks.speed.options import SpeedOptions
from evalkit.tasks.speed.runner import RunnerSettings

TORCH_ONLY_OPTIONS = ("dtype", "autocast", "channels_last", "compile", "layers")


class OnnxRunner:
    """A `ModelRunner` for an ONNX file."""

    def __init__(self, model: Model, options: SpeedOptions, device: str) -> None:
        for name in TORCH_ONLY_OPTIONS:
            if getattr(options, name):
                problem = f"--{name.replace('_', '-')} does not apply to ONNX."
                raise InputError(problem, file=model.file, fix="Leave it out.")
        self._model = OnnxModel(model.file, device, options.threads, doing="timing it")
        self._example = self._model.example_inputs(options.input_shape)
        self._batch_axis = options.batch_axis or 0
        self.batch_size = inputs.batch_size(self._example, self._batch_axis)
        self.settings = self._settings()

    def shapes(self, batch_size: int) -> list[str]:
        return inputs.describe(self._example, batch_size, self._batch_axis)

    def analyse(self) -> ModelStats:
        stats = ModelStats()
        feed = self._model.feed(self._example)
        try:
            from evalkit.tasks.speed.counting import onnx_counts, onnx_weights

            proto = onnx_counts.load(self._model.file)
            stats.params = onnx_weights.count_parameters(proto.graph)
            stats.weight_bytes = onnx_weights.weight_bytes(proto.graph)
            macs, uncounted = onnx_counts.count_macs(proto, feed)
        except ImportError:
            return uncountable("Counting parameters and MACs needs the onnx package. Install it.")
        except Exception as error:  # if the model cannot run at all, its timing says why
            stats.add_counting_error(error)
            return stats
        stats.set_macs(per_sample(macs, self.batch_size), uncounted)
        return stats

    def ready(self, batch_size: int) -> AbstractContextManager[Callable[[], object]]:
        batch = inputs.rebatched(self._example, batch_size, self._batch_axis)
        return self._model.bound_call(batch)

    def synchronize(self) -> None:
        """Nothing is left to wait for: a run returns only when its outputs are complete."""

    def peak_bytes(self, call: Callable[[], object]) -> float:
        return math.nan

    def _settings(self) -> RunnerSettings:
        model = self._model
        floats = [tensor for tensor in inputs.tensors(self._example) if tensor.is_floating_point()]
        dtype = floats[0].dtype if floats else torch.float32
        return RunnerSettings(
            device=model.device,
            device_name=hardware_name(model.device),
            backend="onnxruntime",
            threads=model.threads,
            dtype=inputs.dtype_name(dtype),
            tf32={"matmul": model.is_on_gpu, "convolution": model.is_on_gpu},
            versions={"onnxruntime": model.runtime_version},
        )
