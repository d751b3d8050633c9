"""The array operations that metrics are written against, in NumPy. `TorchBackend` overrides them.

Beyond these, metric code uses only what NumPy arrays and torch tensors agree on: arithmetic,
comparison and bit operators, indexing, `reshape`, `len`, and `sum`, `any`, `min` and `max` of a
whole array. Two traps remain: `/` of two integer tensors is float32, so call `floats` first; and
slices cannot step backwards. Sums of floats depend on their order, so those that reach a report
are made on the host.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise, starmap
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
        """A host array on the device. Treat it as read-only: it may share memory."""
        return np.ascontiguousarray(host)

    def get(self, array: Array) -> np.ndarray:
        return array

    def arange(self, count: int) -> Array:
        return np.arange(count, dtype=np.int64)

    def zeros(self, shape: int | tuple[int, ...], dtype: DType) -> Array:
        return np.zeros(shape, dtype)

    def floats(self, array: Array) -> Array:
        """A fresh, contiguous float64 copy."""
        return array.astype(np.float64, order="C")

    def ints(self, array: Array) -> Array:
        return array.astype(np.int64, copy=False)

    def take(self, array: Array, rows: Array) -> Array:
        """`array[rows]`, quicker where rows are short."""
        return array.take(rows, axis=0)

    def nonzero(self, mask: Array) -> Array:
        """The flat positions that are true."""
        return np.flatnonzero(mask)

    def sort(self, array: Array) -> Array:
        """Ascending along the last axis. It may overwrite its argument."""
        array.sort()
        return array

    def searchsorted(self, table: Array, values: Array, right: bool = False) -> Array:
        return table.searchsorted(values, "right" if right else "left")

    def search_rows(self, table: Array, values: np.ndarray, first: np.ndarray) -> np.ndarray:
        """(2, values) on the host: `searchsorted` from the left and from the right, row by row.

        Row n of the table is searched for `values[first[n]:first[n + 1]]`.
        """
        found = np.empty((2, len(values)), np.int64)
        for row, own in zip(table, starmap(slice, pairwise(first.tolist())), strict=True):
            found[:, own] = row.searchsorted(values[own]), row.searchsorted(values[own], "right")
        return found

    def cumsum(self, array: Array) -> Array:
        """Running totals of integers or booleans, as int64."""
        return np.cumsum(array.astype(np.int64, copy=False))

    def cummax(self, array: Array, reverse: bool = False) -> Array:
        """Running maxima along the last axis."""
        if reverse:
            return np.maximum.accumulate(array[..., ::-1], axis=-1)[..., ::-1]
        return np.maximum.accumulate(array, axis=-1)

    def bincount(self, bins: Array, size: int, weights: Array | None = None) -> Array:
        """The count, or total integer weight, in each bin, as int64."""
        return np.bincount(bins, weights, size).astype(np.int64, copy=False)

    def binmax(self, bins: Array, size: int, values: Array) -> Array:
        """The largest of the non-negative floats in each bin; 0 in an empty one."""
        largest = np.zeros(size)
        np.maximum.at(largest, bins, values)
        return largest

    def sum(self, array: Array, axis: int) -> Array:
        return array.sum(axis)

    def argmax(self, array: Array, axis: int) -> Array:
        """The position of the first maximum."""
        return array.argmax(axis)

    def map(self, work: Callable[[Block], Result], blocks: Sequence[Block]) -> Iterator[Result]:
        """Work on independent blocks, side by side where that helps; results come in order."""
        return map_on_threads(work, blocks, self.threads)  # NumPy releases the GIL


Backend = NumpyBackend  # in signatures: this one, or one that overrides it
