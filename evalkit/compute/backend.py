"""The array operations that metrics are written against, in NumPy. `TorchBackend` overrides them.

Beyond these, metric code uses only what NumPy arrays and torch tensors agree on: arithmetic,
comparison and bit operators, indexing, `reshape`, `len`, and `sum`, `any`, `min` and `max` of a
whole array. Two traps remain: `/` of two integer tensors is float32, so call `floats` first; and
slices cannot step backwards. Sums of floats depend on their order, so those that reach a report
are made on the host.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any, Literal, TypeVar

import numpy as np

from evalkit import _native
from evalkit.compute.threads import map_on_threads

Array = Any  # a NumPy array or a torch tensor, as the backend has it
DType = Literal["bool", "int64", "float64"]
Block = TypeVar("Block")
Result = TypeVar("Result")
Operation = Callable[..., Array]


class NumpyBackend:
    """The array operations on the CPU. Its docstrings hold for every backend."""

    name = "numpy"
    device = "cpu"
    block_size = 1 << 16  # elements to work on at once, few enough to stay in the processor's cache

    def __init__(self, threads: int = 1) -> None:
        self.threads = threads
        self.native = _native.enabled()  # whether C++ kernels take the place of array code

    where: Operation = staticmethod(np.where)
    minimum: Operation = staticmethod(np.minimum)
    maximum: Operation = staticmethod(np.maximum)
    clip: Operation = staticmethod(np.clip)
    exp: Operation = staticmethod(np.exp)
    log: Operation = staticmethod(np.log)
    concat: Operation = staticmethod(np.concatenate)
    repeat: Operation = staticmethod(np.repeat)
    argsort: Operation = staticmethod(np.argsort)  # ties come in any order

    def put(self, host: np.ndarray) -> Array:
        """Move a host array to the device. Treat the result as read-only: it may share memory."""
        return np.ascontiguousarray(host)

    def get(self, array: Array) -> np.ndarray:
        """Move an array from the device to the host."""
        return array

    def arange(self, count: int) -> Array:
        """Return 0 to `count - 1`, as int64."""
        return np.arange(count, dtype=np.int64)

    def zeros(self, shape: int | tuple[int, ...], dtype: DType) -> Array:
        """Return a new array of zeros."""
        return np.zeros(shape, dtype)

    def floats(self, array: Array) -> Array:
        """Return a new, contiguous float64 copy."""
        return array.astype(np.float64, order="C")

    def ints(self, array: Array) -> Array:
        """Return the array as int64. It is copied only if it has another type."""
        return array.astype(np.int64, copy=False)

    def take(self, array: Array, rows: Array) -> Array:
        """Return `array[rows]`. This is quicker than indexing if the rows are short."""
        return array.take(rows, axis=0)

    def nonzero(self, mask: Array) -> Array:
        """Return the flat positions that are true."""
        return np.flatnonzero(mask)

    def sort(self, array: Array) -> Array:
        """Sort in ascending order along the last axis. This may overwrite the argument."""
        array.sort()
        return array

    def searchsorted(self, table: Array, values: Array, right: bool = False) -> Array:
        """Find each value's place in a sorted table: before its equals, or after if `right`."""
        return table.searchsorted(values, "right" if right else "left")

    def search_rows(self, table: Array, values: np.ndarray, first: np.ndarray) -> np.ndarray:
        """Search row n of the table for `values[first[n]:first[n + 1]]`.

        The result is a host array of shape (2, values), with the places that `searchsorted` finds
        from the left and from the right.
        """
        places = np.empty((2, len(values)), np.int64)
        for row, (start, stop) in zip(table, pairwise(first.tolist()), strict=True):
            places[0, start:stop] = row.searchsorted(values[start:stop], "left")
            places[1, start:stop] = row.searchsorted(values[start:stop], "right")
        return places

    def cumsum(self, array: Array) -> Array:
        """Return the running totals of integers or booleans, as int64."""
        return np.cumsum(array.astype(np.int64, copy=False))

    def cummax(self, array: Array, reverse: bool = False) -> Array:
        """Return the running maxima along the last axis."""
        if reverse:
            return np.maximum.accumulate(array[..., ::-1], axis=-1)[..., ::-1]
        return np.maximum.accumulate(array, axis=-1)

    def bincount(self, bins: Array, size: int, weights: Array | None = None) -> Array:
        """Return the count, or the total integer weight, in each bin, as int64."""
        return np.bincount(bins, weights, size).astype(np.int64, copy=False)

    def binmax(self, bins: Array, size: int, values: Array) -> Array:
        """Return the largest of the non-negative floats in each bin, or 0 if it is empty."""
        largest = np.zeros(size)
        np.maximum.at(largest, bins, values)
        return largest

    def sum(self, array: Array, axis: int) -> Array:
        """Add up along one axis."""
        return array.sum(axis)

    def argmax(self, array: Array, axis: int) -> Array:
        """Return the position of the first maximum along one axis."""
        return array.argmax(axis)

    def map(self, work: Callable[[Block], Result], blocks: Sequence[Block]) -> Iterator[Result]:
        """Work on independent blocks, side by side where that helps. Results come in order."""
        return map_on_threads(work, blocks, self.threads)  # NumPy releases the GIL


Backend = NumpyBackend  # in signatures: this one, or one that overrides it
