"""Finding the (detection, object) pairs that may overlap, without trying them all."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Protocol

from msgspec import Struct
from msgspec.structs import astuple

from evalkit.compute.arrays import even_blocks, expand_ranges, order_by, weighted_blocks
from evalkit.compute.backend import Array, Backend, NumpyBackend

CELL_BITS = 20  # the sweep rounds each x to a cell, whose number has this many bits
LAST_CELL = (1 << CELL_BITS) - 1
BEYOND_ALL = (1 << 63) - 1


class GroupedRows(Struct, frozen=True):
    """Some detections, or some objects. Only members of one group can be paired."""

    rows: Array  # (n,) in Instances
    group: Array  # (n,) an image, or an image and class


class Pairs(Struct, frozen=True):
    """Detections and objects that are alike, with a row for each pair."""

    detection: Array  # (pairs,) position in the detections' rows, ascending
    object: Array  # (pairs,) position in the objects' rows
    similarity: Array  # (pairs,)

    def select(self, keep: Array) -> "Pairs":
        """The pairs at these positions, or where this mask is true."""
        return Pairs(self.detection[keep], self.object[keep], self.similarity[keep])


class Similarity(Protocol):
    """How alike a geometry's detections and objects are: their IoU, or OKS."""

    def pairs(
        self, xp: Backend, detections: GroupedRows, objects: GroupedRows, floor: float
    ) -> Pairs:
        """Every pair within a group whose similarity is at least `floor`."""


class HostSimilarity(ABC):
    """A `Similarity` that is computed on the CPU, whatever the device."""

    def pairs(
        self, xp: Backend, detections: GroupedRows, objects: GroupedRows, floor: float
    ) -> Pairs:
        if not len(detections.rows) or not len(objects.rows):
            return no_pairs(xp)
        host = xp if xp.name == "numpy" else NumpyBackend(xp.threads)
        host_detections = GroupedRows(xp.get(detections.rows), xp.get(detections.group))
        host_objects = GroupedRows(xp.get(objects.rows), xp.get(objects.group))
        pairs = self.host_pairs(host, host_detections, host_objects, floor)
        return Pairs(*map(xp.put, astuple(pairs)))

    @abstractmethod
    def host_pairs(
        self, host: Backend, detections: GroupedRows, objects: GroupedRows, floor: float
    ) -> Pairs:
        """As `pairs`, for NumPy arrays. Neither side is empty."""


def no_pairs(xp: Backend) -> Pairs:
    """Empty columns of the right types."""
    return Pairs(xp.zeros(0, "int64"), xp.zeros(0, "int64"), xp.zeros(0, "float64"))


def best_of_each(xp: Backend, pairs: Pairs, detections: int, objects: int) -> Pairs:
    """Each detection's most similar pair; among equals, that of the first object."""
    highest = xp.binmax(pairs.detection, detections, pairs.similarity)
    pairs = pairs.select(xp.nonzero(pairs.similarity == highest[pairs.detection]))
    earliness = xp.floats(objects - pairs.object)
    earliest = xp.binmax(pairs.detection, detections, earliness)
    return pairs.select(xp.nonzero(earliness == earliest[pairs.detection]))


def _concatenated(xp: Backend, parts: list[Pairs]) -> Pairs:
    parts = [no_pairs(xp), *parts]
    return Pairs(
        detection=xp.concat([part.detection for part in parts]),
        object=xp.concat([part.object for part in parts]),
        similarity=xp.concat([part.similarity for part in parts]),
    )


class SweepLine:
    """Objects in order of group and left edge, so that a detection's candidates are one range.

    A key has a group in its high bits and an x in its low bits, so one search covers all groups.
    """

    def __init__(self, xp: Backend, group: Array, left: Array, right: Array) -> None:
        self.xp = xp
        self._origin = float(left.min())
        self._scale = LAST_CELL / max(float(right.max()) - self._origin, 1e-9)
        groups = int(group.max()) + 1
        self._order = order_by(xp, (group, groups), (self._cell(left), LAST_CELL + 1))
        end_mark = xp.zeros(1, "int64") + BEYOND_ALL
        self._lefts = xp.concat([self._keys(group, left)[self._order], end_mark])
        self._reach = xp.cummax(self._keys(group, right)[self._order])  # the farthest right so far

    def _cell(self, x: Array) -> Array:
        """Positions as integers. Rounding keeps their order, so it can only add candidates."""
        return self.xp.ints(self.xp.clip((x - self._origin) * self._scale, 0, LAST_CELL))

    def _keys(self, group: Array, x: Array) -> Array:
        return (group << CELL_BITS) | self._cell(x)

    def search(
        self,
        group: Array,
        bounds: Callable[[slice], tuple[Array, Array]],
        sift: Callable[[Array, Array], Pairs],
    ) -> Pairs:
        """The pairs that `sift` keeps of the candidates. `group` has each detection's group.

        For a block of detections, `bounds` gives the x that an object must reach, and the x by
        which it must have begun. `sift` gets the positions of detections and of their candidates,
        a bounded number at a time.
        """
        xp = self.xp

        def search_block(block: slice) -> Pairs:
            least_right, greatest_left = bounds(block)
            start = xp.searchsorted(self._reach, self._keys(group[block], least_right))
            latest = self._keys(group[block], greatest_left)
            # Most detections have no candidate. The first object shows that without a search.
            active = xp.nonzero(xp.take(self._lefts, start) <= latest)
            start = start[active]
            count = xp.searchsorted(self._lefts, latest[active], right=True) - start
            kept = []
            for part in weighted_blocks(xp.get(count), xp.block_size):
                detection, candidate = expand_ranges(xp, start[part], count[part])
                kept.append(sift(active[part][detection] + block.start, self._order[candidate]))
            return _concatenated(xp, kept)

        blocks = even_blocks(len(group), xp.block_size)
        return _concatenated(xp, list(xp.map(search_block, blocks)))
