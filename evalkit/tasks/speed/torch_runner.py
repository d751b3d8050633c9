"""A torch module or exported program, placed on its device and made ready to measure."""

import gc
import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch

from evalkit.compute import devices
from evalkit.errors import InputError
from evalkit.models.model import Model, ModelInputs, users_code
from evalkit.tasks.speed import batch_axis, counting, inputs, layers, memory
from evalkit.tasks.speed.options import DEFAULT_INPUT, SpeedOptions
from evalkit.tasks.speed.runner import (
    SHAPE_FIX,
    ModelStats,
    brief,
    counting_warning,
)
from evalkit.warning_codes import TIMES, ReportWarning, make_warning

THOP_TOLERANCE = 0.05


class TorchRunner:
    def __init__(self, model: Model, options: SpeedOptions, device: str) -> None:
        self.model, self.options, self.device = model, options, device
        if options.threads:
            torch.set_num_threads(options.threads)
        if self.device.startswith("cuda"):
            torch.cuda.set_device(self.device)
        self._dtype = inputs.dtype_named(options.dtype, "--dtype") if options.dtype else None
        if self._dtype and not self._dtype.is_floating_point:
            raise InputError(
                f"--dtype {options.dtype} is not a floating-point type.", fix="Try bfloat16."
            )
        self._autocast = None
        if options.autocast:  # --dtype then names its type, and nothing is cast
            self._autocast, self._dtype = _autocast_dtype(device, self._dtype), None
        with users_code(model.file, f"moving the model to {self.device}", "Try --device cpu."):
            self._timed = self._placed()
        # The file may have compiled its model itself. Counting that would stop it compiling.
        self.network = getattr(self._timed, "_orig_mod", self._timed)
        self._precompiled = any(
            hasattr(m, "_orig_mod") or getattr(m, "_compiled_call_impl", None)
            for m in self._timed.modules()
        )
        self._compiled = options.compile or self._precompiled
        if options.compile and self.network is self._timed:
            self._timed = torch.compile(self.network, dynamic=False)
        floats = (p.dtype for p in self.network.parameters() if p.is_floating_point())
        dtype = self._dtype or next(floats, torch.float32)
        with users_code(model.file, "making the inputs", SHAPE_FIX):
            given = None if options.input_shape else model.example_inputs
            self._example = self._on_device(
                given or inputs.generate(options.input_shape or (DEFAULT_INPUT,), dtype)
            )
        if options.channels_last and not any(t.ndim == 4 for t in inputs.tensors(self._example)):
            raise InputError("--channels-last needs an input of four axes.", fix="Leave it out.")
        self.batch_size = inputs.batch_size(self._example, options.batch_axis or 0)
        self._bytes_per_sample = 0.0
        self._inputs = self._example
        self.settings = self._settings(dtype)

    def _placed(self) -> Any:
        """Cast first: the device may lack the model's own type, or the room for it."""
        network = self.model.network
        if self.model.kind == "exported":
            from torch.export.passes import move_to_device_pass

            for tensor in network.state_dict.values():
                tensor.data = tensor.data.to(self._dtype_for(tensor))
            network = move_to_device_pass(network, self.device).module()
        else:
            network.eval()  # an overridden train() often returns nothing
        if self._dtype:
            network.to(self._dtype)
        network.to(self.device)
        if self.options.channels_last:
            for tensor in itertools.chain(network.parameters(), network.buffers()):
                tensor.data = self._in_memory_format(tensor.data)
        return network

    def _dtype_for(self, tensor: torch.Tensor) -> torch.dtype:
        return self._dtype if self._dtype and tensor.is_floating_point() else tensor.dtype

    def _precision(self) -> AbstractContextManager[object]:
        kind = self.device.partition(":")[0]
        return torch.autocast(kind, self._autocast) if self._autocast else nullcontext()

    def _in_memory_format(self, tensor: torch.Tensor) -> torch.Tensor:
        wanted = self.options.channels_last and tensor.ndim == 4
        return tensor.to(memory_format=torch.channels_last) if wanted else tensor

    def _on_device(self, given: ModelInputs) -> ModelInputs:
        def move(tensor: torch.Tensor) -> torch.Tensor:
            cast = tensor.detach().to(self._dtype_for(tensor))
            return self._in_memory_format(cast.to(self.device))

        return inputs.transform(given, move)

    def _settings(self, dtype: torch.dtype) -> dict[str, Any]:
        on_gpu = self.device.startswith("cuda")
        versions = {"torch": str(torch.__version__)}
        if on_gpu and torch.version.hip:
            versions["rocm"] = str(torch.version.hip)
        elif on_gpu:
            versions |= {
                "cuda": str(torch.version.cuda),
                "cudnn": str(torch.backends.cudnn.version()),
            }
        return {
            "device": self.device,
            "device_name": torch.cuda.get_device_name(self.device)
            if on_gpu
            else devices.processor_name(),
            "backend": "torch",
            "threads": torch.get_num_threads(),
            "dtype": inputs.name_of(dtype),
            "autocast": inputs.name_of(self._autocast) if self._autocast else None,
            "tf32": _tf32()
            if "cuda" in versions and torch.cuda.get_device_capability(self.device)[0] >= 8
            else {"matmul": False, "convolution": False},
            "channels_last": self.options.channels_last,
            "compiled": self._compiled,
            "versions": versions,
        }

    def shapes(self, batch_size: int) -> list[str]:
        return inputs.describe(self._example, batch_size, self.options.batch_axis or 0)

    def synchronize(self) -> None:
        if self.device.startswith("cuda"):
            torch.cuda.synchronize()
        elif self.device == "mps":
            torch.mps.synchronize()

    def _eager_call(self) -> object:
        with self._precision():
            return self.network(*self._example[0], **self._example[1])

    def analyse(self) -> ModelStats:
        with torch.compiler.set_stance("force_eager") if self._precompiled else nullcontext():
            return self._analyse()

    def _analyse(self) -> ModelStats:
        result = ModelStats()
        with torch.no_grad():
            doubts = result.warnings if self.options.batch_axis is None else []
            with batch_axis.watching(self.network, self.batch_size, doubts):
                self._eager_call()  # lazy modules and caches settle here, outside the count
            if self.device == "cpu" and max(self.options.batch_size, default=0) > self.batch_size:
                used = memory.working_bytes(self._eager_call, "cpu") + memory.stored_bytes(
                    inputs.tensors(self._example)
                )
                self._bytes_per_sample = used / self.batch_size
        if isinstance(self.network, torch.jit.ScriptModule) and not list(self.network.parameters()):
            message = (
                "A frozen TorchScript module hides its weights and operators. Count it before "
                "freezing."
            )
            return ModelStats(warnings=[make_warning("counting_failed", message)])
        result.params = counting.count_parameters(self.network)
        result.warnings += self._training_warnings()
        try:
            self._count(result)
        except Exception as error:  # the model itself has just run, so the timing can go ahead
            result.warnings.append(counting_warning(error))
        has_layers = self.model.kind == "module" and not isinstance(
            self.network, torch.jit.ScriptModule
        )
        if has_layers:  # thop counts by hooks on them
            self._ask_thop(result)
        if self.options.layers and not has_layers:
            raise InputError(
                "--layers needs the model's Python modules.", fix="Give its .py file, unscripted."
            )
        if has_layers and (self.options.layers or self.options.layers_for_page):
            depth = self.options.depth
            result.tables.append(
                layers.layer_table(
                    self.network, self._eager_call, self.synchronize, self.batch_size, depth
                )
            )
        return result

    def _count(self, result: ModelStats) -> None:
        counter = counting.MacCounter()
        with counter.counting(self.network):
            self._eager_call()
        uncounted = counter.uncounted()
        result.set_macs(layers.per_sample(counter.macs(), self.batch_size), uncounted)
        is_scripted = isinstance(self.network, torch.jit.ScriptModule)
        if any(name.startswith("quantized") for name in uncounted) or (
            is_scripted and counter.has_packed_weights
        ):
            result.params = math.nan  # those packed weights are not among the parameters

    def _ask_thop(self, result: ModelStats) -> None:
        try:
            with self._precision():
                total, version = counting.thop_macs(self.network, self._example)
        except Exception as error:
            result.warnings.append(
                make_warning("thop_failed", f"thop could not count this model: {brief(error)}")
            )
            return
        self.settings["versions"]["thop"] = version
        result.thop_macs = layers.per_sample(total, self.batch_size)
        if result.macs and abs(result.thop_macs / result.macs - 1) > THOP_TOLERANCE:
            result.notes.append(
                f"thop counts other operators, and gets {result.thop_macs / result.macs:.2f} "
                f"times the MACs. Compare its figure only with others by thop {version}"
            )

    def _training_warnings(self) -> list[ReportWarning]:
        """An exported program keeps the mode that it was exported in."""
        nodes = self.network.graph.nodes if self.model.kind == "exported" else []
        for node in nodes:
            names = (
                [a.name for a in node.target._schema.arguments]
                if hasattr(node.target, "_schema")
                else []
            )
            values = dict(zip(names, node.args, strict=False))
            if values.get("train") is True or values.get("training") is True:
                message = (
                    "It was exported in training mode, and is timed in that mode. Call eval() "
                    "before exporting."
                )
                return [make_warning("training_mode", message, affects=[TIMES])]
        return []

    @contextmanager
    def ready(self, batch_size: int) -> Iterator[Callable[[], object]]:
        if self._bytes_per_sample * batch_size > memory.available_bytes():
            raise MemoryError("out of memory")
        gc.collect()  # an earlier batch that ran out of memory may still hold some
        if self.device.startswith("cuda"):
            torch.cuda.empty_cache()
        if self._compiled:
            torch.compiler.reset()  # or a long sweep meets the recompile limit, and runs eagerly
        self._inputs = self._on_device(
            inputs.rebatched(self._example, batch_size, self.options.batch_axis or 0)
        )
        timed, (args, kwargs) = self._timed, self._inputs

        def under_autocast() -> object:
            with self._precision():
                return timed(*args, **kwargs)

        try:
            with torch.inference_mode():
                yield under_autocast if self._autocast else lambda: timed(*args, **kwargs)
        finally:
            self._inputs = self._example

    def peak_bytes(self, call: Callable[[], object]) -> float:
        held = itertools.chain(
            self.network.parameters(), self.network.buffers(), inputs.tensors(self._inputs)
        )
        return memory.stored_bytes(held) + memory.working_bytes(call, self.device)


def _tf32() -> dict[str, bool]:
    backends: Any = torch.backends
    try:
        return {"matmul": backends.cuda.matmul.allow_tf32, "convolution": backends.cudnn.allow_tf32}
    except RuntimeError:  # the model used the newer switches, and torch refuses to mix the two
        return {
            "matmul": backends.cuda.matmul.fp32_precision == "tf32",
            "convolution": backends.cudnn.conv.fp32_precision == "tf32",
        }


def _autocast_dtype(device: str, wanted: torch.dtype | None) -> torch.dtype:
    if wanted not in (None, torch.float16, torch.bfloat16):  # torch would turn autocast off
        fix = "Pass --dtype float16 or bfloat16, or leave one option out."
        raise InputError(f"--autocast cannot compute in {inputs.name_of(wanted)}.", fix=fix)
    return wanted or torch.get_autocast_dtype(device.partition(":")[0])
