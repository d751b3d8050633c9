"""The objects in a mask or in a map of ids, and the pixels that the objects of two maps share.

A map is scanned once, for its runs of equal values along the last axis. All later work is on those
runs, so its cost follows the objects and not the size of the image.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from evalkit.compute.arrays import count_pairs, even_blocks, expand_ranges
from evalkit.compute.backend import Backend, NumpyBackend

HOST = NumpyBackend()
LEAST_BLOCK = 1 << 20  # pixels to scan at once


class Places(NamedTuple):
    """Where some objects are. Each array has a row for each object, and a column for each axis."""

    centre: np.ndarray  # the mean of its pixels' indices
    start: np.ndarray  # the box around it
    stop: np.ndarray

    def box(self, number: int) -> tuple[slice, ...]:
        """The slices of the box around one object."""
        return tuple(map(slice, self.start[number].tolist(), self.stop[number].tolist()))


class MapObjects(NamedTuple):
    """The objects of one map, numbered from 0 in the order of their first pixels.

    Positions are flat indices into the map as if each axis had one more, empty, element at its end.
    Then the pixel before a row's first, or after its last, belongs to no other row.
    """

    shape: tuple[int, ...]
    # These have an entry for each run, in the order of the pixels.
    starts: np.ndarray
    stops: np.ndarray
    owner: np.ndarray  # the object that the run is part of
    # These have an entry for each object.
    sizes: np.ndarray  # in pixels
    values: np.ndarray  # its value in the map

    @property
    def total(self) -> int:
        """The number of objects."""
        return len(self.sizes)

    def owner_of_pixels(self) -> np.ndarray:
        """The object of each pixel that has one, in the order in which a mask selects pixels."""
        return np.repeat(self.owner, self.stops - self.starts)

    def select(self, is_kept: np.ndarray) -> "MapObjects":
        """Only the marked objects, which are numbered again."""
        runs = is_kept[self.owner]
        new_number = np.cumsum(is_kept) - 1
        return self._replace(
            starts=self.starts[runs],
            stops=self.stops[runs],
            owner=new_number[self.owner[runs]],
            sizes=self.sizes[is_kept],
            values=self.values[is_kept],
        )

    def places(self) -> Places:
        """The centre and the box of each object."""
        lengths = self.stops - self.starts
        first = np.column_stack(np.unravel_index(self.starts, _padded(self.shape)))
        last = first.copy()
        last[:, -1] += lengths - 1
        middle = (first + last) / 2
        totals = [np.bincount(self.owner, axis * lengths, self.total) for axis in middle.T]
        start = np.tile(self.shape, (self.total, 1))
        stop = np.zeros_like(start)
        np.minimum.at(start, self.owner, first)
        np.maximum.at(stop, self.owner, last + 1)
        return Places(np.column_stack(totals) / self.sizes[:, None], start, stop)


class _Runs(NamedTuple):
    starts: np.ndarray
    stops: np.ndarray
    values: np.ndarray


def connected_objects(mask: np.ndarray, xp: Backend = HOST) -> MapObjects:
    """The connected components of a mask. Pixels that touch at a corner are connected."""
    runs = _find_runs(xp, mask)
    group = np.arange(len(runs.starts))
    for step in _steps_to_later_rows(mask.shape):
        # Moved to that row, and a pixel longer at each end, a run meets all that it touches.
        run, touched = _meeting(runs.starts + step - 1, runs.stops + step + 1, runs)
        group = connected_groups(len(group), group[run], group[touched])[group]
    return _objects_of(mask.shape, runs, group)


def numbered_objects(ids: np.ndarray, xp: Backend = HOST) -> MapObjects:
    """An object for each value but 0, whether or not its pixels are connected."""
    runs = _find_runs(xp, ids)
    return _objects_of(ids.shape, runs, runs.values)


def shared_pixels(truth: MapObjects, preds: MapObjects) -> np.ndarray:
    """A row for each pair that overlaps: the true object, the predicted one, and their pixels."""
    true_run, pred_run = _meeting(truth.starts, truth.stops, preds)
    start = np.maximum(truth.starts[true_run], preds.starts[pred_run])
    stop = np.minimum(truth.stops[true_run], preds.stops[pred_run])
    most_objects = max(truth.total, preds.total, 1)
    return count_pairs(
        HOST, truth.owner[true_run], preds.owner[pred_run], most_objects, stop - start
    )


def connected_groups(nodes: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The lowest node in each node's component. An edge joins each `first` to its `second`.

    In each round, every tree is hooked to its lowest neighbour and then flattened. SciPy's graph
    module does the same job, but importing it takes longer than scoring a volume.
    """
    root = np.arange(nodes)
    while len(first):
        np.minimum.at(root, np.maximum(first, second), np.minimum(first, second))
        while not np.array_equal(root, jumped := root[root]):
            root = jumped
        is_open = root[first] != root[second]
        first = root[first[is_open]]
        second = root[second[is_open]]
    return root


def _padded(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(length + 1 for length in shape)


def _find_runs(xp: Backend, values: np.ndarray) -> _Runs:
    """The runs of the values that are not 0."""
    width = values.shape[-1]
    rows = values.reshape(-1, width)
    # Most rows of a scan are empty.
    used_rows = np.flatnonzero(rows.any(1))
    rows_at_once = max(xp.block_size, LEAST_BLOCK) // width
    parts = []
    for block in even_blocks(len(used_rows), rows_at_once):
        pixels = xp.put(rows[used_rows[block]])
        is_first = ~xp.zeros(tuple(pixels.shape), "bool")
        is_first[:, 1:] = pixels[:, 1:] != pixels[:, :-1]
        parts.append(xp.get(xp.nonzero(is_first)) + block.start * width)
    firsts = np.concatenate(parts)
    lengths = np.diff(firsts, append=len(used_rows) * width)
    row = used_rows[firsts // width]
    column = firsts % width
    run_values = rows[row, column]

    is_object = run_values != 0
    index = (*np.unravel_index(row[is_object], values.shape[:-1]), column[is_object])
    starts = np.asarray(np.ravel_multi_index(index, _padded(values.shape)))
    return _Runs(starts, starts + lengths[is_object], run_values[is_object])


def _steps_to_later_rows(shape: tuple[int, ...]) -> list[int]:
    """How far it is to each neighbouring row that comes later: one in images, four in volumes."""
    row_strides = np.cumprod(_padded(shape)[:0:-1])
    steps = (int(row_strides @ move) for move in product((-1, 0, 1), repeat=len(row_strides)))
    return sorted({step for step in steps if step > 0})


def _meeting(
    starts: np.ndarray, stops: np.ndarray, runs: _Runs | MapObjects
) -> tuple[np.ndarray, np.ndarray]:
    """Each pair of a range and a run that have a position in common."""
    first = runs.stops.searchsorted(starts, "right")
    beyond = runs.starts.searchsorted(stops, "left")
    return expand_ranges(HOST, first, beyond - first)


def _objects_of(shape: tuple[int, ...], runs: _Runs, group: np.ndarray) -> MapObjects:
    """The runs with the same `group` are one object."""
    _, first_run, position = np.unique(group, return_index=True, return_inverse=True)
    order = np.argsort(first_run)
    owner = np.argsort(order)[position]
    sizes = HOST.bincount(owner, len(order), runs.stops - runs.starts)
    return MapObjects(shape, runs.starts, runs.stops, owner, sizes, runs.values[first_run[order]])
