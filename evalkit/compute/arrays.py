"""Sorting, runs and blocks, written once for both backends."""

from itertools import pairwise

import numpy as np

from evalkit.compute.backend import Array, Backend

KEY_BITS = 63  # of an int64 that is not negative
DENSE_CELLS = 1 << 22  # a table of pairs up to this size is counted whole, without sorting


def order_by(xp: Backend, *keys: tuple[Array, int]) -> Array:
    """Return the stable order of rows by several keys, the most significant first.

    Each key is (values, bound), with 0 <= values < bound. As many keys as fit are packed into one
    integer above the row number, because sorting values is several times quicker than argsort.
    """
    count = len(keys[0][0])
    row_bits = count.bit_length()
    order = None
    pending = list(keys)
    while pending:  # one sort for each batch of keys, the least significant first
        packed = xp.arange(count)
        used_bits = row_bits
        while pending:
            values, bound = pending[-1]
            has_key = used_bits > row_bits
            if has_key and used_bits + bound.bit_length() > KEY_BITS:
                break
            pending.pop()
            packed |= (values if order is None else values[order]) << used_bits
            used_bits += bound.bit_length()
        step = xp.sort(packed)
        step &= (1 << row_bits) - 1
        order = step if order is None else order[step]
    return order


def run_flags(xp: Backend, values: Array) -> Array:
    """Flag the first element of each run of equal values."""
    flags = ~xp.zeros(len(values), "bool")
    flags[1:] = values[1:] != values[:-1]
    return flags


def run_lengths(xp: Backend, starts: Array, total: int) -> Array:
    """Return the length of each run, from where the runs start in `total` elements."""
    last_stop = starts[:1] * 0 + total  # on the same device, and empty if there is no run
    return xp.concat([starts[1:], last_stop]) - starts


def place_in_run(xp: Backend, values: Array) -> Array:
    """Number the elements of each run of equal values, from 0."""
    starts = xp.nonzero(run_flags(xp, values))
    return xp.arange(len(values)) - xp.repeat(starts, run_lengths(xp, starts, len(values)))


def descending_rank(xp: Backend, values: Array) -> tuple[Array, int]:
    """Make a key for `order_by` that puts the largest float first. Equal values tie."""
    order = xp.argsort(-values)
    distinct = xp.cumsum(run_flags(xp, values[order]))
    rank = xp.zeros(len(values), "int64")
    rank[order] = distinct
    last_rank = int(distinct[-1]) if len(values) else 0
    return rank, last_rank + 1


def prefix_sums(xp: Backend, values: Array) -> Array:
    """Return n + 1 totals of n integers. Element i is the total before position i."""
    return xp.concat([xp.zeros(1, "int64"), xp.cumsum(values)])


def expand_ranges(xp: Backend, starts: Array, counts: Array) -> tuple[Array, Array]:
    """List the members of all ranges [start, start + count): their range, and their value."""
    owner = xp.repeat(xp.arange(len(counts)), counts)
    offsets = starts + counts - xp.cumsum(counts)  # from a place in the result to its member
    return owner, xp.arange(len(owner)) + offsets[owner]


def even_blocks(count: int, size: int) -> list[slice]:
    """Cut rows into slices of at most `size`. There is at least one, so results can be joined."""
    size = max(size, 1)
    return [slice(start, min(start + size, count)) for start in range(0, max(count, 1), size)]


def weighted_blocks(costs: np.ndarray, budget: int) -> list[slice]:
    """Cut rows into slices that each cost about `budget`. There is at least one."""
    running_cost = np.cumsum(costs)
    total_cost = running_cost[-1] if len(costs) else 0
    marks = np.arange(budget, total_cost, budget)
    cuts = sorted({0, *running_cost.searchsorted(marks, "right").tolist()})
    return [slice(start, stop) for start, stop in pairwise([*cuts, len(costs)])]


def count_pairs(
    xp: Backend, rows: Array, columns: Array, size: int, weights: Array | None = None
) -> np.ndarray:
    """Count the pairs (row, column) that occur, where both are below `size`.

    The result is a host array of shape (pairs, 3), with the row, the column and the count. It is
    sorted by row and then by column.
    """
    keys = rows * size + columns
    if size * size <= DENSE_CELLS:
        dense = xp.bincount(keys, size * size, weights)
        cells = xp.nonzero(dense)
        counts = dense[cells]
    else:
        order = xp.argsort(keys)
        keys = keys[order]
        if weights is not None:
            weights = weights[order]
        is_first = run_flags(xp, keys)
        cells = keys[is_first]
        counts = xp.bincount(xp.cumsum(is_first) - 1, len(cells), weights)
    cell_rows, cell_columns = np.divmod(xp.get(cells), size)
    return np.stack([cell_rows, cell_columns, xp.get(counts)], axis=1)
