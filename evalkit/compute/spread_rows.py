"""A matrix whose rows stay where they are: on the ranks that read them, and on their device."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, TypeGuard

import numpy as np

from evalkit.compute.arrays import even_blocks
from evalkit.compute.backend import Array, Backend, NumpyBackend
from evalkit.compute.ranks import ALONE, Ranks
from evalkit.compute.score_kinds import is_float
from evalkit.compute.threads import thread_count

LEAST_COLUMNS = 3  # with fewer columns, a row's results are larger than the row itself
VALUES_AT_ONCE = 1 << 20


class SpreadRows:
    """A matrix of which this rank holds some rows. `shape` is that of the whole matrix.

    A method that reads values must be called by every rank, in the same order.
    """

    ndim = 2

    def __init__(self, local: Array, rows: np.ndarray | None, count: int, ranks: Ranks) -> None:
        self.local = local  # this rank's rows: a host array, or a tensor of a type that NumPy has
        self.rows = rows  # the position of each in the whole. None if they are the whole
        self.ranks = ranks
        self.shape = (count, local.shape[1])
        self.size = count * local.shape[1]
        self.dtype: np.dtype = local.dtype
        if not isinstance(local, np.ndarray):
            self.dtype = np.dtype(str(local.dtype).removeprefix("torch."))

    @staticmethod
    def suits(values: Array) -> bool:
        """Whether these values are a matrix of scores that is worth spreading."""
        return values.ndim == 2 and values.shape[1] >= LEAST_COLUMNS and is_float(values)

    @classmethod
    def of(cls, values: "Array | SpreadRows") -> "SpreadRows":
        """Wrap a matrix that this rank has all of, and works on alone, unless it is spread."""
        if is_spread(values):
            return values
        return cls(values, None, len(values), ALONE)

    @classmethod
    def dealt(cls, values: np.ndarray, ranks: Ranks) -> "SpreadRows":
        """Give each rank a part of a matrix that all of them have, perhaps mapped from disk."""
        start = ranks.rank * len(values) // ranks.size
        stop = (ranks.rank + 1) * len(values) // ranks.size
        return cls(values[start:stop], np.arange(start, stop), len(values), ranks)

    def outline(self) -> "SpreadRows":
        """Return the matrix without its rows, for the ranks that do not hold them."""
        nothing = np.empty((0, self.shape[1]), self.dtype)
        return SpreadRows(nothing, np.empty(0, np.int64), len(self), ALONE)

    def among(self, ranks: Ranks) -> "SpreadRows":
        """Share a matrix that one rank holds, and of which the others have the outline."""
        return SpreadRows(self.local, self._positions, len(self), ranks)

    @classmethod
    def joined(cls, parts: Sequence["np.ndarray | SpreadRows"]) -> "np.ndarray | SpreadRows":
        """Concatenate the parts. The result is spread if all of them are, and have one type."""
        spread = [part for part in parts if is_spread(part)]
        if len(spread) < len(parts) or len({part.dtype for part in spread}) > 1:
            return np.concatenate([whole(part) for part in parts])
        *starts, count = accumulate(map(len, spread), initial=0)
        rows = [part._positions + start for part, start in zip(spread, starts, strict=True)]
        held = [part for part in spread if len(part.local)] or spread[:1]
        # A single part stays on its device.
        local = held[0].local if len(held) == 1 else np.concatenate([part.host for part in held])
        return cls(local, np.concatenate(rows), count, spread[0].ranks)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> "SpreadRows":
        """Select rows, by a mask or by positions without repeats, or columns, as `[:, columns]`."""
        if isinstance(index, tuple):
            _, columns = index
            local = self.local[:, self.xp.put(np.array(columns))]
            return SpreadRows(local, self.rows, len(self), self.ranks)
        chosen = np.arange(len(self))[index]
        new_positions = self.local_part(_places_in(chosen, len(self)))
        kept = np.flatnonzero(new_positions >= 0)
        local = self.local
        if len(kept) < len(new_positions):
            local = self.xp.take(local, self.xp.put(kept))
        return SpreadRows(local, new_positions[kept], len(chosen), self.ranks)

    @property
    def _positions(self) -> np.ndarray:
        return np.arange(len(self)) if self.rows is None else self.rows

    @cached_property
    def xp(self) -> Backend:
        """The backend of the place where this rank's rows are."""
        if isinstance(self.local, np.ndarray):
            return NumpyBackend(thread_count())
        from evalkit.compute.torch_backend import TorchBackend

        return TorchBackend(str(self.local.device))

    @cached_property
    def host(self) -> np.ndarray:
        """This rank's rows, as a host array."""
        return self.xp.get(self.local)

    def local_for(self, xp: Backend) -> Array:
        """Return this rank's rows in a form that `xp.put` takes."""
        return self.local if xp.name == self.xp.name else self.host

    def local_part(self, per_row: np.ndarray) -> np.ndarray:
        """From a value for every row, pick the values of this rank's rows."""
        return per_row if self.rows is None else per_row[self.rows]

    def for_all_rows(self, *local_columns: np.ndarray) -> list[np.ndarray]:
        """From each rank's values for its rows, make the values for every row."""
        if self.rows is None:
            return list(local_columns)
        rows, *columns = self.ranks.joined("rows", self.rows, *local_columns)
        order = np.empty_like(rows)
        order[rows] = np.arange(len(rows))
        return [column[order] for column in columns]

    def in_blocks(self, work: Callable[[Array], Any]) -> list[Any]:
        """Work on this rank's rows block by block, so a large file is read once, on every core."""
        block_rows = max(VALUES_AT_ONCE, self.xp.block_size) // self.shape[1]
        blocks = even_blocks(len(self.local), block_rows)
        return list(self.xp.map(lambda block: work(self.local[block]), blocks))

    def by_row(self, reduce: Callable[[Backend, Array], Array]) -> np.ndarray:
        """Return one value for each row of the whole. `reduce` computes those of a block."""
        parts = self.in_blocks(lambda rows: self.xp.get(reduce(self.xp, rows)))
        (values,) = self.for_all_rows(np.concatenate(parts))
        return values

    def extent(self) -> tuple[float, float]:
        """Return the least and the greatest value. Both are NaN if any value is."""
        local_extremes = np.concatenate(self.in_blocks(_extremes))
        (extremes,) = self.ranks.joined("extent", local_extremes)
        return float(extremes.min()), float(extremes.max())

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the entries `[rows, columns]`, as float64."""
        xp = self.xp
        if self.rows is None:
            local_rows = rows
            held = np.arange(len(rows))
        else:
            local_rows = _places_in(self.rows, len(self))[rows]
            held = np.flatnonzero(local_rows >= 0)
        local_entries = self.local[xp.put(local_rows[held]), xp.put(columns[held])]
        places, entries = self.ranks.joined("entries", held, xp.get(xp.floats(local_entries)))
        values = np.empty(len(rows))
        values[places] = entries
        return values


def _places_in(chosen: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` rows, return its place in `chosen`, or -1 if it is not there."""
    places = np.full(count, -1)
    places[chosen] = np.arange(len(chosen))
    return places


def _extremes(block: Array) -> list[float]:
    if not len(block):
        return []
    return [float(block.min()), float(block.max())]


Matrix = np.ndarray | SpreadRows


def is_spread(values: object) -> TypeGuard[SpreadRows]:
    """Whether the values are `SpreadRows`, and not a plain array."""
    return isinstance(values, SpreadRows)


def whole(values: Matrix) -> np.ndarray:
    """Return the whole matrix as a host array, on every rank."""
    if isinstance(values, SpreadRows):
        return values.for_all_rows(values.host)[0]
    return values
