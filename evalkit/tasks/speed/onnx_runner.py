"""An ONNX file under ONNX Runtime. It is timed only: nothing counts its operators."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from evalkit.compute import devices
from evalkit.errors import InputError
from evalkit.tasks.speed import inputs
from evalkit.tasks.speed.load.model import Model, users_code
from evalkit.tasks.speed.options import DEFAULT_INPUT, InputSpec, SpeedOptions
from evalkit.tasks.speed.runner import ModelStats

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


class OnnxRunner:
    def __init__(self, model: Model, options: SpeedOptions, device: str) -> None:
        if options.dtype or options.channels_last or options.compile or options.layers:
            problem = "--dtype, --channels-last, --compile and --layers do not apply to ONNX."
            raise InputError(problem, file=model.file, fix="Leave them out.")
        try:
            import onnxruntime
        except ImportError:
            fix = "Install onnxruntime (the 'onnx' extra), or onnxruntime-gpu."
            raise InputError("timing it needs ONNX Runtime.", file=model.file, fix=fix) from None
        self._runtime, self.options = onnxruntime, options
        has_cuda = CUDA in onnxruntime.get_available_providers()
        wanted = devices.resolve_device(device) if has_cuda or device != "auto" else "cpu"
        self._gpu = int(wanted.partition(":")[2] or 0)
        setup = onnxruntime.SessionOptions()
        setup.intra_op_num_threads = options.threads or torch.get_num_threads()
        providers = (
            [(CUDA, {"device_id": self._gpu}), CPU] if has_cuda and wanted != "cpu" else [CPU]
        )
        with users_code(model.file, "loading it", "Check it with onnx.checker.check_model."):
            self._session = onnxruntime.InferenceSession(model.file, setup, providers=providers)
        self._on_gpu = CUDA in self._session.get_providers()  # it falls back without a word
        if device.startswith("cuda") and not self._on_gpu:
            raise InputError("this ONNX Runtime cannot use CUDA.", fix="Install onnxruntime-gpu.")
        self._example = inputs.generate(self._specs(options, model.file), torch.float32)
        self.batch_size = inputs.batch_size(self._example, options.batch_axis)
        self.settings: dict[str, Any] = {
            "device": wanted if self._on_gpu else "cpu",
            "device_name": torch.cuda.get_device_name(wanted)
            if self._on_gpu
            else devices.processor_name(),
            "backend": "onnxruntime",
            "threads": setup.intra_op_num_threads,
            "dtype": next((inputs.name_of(t.dtype) for t in self._example[0]), "float32"),
            "tf32": dict.fromkeys(("matmul", "convolution"), self._on_gpu),
            "channels_last": False,
            "compiled": False,
            "versions": {"onnxruntime": onnxruntime.__version__},
        }

    def _specs(self, options: SpeedOptions, file: str) -> tuple[InputSpec, ...]:
        declared = self._session.get_inputs()
        wanted = ", ".join(f"{entry.name} {entry.shape}" for entry in declared)
        refusal = InputError(
            f"its inputs are {wanted}.", file=file, fix="Pass --input-shape for each."
        )
        if options.input_shape and len(options.input_shape) != len(declared):
            raise refusal
        specs = []
        for n, entry in enumerate(declared):
            shape = [side if isinstance(side, int) and side > 0 else None for side in entry.shape]
            if options.input_shape:
                shape = list(options.input_shape[n].shape)
            elif len(shape) == 4 and shape[1] == 3:  # an image of any size
                shape = [
                    side or usual for side, usual in zip(shape, DEFAULT_INPUT.shape, strict=True)
                ]
            elif None in shape[1:]:
                raise refusal
            dtype = (
                options.input_shape and options.input_shape[n].dtype
            ) or entry.type.removeprefix("tensor(").rstrip(")")
            specs.append(InputSpec(tuple(side or 1 for side in shape), dtype))
        return tuple(specs)

    def shapes(self, batch_size: int) -> list[str]:
        return inputs.describe(self._example, batch_size, self.options.batch_axis)

    def analyse(self) -> ModelStats:
        return ModelStats()

    @contextmanager
    def ready(self, batch_size: int) -> Iterator[Callable[[], object]]:
        device = "cuda" if self._on_gpu else "cpu"
        values = [
            self._runtime.OrtValue.ortvalue_from_numpy(tensor.numpy(), device, self._gpu)
            for tensor in inputs.rebatched(self._example, batch_size, self.options.batch_axis)[0]
        ]
        feed = {entry.name: v for entry, v in zip(self._session.get_inputs(), values, strict=True)}
        yield lambda: self._session.run_with_ort_values(None, feed)

    def synchronize(self) -> None:
        """A run returns only when its outputs are complete."""

    def peak_bytes(self, call: Callable[[], object]) -> float:
        return math.nan
