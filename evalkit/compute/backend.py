"""The array operations that metrics are written against, and their NumPy form.

Beyond these, metric code uses only what NumPy arrays and torch tensors agree on: arithmetic,
comparison and bit operators, indexing, `reshape`, `len`, and `sum`, `any`, `min` and `max` of a
whole array. Two traps remain: `/` of two integer tensors is float32, so call `floats` first; and
slices cannot step backwards. Sums of floats depend on their order, so those that reach a report
are made on the host.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, Protocol, TypeVar

import numpy as np

from evalkit import _native
from evalkit.compute.threads import map_on_threads

Array = Any  # a NumPy array or a torch tensor, as the backend has it
DType = Literal["bool", "int64", "float64"]
Block = TypeVar("Block")
Result = TypeVar("Result")


class Backend(Protocol):
    name: str
    device: str
    block_size: int  # how many elements to work on at once
    native: bool  # whether the C++ kernels take the place of array code, where there are any
    threads: int  # for work on the CPU

    def put(self, host: np.ndarray) -> Array:
        """A host array on the device. Treat it as read-only: it may share memory."""

    def get(self, array: Array) -> np.ndarray: ...
    def arange(self, count: int) -> Array: ...
    def zeros(self, shape: int | tuple[int, ...], dtype: DType) -> Array: ...
    def floats(self, array: Array) -> Array:
        """A fresh, contiguous float64 copy."""

    def ints(self, array: Array) -> Array: ...
    def concat(self, arrays: Sequence[Array]) -> Array: ...
    def where(self, condition: Array, yes: Array, no: Array) -> Array: ...
    def minimum(self, a: Array, b: Array) -> Array: ...
    def maximum(self, a: Array, b: Array) -> Array: ...
    def clip(self, array: Array, low: float | None, high: float | None) -> Array: ...
    def exp(self, array: Array) -> Array: ...
    def log(self, array: Array) -> Array: ...
    def take(self, array: Array, rows: Array) -> Array:
        """`array[rows]`, quicker where rows are short."""

    def nonzero(self, mask: Array) -> Array:
        """The flat positions that are true."""

    def repeat(self, values: Array, counts: Array) -> Array: ...
    def sort(self, array: Array) -> Array:
        """Ascending along the last axis. It may overwrite its argument."""

    def argsort(self, array: Array) -> Array:
        """Ascending, with ties in any order."""

    def searchsorted(self, table: Array, values: Array, right: bool = False) -> Array: ...
    def cumsum(self, array: Array) -> Array:
        """Running totals of integers or booleans, as int64."""

    def cummax(self, array: Array, reverse: bool = False) -> Array:
        """Running maxima along the last axis."""

    def bincount(self, bins: Array, size: int, weights: Array | None = None) -> Array:
        """The count, or total integer weight, in each bin, as int64."""

    def binmax(self, bins: Array, size: int, values: Array) -> Array:
        """The largest of the non-negative floats in each bin; 0 in an empty one."""

    def sum(self, array: Array, axis: int) -> Array: ...
    def argmax(self, array: Array, axis: int) -> Array:
        """The position of the first maximum."""

    def map(self, work: Callable[[Block], Result], blocks: Sequence[Block]) -> Iterator[Result]:
        """Work on independent blocks, side by side where that helps; results come in order."""


class NumpyBackend:
    name = "numpy"
    device = "cpu"
    block_size = 1 << 16  # temporaries of this size stay in the processor's cache

    def __init__(self, threads: int = 1) -> None:
        self.threads, self.native = threads, _native.enabled()

    def put(self, host: np.ndarray) -> Array:
        return np.ascontiguousarray(host)

    def get(self, array: Array) -> np.ndarray:
        return array

    def arange(self, count: int) -> Array:
        return np.arange(count, dtype=np.int64)

    def zeros(self, shape: int | tuple[int, ...], dtype: DType) -> Array:
        return np.zeros(shape, dtype)

    def floats(self, array: Array) -> Array:
        return array.astype(np.float64, order="C")

    def ints(self, array: Array) -> Array:
        return array.astype(np.int64, copy=False)

    def concat(self, arrays: Sequence[Array]) -> Array:
        return np.concatenate(arrays)

    def where(self, condition: Array, yes: Array, no: Array) -> Array:
        return np.where(condition, yes, no)

    def minimum(self, a: Array, b: Array) -> Array:
        return np.minimum(a, b)

    def maximum(self, a: Array, b: Array) -> Array:
        return np.maximum(a, b)

    def clip(self, array: Array, low: float | None, high: float | None) -> Array:
        return np.clip(array, low, high)

    def exp(self, array: Array) -> Array:
        return np.exp(array)

    def log(self, array: Array) -> Array:
        return np.log(array)

    def take(self, array: Array, rows: Array) -> Array:
        return array.take(rows, axis=0)

    def nonzero(self, mask: Array) -> Array:
        return np.flatnonzero(mask)

    def repeat(self, values: Array, counts: Array) -> Array:
        return np.repeat(values, counts)

    def sort(self, array: Array) -> Array:
        array.sort()
        return array

    def argsort(self, array: Array) -> Array:
        return np.argsort(array)

    def searchsorted(self, table: Array, values: Array, right: bool = False) -> Array:
        return table.searchsorted(values, "right" if right else "left")

    def cumsum(self, array: Array) -> Array:
        return np.cumsum(array.astype(np.int64, copy=False))

    def cummax(self, array: Array, reverse: bool = False) -> Array:
        if reverse:
            return np.maximum.accumulate(array[..., ::-1], axis=-1)[..., ::-1]
        return np.maximum.accumulate(array, axis=-1)

    def bincount(self, bins: Array, size: int, weights: Array | None = None) -> Array:
        return np.bincount(bins, weights, size).astype(np.int64, copy=False)

    def binmax(self, bins: Array, size: int, values: Array) -> Array:
        largest = np.zeros(size)
        np.maximum.at(largest, bins, values)
        return largest

    def sum(self, array: Array, axis: int) -> Array:
        return array.sum(axis)

    def argmax(self, array: Array, axis: int) -> Array:
        return array.argmax(axis)

    def map(self, work: Callable[[Block], Result], blocks: Sequence[Block]) -> Iterator[Result]:
        return map_on_threads(work, blocks, self.threads)  # NumPy releases the GIL
