"""Finding the (detection, object) pairs that may overlap, without trying them all."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Protocol

from msgspec import Struct
from msgspec.structs import astuple

from evalkit.compute.arrays import even_blocks, expand_ranges, order_by, weighted_blocks
from evalkit.compute.backend import Array, Backend, NumpyBackend

CELL_BITS = 20
BEYOND_ALL = (1 << 63) - 1


class GroupedRows(Struct, frozen=True):
    """Some detections, or some objects. Only members of one group can be paired."""

    rows: Array  # (n,) in Instances
    group: Array  # (n,) an image, or an image and class


class Pairs(Struct, frozen=True):
    detection: Array  # (pairs,) position in the detections' rows, ascending
    object: Array  # (pairs,) position in the objects' rows
    similarity: Array  # (pairs,)

    def select(self, keep: Array) -> "Pairs":
        return Pairs(self.detection[keep], self.object[keep], self.similarity[keep])


class Similarity(Protocol):
    """How alike a geometry's detections and objects are: their IoU, or OKS."""

    def pairs(
        self, xp: Backend, detections: GroupedRows, objects: GroupedRows, floor: float
    ) -> Pairs:
        """Every pair within a group whose similarity is at least `floor`."""


class HostSimilarity(ABC):
    """A similarity that is computed on the CPU, whatever the device."""

    def pairs(
        self, xp: Backend, detections: GroupedRows, objects: GroupedRows, floor: float
    ) -> Pairs:
        if not len(detections.rows) or not len(objects.rows):
            return no_pairs(xp)
        host = xp if xp.name == "numpy" else NumpyBackend(xp.threads)
        ours, theirs = (GroupedRows(xp.get(s.rows), xp.get(s.group)) for s in (detections, objects))
        return Pairs(*map(xp.put, astuple(self.host_pairs(host, ours, theirs, floor))))

    @abstractmethod
    def host_pairs(
        self, host: Backend, detections: GroupedRows, objects: GroupedRows, floor: float
    ) -> Pairs: ...


def no_pairs(xp: Backend) -> Pairs:
    return Pairs(xp.zeros(0, "int64"), xp.zeros(0, "int64"), xp.zeros(0, "float64"))


def concat_pairs(xp: Backend, parts: list[Pairs]) -> Pairs:
    parts = [no_pairs(xp), *parts]
    return Pairs(
        *(xp.concat([getattr(p, field) for p in parts]) for field in Pairs.__struct_fields__)
    )


def best_of_each(xp: Backend, pairs: Pairs, detections: int, objects: int) -> Pairs:
    """Each detection's most similar pair; among equals, that of the first object."""
    most = xp.binmax(pairs.detection, detections, pairs.similarity)
    pairs = pairs.select(xp.nonzero(pairs.similarity == most[pairs.detection]))
    earliness = xp.floats(objects - pairs.object)
    first = xp.binmax(pairs.detection, detections, earliness)
    return pairs.select(xp.nonzero(earliness == first[pairs.detection]))


class SweepLine:
    """Objects in order of group and left edge, so that a detection's candidates are one range."""

    def __init__(self, xp: Backend, group: Array, left: Array, right: Array) -> None:
        self.xp = xp
        self._origin = float(left.min())
        self._scale = ((1 << CELL_BITS) - 1) / max(float(right.max()) - self._origin, 1e-9)
        first = self._keys(group, left)
        self._order = order_by(
            xp, (group, int(group.max()) + 1), (self._cell(left), 1 << CELL_BITS)
        )
        self._lefts = xp.concat([first[self._order], xp.zeros(1, "int64") + BEYOND_ALL])
        self._reach = xp.cummax(self._keys(group, right)[self._order])  # the farthest right so far

    def _cell(self, x: Array) -> Array:
        """Positions as integers. Rounding keeps their order, so it can only add candidates."""
        return self.xp.ints(self.xp.clip((x - self._origin) * self._scale, 0, (1 << CELL_BITS) - 1))

    def _keys(self, group: Array, x: Array) -> Array:
        return (group << CELL_BITS) | self._cell(x)

    def search(
        self,
        group: Array,
        bounds: Callable[[slice], tuple[Array, Array]],
        sift: Callable[[Array, Array], Pairs],
    ) -> Pairs:
        """What `sift` keeps of the candidate (detection, object) positions, in bounded blocks.

        For a block of detections, `bounds` gives the x that an object must reach, and the x by
        which it must have begun.
        """
        xp = self.xp

        def search_block(block: slice) -> Pairs:
            reach, begin = bounds(block)
            start = xp.searchsorted(self._reach, self._keys(group[block], reach))
            # Most detections have no candidate, which their first shows without a second search.
            latest = self._keys(group[block], begin)
            active = xp.nonzero(xp.take(self._lefts, start) <= latest)
            start = start[active]
            count = xp.searchsorted(self._lefts, latest[active], right=True) - start
            found = []
            for part in weighted_blocks(xp.get(count), xp.block_size):
                owner, member = expand_ranges(xp, start[part], count[part])
                found.append(sift(active[part][owner] + block.start, self._order[member]))
            return concat_pairs(xp, found)

        return concat_pairs(xp, list(xp.map(search_block, even_blocks(len(group), xp.block_size))))
