"""An ONNX file under ONNX Runtime."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from evalkit.compute import devices
from evalkit.errors import InputError
from evalkit.models.model import Model, users_code
from evalkit.tasks.speed import inputs
from evalkit.tasks.speed.layers import per_sample
from evalkit.tasks.speed.options import DEFAULT_INPUT, InputSpec, SpeedOptions
from evalkit.tasks.speed.runner import ModelStats, counting_warning
from evalkit.warning_codes import make_warning

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


class OnnxRunner:
    def __init__(self, model: Model, options: SpeedOptions, device: str) -> None:
        for name in ("dtype", "autocast", "channels_last", "compile", "layers"):
            if getattr(options, name):
                problem = f"--{name.replace('_', '-')} does not apply to ONNX."
                raise InputError(problem, file=model.file, fix="Leave it out.")
        try:
            import onnxruntime
        except ImportError:
            fix = "Install onnxruntime (the 'onnx' extra), or onnxruntime-gpu."
            raise InputError("timing it needs ONNX Runtime.", file=model.file, fix=fix) from None
        self._runtime, self._file, self.options = onnxruntime, model.file, options
        has_cuda = CUDA in onnxruntime.get_available_providers()
        self._gpu = int(device.partition(":")[2] or 0)
        setup = onnxruntime.SessionOptions()
        setup.intra_op_num_threads = options.threads or torch.get_num_threads()
        providers = (
            [(CUDA, {"device_id": self._gpu}), CPU] if has_cuda and device != "cpu" else [CPU]
        )
        with users_code(model.file, "loading it", "Check it with onnx.checker.check_model."):
            self._session = onnxruntime.InferenceSession(model.file, setup, providers=providers)
        # it would fall back to the CPU silently
        self._on_gpu = CUDA in self._session.get_providers()
        self._example = inputs.generate(self._specs(options, model.file), torch.float32)
        self.batch_size = inputs.batch_size(self._example, options.batch_axis or 0)
        floats = (tensor.dtype for tensor in self._example[0] if tensor.is_floating_point())
        self.settings: dict[str, Any] = {
            "device": device if self._on_gpu else "cpu",
            "device_name": torch.cuda.get_device_name(device)
            if self._on_gpu
            else devices.processor_name(),
            "backend": "onnxruntime",
            "threads": setup.intra_op_num_threads,
            "dtype": inputs.name_of(next(floats, torch.float32)),
            "autocast": None,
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
        return inputs.describe(self._example, batch_size, self.options.batch_axis or 0)

    def analyse(self) -> ModelStats:
        result, feed = ModelStats(), self._feed(self.batch_size)
        try:
            from evalkit.tasks.speed import onnx_counting

            model = onnx_counting.load(self._file)
            result.params = onnx_counting.count_parameters(model.graph)
            macs, uncounted = onnx_counting.count_macs(model, feed)
        except ImportError:
            message = "Counting parameters and MACs needs the onnx package. Install it."
            return ModelStats(warnings=[make_warning("counting_failed", message)])
        except Exception as error:  # if the model cannot run at all, its timing says why
            result.warnings.append(counting_warning(error))
            return result
        result.set_macs(per_sample(macs, self.batch_size), uncounted)
        return result

    def _feed(self, batch_size: int) -> dict[str, Any]:
        tensors = inputs.rebatched(self._example, batch_size, self.options.batch_axis or 0)[0]
        return {e.name: t.numpy() for e, t in zip(self._session.get_inputs(), tensors, strict=True)}

    @contextmanager
    def ready(self, batch_size: int) -> Iterator[Callable[[], object]]:
        """Inputs and outputs are bound to the device, or each call would copy them."""
        device, binding = "cuda" if self._on_gpu else "cpu", self._session.io_binding()
        values = {
            name: self._runtime.OrtValue.ortvalue_from_numpy(array, device, self._gpu)
            for name, array in self._feed(batch_size).items()
        }
        for name, value in values.items():
            binding.bind_ortvalue_input(name, value)
        outputs = [entry.name for entry in self._session.get_outputs()]

        def call() -> None:
            for name in outputs:  # anew, since their shapes may change from call to call
                binding.bind_output(name, device, self._gpu)
            self._session.run_with_iobinding(binding)

        yield call

    def synchronize(self) -> None:
        """A run returns only when its outputs are complete."""

    def peak_bytes(self, call: Callable[[], object]) -> float:
        return math.nan
