"""Sorting, runs and blocks, written once for both backends."""

from itertools import pairwise

import numpy as np

from evalkit.compute.backend import Array, Backend

KEY_BITS = 63
DENSE_CELLS = 1 << 22


def order_by(xp: Backend, *keys: tuple[Array, int]) -> Array:
    """The stable order of rows by several keys, the most significant first.

    Each key is (values, bound), with 0 <= values < bound. As many keys as fit are packed into one
    integer above the row number, because sorting values is several times quicker than argsort.
    """
    count = len(keys[0][0])
    row_bits = count.bit_length()
    order, pending = None, list(keys)
    while pending:
        packed, used = xp.arange(count), row_bits
        while pending and (used == row_bits or used + pending[-1][1].bit_length() <= KEY_BITS):
            values, bound = pending.pop()
            packed |= (values if order is None else values[order]) << used
            used += bound.bit_length()
        step = xp.sort(packed)
        step &= (1 << row_bits) - 1
        order = step if order is None else order[step]
    return order


def run_flags(xp: Backend, values: Array) -> Array:
    """True at the first element of each run of equal values."""
    flags = ~xp.zeros(len(values), "bool")
    flags[1:] = values[1:] != values[:-1]
    return flags


def run_lengths(xp: Backend, starts: Array, total: int) -> Array:
    return xp.concat([starts[1:], starts[:1] * 0 + total]) - starts


def place_in_run(xp: Backend, values: Array) -> Array:
    """0, 1, 2... along each run of equal values."""
    starts = xp.nonzero(run_flags(xp, values))
    return xp.arange(len(values)) - xp.repeat(starts, run_lengths(xp, starts, len(values)))


def descending_rank(xp: Backend, values: Array) -> tuple[Array, int]:
    """A key for `order_by` that puts the largest float first; equal values get equal ranks."""
    order = xp.argsort(-values)
    distinct = xp.cumsum(run_flags(xp, values[order]))
    rank = xp.zeros(len(values), "int64")
    rank[order] = distinct
    return rank, int(distinct[-1]) + 1 if len(values) else 1


def prefix_sums(xp: Backend, values: Array) -> Array:
    """(n + 1,): element i is the total of the integers before position i."""
    return xp.concat([xp.zeros(1, "int64"), xp.cumsum(values)])


def expand_ranges(xp: Backend, starts: Array, counts: Array) -> tuple[Array, Array]:
    """Every member of every range [start, start + count), as (range number, member)."""
    owner = xp.repeat(xp.arange(len(counts)), counts)
    return owner, xp.arange(len(owner)) + (starts + counts - xp.cumsum(counts))[owner]


def even_blocks(count: int, size: int) -> list[slice]:
    """Slices of at most `size` rows. There is always one, so results can be concatenated."""
    size = max(size, 1)
    return [slice(start, min(start + size, count)) for start in range(0, max(count, 1), size)]


def weighted_blocks(costs: np.ndarray, budget: int) -> list[slice]:
    """Slices whose rows cost about `budget` together. There is always one."""
    total = np.cumsum(costs)
    marks = np.arange(budget, total[-1] if len(total) else 0, budget)
    cuts = sorted({0, *total.searchsorted(marks, "right").tolist()})
    return [slice(start, stop) for start, stop in pairwise([*cuts, len(costs)])]


def count_pairs(
    xp: Backend, rows: Array, columns: Array, size: int, weights: Array | None = None
) -> np.ndarray:
    """(cells, 3) on the host: row, column and count of each pair that occurs, in row order."""
    keys = rows * size + columns
    if size * size <= DENSE_CELLS:
        dense = xp.bincount(keys, size * size, weights)
        cells = xp.nonzero(dense)
        counts = dense[cells]
    else:
        order = xp.argsort(keys)
        opens = run_flags(xp, keys[order])
        cells = keys[order][opens]
        counts = xp.bincount(
            xp.cumsum(opens) - 1, len(cells), None if weights is None else weights[order]
        )
    return np.stack([*np.divmod(xp.get(cells), size), xp.get(counts)], axis=1)
