"""The backend's operations in torch, on any device that has float64."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch

from evalkit.compute.backend import Array, Backend, Block, DType, Result
from evalkit.compute.threads import ignoring_warnings

CPU_BLOCK_SIZE = 1 << 20
GPU_BLOCK_SIZE = 1 << 24


class TorchBackend(Backend):
    """The operations that `NumpyBackend` documents, on tensors of one device."""

    name = "torch"
    where = staticmethod(torch.where)
    minimum = staticmethod(torch.minimum)
    maximum = staticmethod(torch.maximum)
    clip = staticmethod(torch.clamp)
    exp = staticmethod(torch.exp)
    log = staticmethod(torch.log)
    concat = staticmethod(torch.cat)
    repeat = staticmethod(torch.repeat_interleave)
    argsort = staticmethod(torch.argsort)

    def __init__(self, device: str, threads: int = 1) -> None:
        self.device = device
        self.threads = threads
        self.native = False
        self.block_size = CPU_BLOCK_SIZE if device == "cpu" else GPU_BLOCK_SIZE

    def put(self, host: Array) -> Array:
        if isinstance(host, torch.Tensor):  # an accumulator's batch
            return host.to(self.device)
        if host.dtype.kind == "u" and host.itemsize > 1:  # torch has few kernels for these
            host = host.astype(np.int64)
        if min(host.strides, default=0) < 0 or not host.flags.c_contiguous:
            host = host.copy()
        # Mapped files are read-only, and nothing writes to what `put` returns.
        with ignoring_warnings(start="The given NumPy array is not writable"):
            return torch.from_numpy(host).to(self.device)

    def get(self, array: Array) -> np.ndarray:
        host = array.cpu()
        if host.dtype == torch.bfloat16:  # which NumPy lacks
            host = host.float()
        return host.numpy()

    def arange(self, count: int) -> Array:
        return torch.arange(count, device=self.device)

    def zeros(self, shape: int | tuple[int, ...], dtype: DType) -> Array:
        return torch.zeros(shape, dtype=getattr(torch, dtype), device=self.device)

    def floats(self, array: Array) -> Array:
        return array.to(torch.float64, copy=True, memory_format=torch.contiguous_format)

    def ints(self, array: Array) -> Array:
        return array.to(torch.int64)

    def take(self, array: Array, rows: Array) -> Array:
        return array.index_select(0, rows)

    def nonzero(self, mask: Array) -> Array:
        return torch.nonzero(mask.reshape(-1)).reshape(-1)

    def sort(self, array: Array) -> Array:
        return torch.sort(array).values

    def searchsorted(self, table: Array, values: Array, right: bool = False) -> Array:
        return torch.searchsorted(table.contiguous(), values.contiguous(), right=right)

    def search_rows(self, table: Array, values: np.ndarray, first: np.ndarray) -> np.ndarray:
        # All rows are searched at once, so each row's values are padded to the longest's length.
        counts = np.diff(first)
        rows = np.repeat(np.arange(len(counts)), counts)
        columns = np.arange(len(values)) - first[rows]
        cells = (self.put(rows), self.put(columns))
        padded = self.zeros((len(counts), int(counts.max(initial=0))), "float64")
        padded[cells] = self.put(values)
        from_left = self.searchsorted(table, padded)[cells]
        from_right = self.searchsorted(table, padded, right=True)[cells]
        return self.get(torch.stack([from_left, from_right]))

    def cumsum(self, array: Array) -> Array:
        return torch.cumsum(array, 0, dtype=torch.int64)

    def cummax(self, array: Array, reverse: bool = False) -> Array:
        if reverse:
            return torch.cummax(array.flip(-1), -1).values.flip(-1)
        return torch.cummax(array, -1).values

    def bincount(self, bins: Array, size: int, weights: Array | None = None) -> Array:
        if weights is None:
            return torch.bincount(bins, minlength=size)
        return self.zeros(size, "int64").index_add_(0, bins, self.ints(weights))

    def binmax(self, bins: Array, size: int, values: Array) -> Array:
        return self.zeros(size, "float64").scatter_reduce_(0, bins, values, "amax")

    def map(self, work: Callable[[Block], Result], blocks: Sequence[Block]) -> Iterator[Result]:
        return map(work, blocks)  # each operation is parallel already
