"""Drawing many polygons at once, to the very pixels that pycocotools draws.

COCO rounds a polygon to fifths of a pixel and steps along each edge, one fifth at a time along its
longer axis. Where the steps cross the middle of a column, the mask changes there. pycocotools
takes every step; here each crossing is computed directly, which is several times quicker.
"""

from typing import NamedTuple

import numpy as np

from evalkit.core import rle
from evalkit.core.arrays import expand_ranges, place_in_run, weighted_blocks
from evalkit.core.backend import NumpyBackend

HOST = NumpyBackend()
FIFTHS = 5
CROSSINGS_AT_ONCE = 1 << 15


class _Edges(NamedTuple):
    """In fifths, each running forwards along its longer axis."""

    polygon: np.ndarray
    steep: np.ndarray
    x: np.ndarray
    y: np.ndarray
    slope: np.ndarray  # of the shorter axis
    first: np.ndarray  # the first column whose middle it crosses
    columns: np.ndarray  # how many it crosses

    def select(self, rows: np.ndarray | slice) -> "_Edges":
        return _Edges(*(column[rows] for column in self))


def following(corners: np.ndarray) -> np.ndarray:
    """For each corner of polygons with so many, the position of the next."""
    stop = np.cumsum(corners)
    after = np.arange(1, stop[-1] + 1)
    after[stop - 1] = stop - corners
    return after


def draw(points: np.ndarray, corners: np.ndarray, size: np.ndarray) -> tuple[bytes, np.ndarray]:
    """Compressed run lengths end to end, and each polygon's bytes of them.

    points: (n, 2) x and y of all corners. corners: how many each has. size: its height and width.
    """
    edges = _edges(points, corners, size[:, 1])
    first_edge = np.append(0, np.cumsum(corners))
    data, lengths = [], []
    for block in weighted_blocks(
        np.add.reduceat(edges.columns, first_edge[:-1]), CROSSINGS_AT_ONCE
    ):
        own = edges.select(slice(first_edge[block.start], first_edge[block.stop]))
        encoded, length = rle.encode(
            *_runs(own._replace(polygon=own.polygon - block.start), size[block])
        )
        data.append(encoded)
        lengths.append(length)
    return b"".join(data), np.concatenate(lengths)


def _edges(points: np.ndarray, corners: np.ndarray, width: np.ndarray) -> _Edges:
    x, y = np.trunc(FIFTHS * points.T + 0.5)
    after, polygon = following(corners), np.repeat(np.arange(len(corners)), corners)
    dx, dy = x[after] - x, y[after] - y
    steep = np.abs(dx) < np.abs(dy)
    along, across = np.where(steep, dy, dx), np.where(steep, dx, dy)
    # The middle of column c lies between fifths 5c + 2 and 5c + 3.
    left, right = (x + np.minimum(dx, 0)).astype(np.int64), (x + np.maximum(dx, 0)).astype(np.int64)
    first = np.maximum((left + 2) // FIFTHS, 0)
    count = np.maximum(np.minimum((right + 2) // FIFTHS, width[polygon]) - first, 0)
    backwards = along < 0
    slope = across / np.where(along == 0, 1, along)
    return _Edges(polygon, steep, x + dx * backwards, y + dy * backwards, slope, first, count)


def _shallow_crossing(
    x: np.ndarray, y: np.ndarray, slope: np.ndarray, middle: np.ndarray
) -> np.ndarray:
    """The upper of the two steps around the middle."""
    return y + slope * (middle - 0.5 - x + (slope < 0)) + 0.5


def _steep_crossing(
    x: np.ndarray, y: np.ndarray, slope: np.ndarray, middle: np.ndarray
) -> np.ndarray:
    """The last step before the middle. COCO's rounding decides the side of the nearest."""
    nearest = np.rint((middle - x) / slope)
    is_past = (x + slope * nearest + 0.5 < middle + 0.5) == (slope < 0)
    return y + nearest - is_past


def _runs(edges: _Edges, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The run lengths of all polygons, and how many each has."""
    pixels = size[:, 0] * size[:, 1]
    last = np.cumsum(pixels + 1) - 1  # on one line, with room for a mark at each image's end
    changes = [last]
    for steep, crossing in ((False, _shallow_crossing), (True, _steep_crossing)):
        own = edges.select(np.flatnonzero(edges.steep == steep))
        edge, column = expand_ranges(HOST, own.first, own.columns)
        fifth = crossing(own.x[edge], own.y[edge], own.slope[edge], column * FIFTHS + 2.5)
        height = size[own.polygon, 0][edge]
        row = np.minimum(np.maximum((fifth.astype(np.int64) + 2) // FIFTHS, 0), height)
        before_end = pixels[own.polygon][edge] - (column * height + row)
        changes.append((last[own.polygon][edge] - before_end)[before_end > 0])
    line = np.concatenate(changes, dtype=np.int32 if last[-1] < 1 << 31 else np.int64)
    line.sort()
    twice = np.flatnonzero(line[1:] == line[:-1])  # two changes at one pixel are none
    twice = twice[place_in_run(HOST, twice - np.arange(len(twice))) % 2 == 0]
    line = np.delete(line, np.append(twice, twice + 1))
    stop = line.searchsorted(last.astype(line.dtype)) + 1
    runs = np.diff(line, prepend=line.dtype.type(0)).astype(np.int32, copy=False)
    runs[stop[:-1]] -= 1
    return runs, np.diff(stop, prepend=0)
