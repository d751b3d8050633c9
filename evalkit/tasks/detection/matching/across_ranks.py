"""Exact precision curves from outcomes that lie on several ranks.

A curve's corners are at its matched detections, so the ranks exchange those alone. Each counts how
many of its own unmatched detections rank ahead of each, and the counts are summed. Then each rank
computes the curves of some classes. What is sent grows with the truth, not with the predictions.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple, replace

from evalkit.compute.arrays import order_by, run_flags
from evalkit.compute.backend import Backend, NumpyBackend
from evalkit.compute.ranks import ALONE
from evalkit.tasks.detection.matching.outcomes import (
    GroupedObjects,
    Matches,
    MatchOutcomes,
    RankedDetections,
)
from evalkit.tasks.detection.matching.precision_recall import PRAccumulator, pr_accumulator
from evalkit.tasks.detection.matching.ranking import order_by_score

HOST = NumpyBackend()
Accumulators = Callable[[list[int], int, int], PRAccumulator]  # by thresholds, area and cap
Columns = TypeVar("Columns", bound=Struct)


def accumulators(xp: Backend, outcomes: MatchOutcomes) -> Accumulators:
    if outcomes.ranks.size == 1:
        return partial(pr_accumulator, xp, outcomes)
    return partial(SharedPRAccumulator, xp, SharedMatches(outcomes))


class _Matched(NamedTuple):
    """Outcomes without the unmatched detections."""

    detections: RankedDetections
    objects: GroupedObjects
    matches: Matches

    def of_classes(self, first: int, stop: int) -> "_Matched":
        detections, objects, matches = self
        low, high = detections.label.searchsorted([first, stop]).tolist()
        made = slice(*matches.detection.searchsorted([low, high]))
        kept = (objects.label >= first) & (objects.label < stop)
        return _Matched(
            RankedDetections(*(column[..., low:high] for column in astuple(detections))),
            GroupedObjects(*(column.compress(kept, axis=-1) for column in astuple(objects))),
            Matches(
                matches.detection[made].astype(np.int64) - low,
                (kept.cumsum() - 1)[matches.object[made]],
                matches.threshold_bits[:, made],
            ),
        )

    @classmethod
    def joined(cls, parts: list["_Matched"]) -> "_Matched":
        """The parts, concatenated, with integers widened to int64 again."""
        sizes = np.array([[len(astuple(side)[0]) for side in part] for part in parts])
        before = sizes.cumsum(axis=0) - sizes
        detections, objects, matches = (_joined(sides) for sides in zip(*parts, strict=True))
        matches.detection[:] += np.repeat(before[:, 0], sizes[:, 2])
        matches.object[:] += np.repeat(before[:, 1], sizes[:, 2])
        return cls(detections, objects, matches)


class SharedMatches:
    """The matches of this rank's classes, from all ranks, in the order that one process gives them.

    In `outcomes`, a stand-in comes before each matched detection. It is a false positive on an
    image of its own, so that this image's weight can say how many detections it stands for.
    """

    def __init__(self, own: MatchOutcomes) -> None:
        self.own, ranks = own, own.ranks
        opens = run_flags(HOST, own.matches.detection)
        matched = own.matches.detection[opens]
        matches = replace(own.matches, detection=opens.cumsum() - 1)
        sides = map(_narrow, (own.detections.select(matched), own.objects, matches))
        parts = ranks.gather("matches", _Matched._make(sides))

        self._is_unmatched = np.ones(len(own.detections.row), bool)
        self._is_unmatched[matched] = False
        self._ahead = np.concatenate(
            [
                matched if rank == ranks.rank else _rows_ahead(own.detections, part.detections)
                for rank, part in enumerate(parts)
            ]
        )
        label = np.concatenate([part.detections.label for part in parts], dtype=np.int64)
        self._class_start = own.detections.label.searchsorted(np.arange(own.classes))[label]
        self.classes = _even_share(
            np.bincount(label, minlength=own.classes), ranks.rank, ranks.size
        )

        first, stop = self.classes.start, self.classes.stop
        ours = _Matched.joined([part.of_classes(first, stop) for part in parts])
        order = _ranked(ours.detections, own)
        self._entries = np.flatnonzero((label >= first) & (label < stop))[order]
        self._opens_class = run_flags(HOST, ours.detections.label[order])
        self.outcomes = _with_stand_ins(ours, order, own)

    def weights(self, area: int, cap: int, weights: np.ndarray | None) -> np.ndarray:
        """Those of the images, and then those of the stand-ins."""
        detections = self.own.detections
        false = detections.counts[area] & self._is_unmatched & (detections.rank < cap)
        totals = np.zeros(len(false) + 1, np.int32 if weights is None else np.int64)
        totals[1:] = false if weights is None else false * weights[detections.image]
        totals.cumsum(out=totals)
        own = (totals[self._ahead] - totals[self._class_start]).astype(np.int64)
        ahead = self.own.ranks.total(("ahead", area), own)[self._entries]
        between = np.where(self._opens_class, ahead, np.diff(ahead, prepend=0))
        return np.append(
            np.ones(self.own.images, np.int64) if weights is None else weights, between
        )


class SharedPRAccumulator:
    """A `PRAccumulator` over all ranks, which must call it in step."""

    def __init__(
        self, xp: Backend, matches: SharedMatches, thresholds: list[int], area: int, cap: int
    ) -> None:
        self._accumulator = pr_accumulator(xp, matches.outcomes, thresholds, area, cap)
        self._matches, self._weights = matches, partial(matches.weights, area, cap)
        self._stand_ins = np.zeros(matches.outcomes.images - matches.own.images, np.int64)

    def _padded(self, weights: np.ndarray | None) -> np.ndarray | None:
        return None if weights is None else np.append(weights, self._stand_ins)

    def _of_all_classes(self, step: str, values: np.ndarray) -> np.ndarray:
        """The classes are the second axis."""
        own = values[:, self._matches.classes]
        return np.concatenate(self._matches.own.ranks.gather(step, own), axis=1)

    def support(self, weights: np.ndarray | None) -> np.ndarray:
        own = self._accumulator.support(self._padded(weights))
        return self._of_all_classes("support", own[None])[0]

    def found(self, cap: int, weights: np.ndarray | None) -> np.ndarray:
        return self._of_all_classes("found", self._accumulator.found(cap, self._padded(weights)))

    def precision(self, grid: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        own = self._accumulator.precision(grid, self._weights(weights))
        return self._of_all_classes("precision", own)

    def precision_sums(self, weights: np.ndarray | None) -> np.ndarray:
        own = self._accumulator.precision_sums(self._weights(weights))
        return self._of_all_classes("precision sums", own)


def _narrow(side: Columns) -> Columns:
    """With whole numbers, none of which is negative, in the fewest bytes."""

    def narrow(column: np.ndarray) -> np.ndarray:
        is_whole = column.dtype.kind == "i"
        return column.astype(np.min_scalar_type(column.max(initial=0))) if is_whole else column

    return type(side)(*map(narrow, astuple(side)))


def _joined(sides: tuple[Columns, ...]) -> Columns:
    def joined(columns: tuple[np.ndarray, ...]) -> np.ndarray:
        dtype = np.int64 if columns[0].dtype.kind == "u" else None
        return np.concatenate(columns, axis=-1, dtype=dtype, casting="unsafe")

    return type(sides[0])(*map(joined, zip(*map(astuple, sides), strict=True)))


def _even_share(work: np.ndarray, rank: int, size: int) -> slice:
    """Consecutive classes, with about as much work for each rank."""
    middle = 2 * work.cumsum() - work
    owner = np.minimum(middle * size // max(2 * int(work.sum()), 1), size - 1)
    return slice(*owner.searchsorted([rank, rank + 1]).tolist())


def _rows_ahead(own: RankedDetections, others: RankedDetections) -> np.ndarray:
    """For each of `others`, how many of `own` come first by class, falling score and image."""

    def keys(side: RankedDetections, rows: slice) -> np.ndarray:
        # Complex numbers are ordered by their real part, and then by their imaginary one.
        key = np.empty(rows.stop - rows.start, complex)
        key.real, key.imag = -side.score[rows], side.image[rows]
        return key

    classes = np.arange(int(others.label.max(initial=0)) + 2)
    starts, theirs = (side.label.searchsorted(classes).tolist() for side in (own, others))
    ahead = np.empty(len(others.row), np.int64)
    for label in np.flatnonzero(np.diff(theirs)).tolist():
        ours, wanted = slice(*starts[label : label + 2]), slice(*theirs[label : label + 2])
        ahead[wanted] = ours.start + keys(own, ours).searchsorted(keys(others, wanted))
    return ahead


def _ranked(detections: RankedDetections, like: MatchOutcomes) -> np.ndarray:
    """The order by class, falling score and image. An image's detections are in order already."""
    rows = order_by(HOST, (detections.image, like.images))
    return rows[order_by_score(HOST, detections.label[rows], like.classes, detections.score[rows])]


def _with_stand_ins(matched: _Matched, order: np.ndarray, like: MatchOutcomes) -> MatchOutcomes:
    count, matches = len(order), matched.matches
    detections = matched.detections.select(order.repeat(2))
    detections.image[::2] = like.images + np.arange(count)
    detections.counts[:, ::2], detections.rank[::2] = True, 0
    place = np.empty_like(order)
    place[order] = 2 * np.arange(count) + 1
    detection = place[matches.detection]
    rows = order_by(HOST, (detection, 2 * count))
    return replace(
        like,
        images=like.images + count,
        detections=detections,
        objects=matched.objects,
        matches=Matches(
            detection[rows], matches.object[rows], matches.threshold_bits.take(rows, 1)
        ),
        ranks=ALONE,
    )
