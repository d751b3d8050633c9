"""A torch module or exported program, made ready to measure."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import nn

from evalkit.errors import InputError
from evalkit.models import inputs
from evalkit.models.device import is_cuda
from evalkit.models.model import Model, ModelInputs
from evalkit.models.torch_model import choose_placement, is_fixed_in_training_mode
from evalkit.models.user_code import users_code
from evalkit.tasks.speed import memory
from evalkit.tasks.speed.batch_axis import call_and_check_batch_axis
from evalkit.tasks.speed.counting.layers import layer_table
from evalkit.tasks.speed.counting.stats import ModelStats, uncountable
from evalkit.tasks.speed.counting.torch_stats import add_macs, add_thop_macs
from evalkit.tasks.speed.counting.torch_weights import count_parameters, weight_bytes
from evalkit.tasks.speed.free_memory import available_bytes
from evalkit.tasks.speed.options import SpeedOptions
from evalkit.tasks.speed.runner import SHAPE_FIX
from evalkit.tasks.speed.torch_settings import torch_settings
from evalkit.warning_codes import TIMES, make_warning


class TorchRunner:
    """A `ModelRunner` for a torch module, a TorchScript module or an exported program."""

    def __init__(self, model: Model, options: SpeedOptions, device: str) -> None:
        self._kind = model.kind
        self._options = options
        self._device = device
        self._batch_axis = options.batch_axis or 0
        if options.threads:
            torch.set_num_threads(options.threads)
        self._placement = choose_placement(
            device, options.dtype, options.autocast, options.channels_last
        )

        placed = self._placement.place_model(model)
        self._is_precompiled = _has_compiled_part(placed)
        # Counting a compiled module would stop it from compiling, so the one inside it is counted.
        self._network: nn.Module = getattr(placed, "_orig_mod", placed)
        self._timed: Callable[..., object] = placed
        if options.compile and self._network is placed:
            self._timed = torch.compile(placed, dynamic=False)

        dtype = self._placement.float_dtype(self._network)
        self._example = self._placed_example(model, dtype)
        self._current_batch = self._example
        self._bytes_per_sample = 0.0  # measured only if a larger batch will run on the CPU
        self.batch_size = inputs.batch_size(self._example, self._batch_axis)
        is_compiled = options.compile or self._is_precompiled
        self.settings = torch_settings(self._placement, dtype, is_compiled)

    def shapes(self, batch_size: int) -> list[str]:
        return inputs.describe(self._example, batch_size, self._batch_axis)

    def analyse(self) -> ModelStats:
        if not self._is_precompiled:
            return self._analyse()
        with torch.compiler.set_stance("force_eager"):
            return self._analyse()

    @contextmanager
    def ready(self, batch_size: int) -> Iterator[Callable[[], object]]:
        if self._bytes_per_sample * batch_size > available_bytes():
            raise MemoryError("out of memory")
        gc.collect()  # an earlier batch that ran out of memory may still hold some
        if is_cuda(self._device):
            torch.cuda.empty_cache()
        if self.settings.compiled:
            torch.compiler.reset()  # or a long sweep meets the recompile limit, and runs eagerly
        self._current_batch = self._placement.place_inputs(
            inputs.rebatched(self._example, batch_size, self._batch_axis)
        )
        try:
            with torch.inference_mode():
                yield self._timed_call(self._current_batch)
        finally:
            self._current_batch = self._example

    def synchronize(self) -> None:
        # This is inside every timed call, so it calls no function of evalkit's.
        if self._device.startswith("cuda"):
            torch.cuda.synchronize()
        elif self._device == "mps":
            torch.mps.synchronize()

    def peak_bytes(self, call: Callable[[], object]) -> float:
        stored = weight_bytes(self._network)
        stored += memory.stored_bytes(inputs.tensors(self._current_batch))
        return stored + memory.working_bytes(call, self._device)

    def _placed_example(self, model: Model, dtype: torch.dtype) -> ModelInputs:
        with users_code(model.file, "making the inputs", SHAPE_FIX):
            example = self._placement.place_inputs(
                inputs.example_inputs(model, self._options.input_shape, dtype)
            )
        has_images = any(tensor.ndim == 4 for tensor in inputs.tensors(example))
        if self._options.channels_last and not has_images:
            raise InputError("--channels-last needs an input of four axes.", fix="Leave it out.")
        return example

    def _timed_call(self, batch: ModelInputs) -> Callable[[], object]:
        """The call to time. It enters no context unless autocast needs one."""
        timed = self._timed
        args, kwargs = batch

        def plain() -> object:
            return timed(*args, **kwargs)

        def under_autocast() -> object:
            with self._placement.precision():
                return timed(*args, **kwargs)

        return under_autocast if self._placement.autocast else plain

    def _eager_call(self) -> object:
        args, kwargs = self._example
        with self._placement.precision():
            return self._network(*args, **kwargs)

    def _analyse(self) -> ModelStats:
        network = self._network
        options = self._options
        with torch.no_grad():
            # Lazy modules and caches also settle in this first call, before anything is counted.
            axis_warning = call_and_check_batch_axis(network, self._eager_call, self.batch_size)
            if self._device == "cpu" and max(options.batch_size, default=0) > self.batch_size:
                self._bytes_per_sample = self._cpu_bytes_per_sample()
        is_scripted = isinstance(network, torch.jit.ScriptModule)
        if is_scripted and not list(network.parameters()):
            return uncountable(
                "A frozen TorchScript module hides its weights and operators. Count it before "
                "freezing."
            )

        stats = ModelStats(params=count_parameters(network), weight_bytes=weight_bytes(network))
        if axis_warning and options.batch_axis is None:
            stats.warnings.append(axis_warning)
        if self._kind == "exported" and is_fixed_in_training_mode(network):
            message = (
                "It was exported in training mode, and is timed in that mode. Call eval() "
                "before exporting."
            )
            stats.warnings.append(make_warning("training_mode", message, affects=[TIMES]))
        add_macs(stats, network, self._eager_call, self.batch_size)
        if self._kind == "module" and not is_scripted:
            self._add_counts_by_hooks(stats)
        elif options.layers:
            fix = "Give its .py file, unscripted."
            raise InputError("--layers needs the model's Python modules.", fix=fix)
        return stats

    def _cpu_bytes_per_sample(self) -> float:
        working = memory.working_bytes(self._eager_call, "cpu")
        stored = memory.stored_bytes(inputs.tensors(self._example))
        return (working + stored) / self.batch_size

    def _add_counts_by_hooks(self, stats: ModelStats) -> None:
        """Add thop's count and the table of layers. Both need hooks on Python modules."""
        options = self._options
        with self._placement.precision():
            add_thop_macs(stats, self._network, self._example, self.batch_size)
        if options.layers or options.layers_for_page:
            table = layer_table(
                self._network, self._eager_call, self.synchronize, self.batch_size, options.depth
            )
            stats.tables.append(table)


def _has_compiled_part(network: nn.Module) -> bool:
    """Whether the model's file has called torch.compile on it, or on a module inside it."""
    return any(
        hasattr(module, "_orig_mod") or getattr(module, "_compiled_call_impl", None)
        for module in network.modules()
    )
