"""An ONNX file, opened with ONNX Runtime."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from evalkit.errors import InputError
from evalkit.models import inputs
from evalkit.models.model import DEFAULT_INPUT, InputSpec, ModelInputs
from evalkit.models.user_code import users_code

CPU_PROVIDER = "CPUExecutionProvider"
CUDA_PROVIDER = "CUDAExecutionProvider"


class OnnxModel:
    """An ONNX Runtime `session` for a file.

    `device` is where it really runs, which is 'cpu' if ONNX Runtime cannot use the GPU asked for.
    """

    def __init__(
        self, file: str, device: str, threads: int | None = None, doing: str = "running it"
    ) -> None:
        """`threads` defaults to torch's number. `doing` is for the refusal without ONNX Runtime."""
        try:
            import onnxruntime
        except ImportError:
            fix = "Install onnxruntime (the 'onnx' extra), or onnxruntime-gpu."
            raise InputError(f"{doing} needs ONNX Runtime.", file=file, fix=fix) from None
        self.file = file
        self.threads = threads or torch.get_num_threads()
        self.runtime_version: str = onnxruntime.__version__
        self._gpu_index = int(device.partition(":")[2] or 0)

        providers: list[Any] = [CPU_PROVIDER]
        if device != "cpu" and CUDA_PROVIDER in onnxruntime.get_available_providers():
            providers.insert(0, (CUDA_PROVIDER, {"device_id": self._gpu_index}))
            if not torch.version.cuda and hasattr(onnxruntime, "preload_dlls"):
                onnxruntime.preload_dlls()  # a CUDA build of torch would have loaded pip's CUDA
        setup = onnxruntime.SessionOptions()
        setup.intra_op_num_threads = self.threads
        with users_code(file, "loading it", "Check it with onnx.checker.check_model."):
            self.session = onnxruntime.InferenceSession(file, setup, providers=providers)
        # A provider that fails to start is dropped without an error.
        self.is_on_gpu = CUDA_PROVIDER in self.session.get_providers()
        self.device = device if self.is_on_gpu else "cpu"

    def example_inputs(self, specs: tuple[InputSpec, ...] = ()) -> ModelInputs:
        """Inputs made to `specs`. Without specs, they have the shapes that the file declares."""
        declared = self.session.get_inputs()
        if not specs:
            specs = tuple(InputSpec(self._default_shape(entry)) for entry in declared)
        if len(specs) != len(declared):
            raise self._needs_shapes()
        typed_specs = tuple(
            InputSpec(spec.shape, spec.dtype or _element_type(entry))
            for spec, entry in zip(specs, declared, strict=True)
        )
        return inputs.generate(typed_specs, torch.float32)

    def feed(self, model_inputs: ModelInputs) -> dict[str, np.ndarray]:
        """The inputs as ONNX Runtime takes them: an array for each name."""
        tensors, _ = model_inputs
        names = [entry.name for entry in self.session.get_inputs()]
        return {name: tensor.numpy() for name, tensor in zip(names, tensors, strict=True)}

    @property
    def fixed_batch_size(self) -> int | None:
        """The length that the file declares for its first input's first axis, if that is fixed."""
        shape = self.session.get_inputs()[0].shape
        if shape and isinstance(shape[0], int) and shape[0] > 0:
            return shape[0]
        return None

    def run(self, tensors: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        """Run the model on the tensors that it has inputs for, and give its outputs by name.

        Floating-point inputs are cast to the type that the file declares.
        """
        feed = {}
        for entry in self.session.get_inputs():
            if entry.name not in tensors:
                raise self._inputs_error("Let preprocess() return a dict with each of them.")
            tensor = tensors[entry.name]
            declared_dtype = getattr(torch, _element_type(entry), tensor.dtype)
            if tensor.is_floating_point() and declared_dtype.is_floating_point:
                tensor = tensor.to(declared_dtype)
            feed[entry.name] = tensor.numpy()
        names = [entry.name for entry in self.session.get_outputs()]
        outputs = self.session.run(names, feed)
        return dict(zip(names, map(torch.as_tensor, outputs), strict=True))

    @contextmanager
    def bound_call(self, model_inputs: ModelInputs) -> Iterator[Callable[[], None]]:
        """Give a function that runs the model on these inputs, without copying to or from a GPU."""
        from onnxruntime import OrtValue

        device_type = "cuda" if self.is_on_gpu else "cpu"
        binding = self.session.io_binding()
        values = {
            name: OrtValue.ortvalue_from_numpy(array, device_type, self._gpu_index)
            for name, array in self.feed(model_inputs).items()
        }
        for name, value in values.items():
            binding.bind_ortvalue_input(name, value)
        output_names = [entry.name for entry in self.session.get_outputs()]

        def call() -> None:
            for name in output_names:  # each time, since their shapes may change between calls
                binding.bind_output(name, device_type, self._gpu_index)
            self.session.run_with_iobinding(binding)

        yield call

    def _default_shape(self, entry: Any) -> tuple[int, ...]:
        """An input's declared shape. The length of a batch or of an image's side may be open."""
        sides = [side if isinstance(side, int) and side > 0 else None for side in entry.shape]
        is_colour_images = len(sides) == 4 and sides[1] == 3
        if is_colour_images:
            pairs = zip(sides, DEFAULT_INPUT.shape, strict=True)
            return tuple(side or default for side, default in pairs)
        if None in sides[1:]:
            raise self._needs_shapes()
        return tuple(side or 1 for side in sides)

    def _needs_shapes(self) -> InputError:
        return self._inputs_error("Pass --input-shape for each.")

    def _inputs_error(self, fix: str) -> InputError:
        declared = ", ".join(f"{entry.name} {entry.shape}" for entry in self.session.get_inputs())
        return InputError(f"its inputs are {declared}.", file=self.file, fix=fix)


def _element_type(entry: Any) -> str:
    """The 'float' of 'tensor(float)'. torch knows its types by these names too."""
    return entry.type.removeprefix("tensor(").rstrip(")")
