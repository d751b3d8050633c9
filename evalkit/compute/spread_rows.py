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
    """It has the shape of the whole matrix. Every rank must call what reads values, in step."""

    ndim = 2

    def __init__(self, own: Array, rows: np.ndarray | None, count: int, ranks: Ranks) -> None:
        self.own = own  # a host array, or a tensor of a type that NumPy has
        self.rows = rows  # the position of each in the whole. None: it is the whole
        self.shape, self.size, self.ranks = (count, own.shape[1]), count * own.shape[1], ranks
        self.dtype = np.dtype(str(own.dtype).removeprefix("torch."))

    @staticmethod
    def suits(values: Array) -> bool:
        return values.ndim == 2 and values.shape[1] >= LEAST_COLUMNS and is_float(values)

    @classmethod
    def of(cls, values: "Array | SpreadRows") -> "SpreadRows":
        """A matrix that this rank has all of, and works on alone."""
        return values if is_spread(values) else cls(values, None, len(values), ALONE)

    @classmethod
    def dealt(cls, values: np.ndarray, ranks: Ranks) -> "SpreadRows":
        """A matrix that every rank has, perhaps mapped from disk. Each works on a part."""
        start, stop = (n * len(values) // ranks.size for n in (ranks.rank, ranks.rank + 1))
        return cls(values[start:stop], np.arange(start, stop), len(values), ranks)

    def outline(self) -> "SpreadRows":
        """Without its rows, for the ranks that do not hold them."""
        nothing = np.empty((0, self.shape[1]), self.dtype)
        return SpreadRows(nothing, np.empty(0, np.int64), len(self), ALONE)

    def among(self, ranks: Ranks) -> "SpreadRows":
        """A matrix that one rank has, as part of a job of all. The others have its outline."""
        return SpreadRows(self.own, self._positions, len(self), ranks)

    @classmethod
    def joined(cls, parts: Sequence["np.ndarray | SpreadRows"]) -> "np.ndarray | SpreadRows":
        """The parts, concatenated."""
        spread = [part for part in parts if is_spread(part)]
        if len(spread) < len(parts) or len({part.dtype for part in spread}) > 1:
            return np.concatenate([whole(part) for part in parts])
        *starts, count = accumulate(map(len, spread), initial=0)
        rows = np.concatenate([p._positions + n for p, n in zip(spread, starts, strict=True)])
        held = [part for part in spread if len(part.own)] or spread[:1]
        own = held[0].own if len(held) == 1 else np.concatenate([part.host for part in held])
        return cls(own, rows, count, spread[0].ranks)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> "SpreadRows":
        """Rows, by a mask or by positions without repeats; or columns, as `[:, positions]`."""
        if isinstance(index, tuple):
            columns = self.own[:, self.xp.put(np.array(index[1]))]
            return SpreadRows(columns, self.rows, len(self), self.ranks)
        chosen, place = np.arange(len(self))[index], np.full(len(self), -1)
        place[chosen] = np.arange(len(chosen))
        place = self.own_part(place)
        kept = np.flatnonzero(place >= 0)
        own = self.own if len(kept) == len(place) else self.xp.take(self.own, self.xp.put(kept))
        return SpreadRows(own, place[kept], len(chosen), self.ranks)

    @property
    def _positions(self) -> np.ndarray:
        return np.arange(len(self)) if self.rows is None else self.rows

    @cached_property
    def xp(self) -> Backend:
        """The backend of the place where this rank's rows are."""
        if isinstance(self.own, np.ndarray):
            return NumpyBackend(thread_count())
        from evalkit.compute.torch_backend import TorchBackend

        return TorchBackend(str(self.own.device))

    @cached_property
    def host(self) -> np.ndarray:
        return self.xp.get(self.own)

    def own_for(self, xp: Backend) -> Array:
        """This rank's rows, as `xp.put` takes them."""
        return self.own if xp.name == self.xp.name else self.host

    def own_part(self, per_row: np.ndarray) -> np.ndarray:
        return per_row if self.rows is None else per_row[self.rows]

    def for_all_rows(self, *own: np.ndarray) -> list[np.ndarray]:
        """From values for this rank's rows, those for every row."""
        if self.rows is None:
            return list(own)
        rows, *columns = self.ranks.joined("rows", self.rows, *own)
        order = np.empty_like(rows)
        order[rows] = np.arange(len(rows))
        return [column[order] for column in columns]

    def in_blocks(self, work: Callable[[Array], Any]) -> list[Any]:
        """For this rank's rows, so that a large file is read once, and on every core."""
        size = max(VALUES_AT_ONCE, self.xp.block_size) // self.shape[1]
        return list(self.xp.map(lambda b: work(self.own[b]), even_blocks(len(self.own), size)))

    def by_row(self, reduce: Callable[[Backend, Array], Array]) -> np.ndarray:
        """One value for each row of the whole, from a function of some rows."""
        parts = self.in_blocks(lambda rows: self.xp.get(reduce(self.xp, rows)))
        return self.for_all_rows(np.concatenate(parts))[0]

    def extent(self) -> tuple[float, float]:
        """The least and the greatest value; NaN if any value is."""
        own = self.in_blocks(lambda r: [float(r.min()), float(r.max())] if len(r) else [])
        (ends,) = self.ranks.joined("extent", np.concatenate(own))
        return float(ends.min()), float(ends.max())

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Single entries, as float64."""
        xp, held = self.xp, np.arange(len(rows))
        if self.rows is not None:
            place = np.full(len(self), -1)
            place[self.rows] = np.arange(len(self.rows))
            held = np.flatnonzero(place[rows] >= 0)
            rows = place[rows]
        own = xp.get(xp.floats(self.own[xp.put(rows[held]), xp.put(columns[held])]))
        held, found = self.ranks.joined("entries", held, own)
        values = np.empty(len(rows))
        values[held] = found
        return values


Matrix = np.ndarray | SpreadRows


def is_spread(values: object) -> TypeGuard[SpreadRows]:
    return isinstance(values, SpreadRows)


def whole(values: Matrix) -> np.ndarray:
    """On the host of every rank."""
    return values.for_all_rows(values.host)[0] if isinstance(values, SpreadRows) else values
