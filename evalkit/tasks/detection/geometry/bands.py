"""Crowded images cut into horizontal bands, so that the sweep along x stays short.

The sweep tries every object that shares some x with a detection. Among the lines of a page, or the
cells of a slide, those are many more than the ones that it touches.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from evalkit.compute.arrays import expand_ranges
from evalkit.compute.backend import Backend, NumpyBackend
from evalkit.tasks.detection.geometry.pairs import GroupedRows, Pairs, Similarity

CROWDED = 1024  # a group with this many objects is cut
LEAST_IN_BAND = 16  # objects, on average
MARGIN = 1  # under VOC's rules, a box covers one more pixel than its height says
Corners = Callable[[np.ndarray], np.ndarray]  # (rows, 4) the left, top, right and bottom of rows


class _Bands(NamedTuple):
    """How each crowded group is cut. Every band gets a group number of its own."""

    group: np.ndarray  # ascending
    top: np.ndarray
    height: np.ndarray
    bands: np.ndarray  # how many
    first_number: np.ndarray

    def spans(self, group: np.ndarray, rows: np.ndarray, corners: Corners) -> np.ndarray:
        """(2, n) the first and the last band of each row. An uncut group is its own band."""
        position = self.group.searchsorted(group).clip(max=len(self.group) - 1)
        is_cut = self.group[position] == group
        position = position[is_cut]
        top, bottom = corners(rows[is_cut]).T[1::2]
        edges = np.stack([top, np.maximum(top, bottom + MARGIN)]) - self.top[position]
        band = (edges / self.height[position]).clip(0, self.bands[position] - 1)
        spans = np.stack([group, group])
        spans[:, is_cut] = self.first_number[position] + band.astype(np.int64)
        return spans


class InBands:
    """A `Similarity` of shapes that must overlap, which is computed one band at a time."""

    def __init__(self, similarity: Similarity, detections: Corners, objects: Corners) -> None:
        self._similarity = similarity
        self._detection_corners = detections
        self._object_corners = objects

    def pairs(
        self, xp: Backend, detections: GroupedRows, objects: GroupedRows, floor: float
    ) -> Pairs:
        bands = None
        if len(objects.rows) >= CROWDED and len(detections.rows):
            bands = self._bands(xp, objects, detections)
        if bands is None:
            return self._similarity.pairs(xp, detections, objects, floor)
        pred_copies = _Copies(xp, bands, detections, self._detection_corners)
        true_copies = _Copies(xp, bands, objects, self._object_corners)
        pairs = self._similarity.pairs(xp, pred_copies.grouped, true_copies.grouped, floor)
        # Two shapes may share several bands. They are paired in the one where the lower begins.
        is_kept = pred_copies.is_first[pairs.detection] | true_copies.is_first[pairs.object]
        pairs = pairs.select(xp.nonzero(is_kept))
        detection = pred_copies.original[pairs.detection]
        return Pairs(detection, true_copies.original[pairs.object], pairs.similarity)

    def _bands(self, xp: Backend, objects: GroupedRows, detections: GroupedRows) -> _Bands | None:
        """A band is as high as the group's average object, so each lies in about two."""
        group = xp.get(objects.group)
        ordered = np.sort(group)
        is_crowded = ordered[CROWDED - 1 :] == ordered[: len(ordered) - CROWDED + 1]
        if not is_crowded.any():
            return None
        crowded = np.unique(ordered[CROWDED - 1 :][is_crowded])
        members = np.flatnonzero(np.isin(group, crowded))
        members = members[np.argsort(group[members], kind="stable")]
        starts = group[members].searchsorted(crowded)
        size = np.diff(starts, append=len(members))
        top, bottom = self._object_corners(xp.get(objects.rows)[members]).T[1::2]
        group_top = np.minimum.reduceat(top, starts)
        extent = np.maximum.reduceat(bottom, starts) + MARGIN - group_top
        mean_height = np.add.reduceat(bottom - top + MARGIN, starts) / size
        count = np.minimum(extent / mean_height, size / LEAST_IN_BAND).astype(np.int64).clip(1)
        unused_number = max(int(ordered[-1]), int(detections.group.max())) + 1
        first_number = unused_number + count.cumsum() - count
        return _Bands(crowded, group_top, extent / count, count, first_number)


class _Copies:
    """One side, with a copy of each row for every band that it lies in."""

    def __init__(self, xp: Backend, bands: _Bands, side: GroupedRows, corners: Corners) -> None:
        rows = xp.get(side.rows)
        first, last = bands.spans(xp.get(side.group), rows, corners)
        original, band = expand_ranges(NumpyBackend(), first, last - first + 1)
        self.grouped = GroupedRows(xp.put(rows[original]), xp.put(band))
        self.original = xp.put(original)  # its position in `side`
        self.is_first = xp.put(band == first[original])
