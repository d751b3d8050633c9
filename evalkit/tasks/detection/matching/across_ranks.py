"""Exact precision curves from outcomes that lie on several ranks.

Precision changes in a way that matters only at a matched detection. So the ranks exchange those
alone. Each counts how many of its own unmatched detections rank between one matched detection and
the next, and the counts are summed. What is sent grows with the truth, not with the predictions.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from msgspec.structs import astuple, replace

from evalkit.compute.arrays import order_by, prefix_sums, run_flags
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


def accumulators(xp: Backend, outcomes: MatchOutcomes) -> Accumulators:
    if outcomes.ranks.size == 1:
        return partial(pr_accumulator, xp, outcomes)
    return partial(SharedPRAccumulator, xp, SharedMatches(outcomes))


class SharedMatches:
    """Every rank's matched detections, in the order that one process would give them.

    In `outcomes`, a stand-in comes before each of them. It is a false positive on an image of its
    own, so that this image's weight can say how many unmatched detections it stands for.
    """

    def __init__(self, own: MatchOutcomes) -> None:
        self.own = own
        matched = own.matches.detection[run_flags(HOST, own.matches.detection)]
        self._is_unmatched = np.ones(len(own.detections.row), bool)
        self._is_unmatched[matched] = False
        detections, objects, matches, first = _gathered(own, matched)

        by_image = order_by(HOST, (detections.image, own.images))
        order = by_image[
            order_by_score(
                HOST, detections.label[by_image], own.classes, detections.score[by_image]
            )
        ]
        place = np.empty_like(order)
        place[order] = np.arange(len(order))
        detections = detections.select(order)
        self._ahead = _own_rows_ahead(own.detections, detections)
        self._ahead[place[first : first + len(matched)]] = matched
        # Those that rank below a class's last match change no curve, and are no one's.
        class_start = own.detections.label.searchsorted(np.arange(own.classes))
        self._since = np.maximum(np.append(0, self._ahead[:-1]), class_start[detections.label])

        doubled = detections.select(np.arange(2 * len(order)) // 2)
        doubled.image[::2] = own.images + np.arange(len(order))
        doubled.counts[:, ::2], doubled.rank[::2] = True, 0
        detection = 2 * place[matches.detection] + 1
        rows = order_by(HOST, (detection, 2 * len(order)))
        self.outcomes = replace(
            own,
            images=own.images + len(order),
            detections=doubled,
            objects=objects,
            matches=Matches(
                detection[rows], matches.object[rows], matches.threshold_bits.take(rows, 1)
            ),
            ranks=ALONE,
        )

    def weights(self, area: int, cap: int, weights: np.ndarray | None) -> np.ndarray:
        """Those of the images, and then those of the stand-ins."""
        detections = self.own.detections
        false = detections.counts[area] & self._is_unmatched & (detections.rank < cap)
        totals = prefix_sums(HOST, false if weights is None else false * weights[detections.image])
        between = self.own.ranks.total(("between", area), totals[self._ahead] - totals[self._since])
        return np.append(
            np.ones(self.own.images, np.int64) if weights is None else weights, between
        )


class SharedPRAccumulator:
    """A `PRAccumulator` over all ranks. Every rank must ask for precision in step."""

    def __init__(
        self, xp: Backend, matches: SharedMatches, thresholds: list[int], area: int, cap: int
    ) -> None:
        self._accumulator = pr_accumulator(xp, matches.outcomes, thresholds, area, cap)
        self._weights = partial(matches.weights, area, cap)
        self._stand_ins = np.zeros(matches.outcomes.images - matches.own.images, np.int64)

    def _padded(self, weights: np.ndarray | None) -> np.ndarray | None:
        return None if weights is None else np.append(weights, self._stand_ins)

    def support(self, weights: np.ndarray | None) -> np.ndarray:
        return self._accumulator.support(self._padded(weights))

    def found(self, cap: int, weights: np.ndarray | None) -> np.ndarray:
        return self._accumulator.found(cap, self._padded(weights))

    def precision(self, grid: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        return self._accumulator.precision(grid, self._weights(weights))

    def precision_sums(self, weights: np.ndarray | None) -> np.ndarray:
        return self._accumulator.precision_sums(self._weights(weights))


def _gathered(
    own: MatchOutcomes, matched: np.ndarray
) -> tuple[RankedDetections, GroupedObjects, Matches, int]:
    """Those of all ranks, one after the other; and where this rank's detections begin."""
    matches = replace(own.matches, detection=matched.searchsorted(own.matches.detection))
    sides = own.detections.select(matched), own.objects, matches
    parts = own.ranks.gather("matches", [list(map(_narrow, astuple(side))) for side in sides])
    detections, objects, (detection, obj, bits) = (
        [_wide(columns) for columns in zip(*side, strict=True)] for side in zip(*parts, strict=True)
    )
    sizes = np.array([[len(side[0]) for side in part] for part in parts])
    before = sizes.cumsum(axis=0) - sizes
    detection += np.repeat(before[:, 0], sizes[:, 2])
    obj += np.repeat(before[:, 1], sizes[:, 2])
    first = int(before[own.ranks.rank, 0])
    return (
        RankedDetections(*detections),
        GroupedObjects(*objects),
        Matches(detection, obj, bits),
        first,
    )


def _narrow(column: np.ndarray) -> np.ndarray:
    """Whole numbers, which are not negative here, in the fewest bytes."""
    is_whole = column.dtype.kind == "i"
    return column.astype(np.min_scalar_type(column.max(initial=0))) if is_whole else column


def _wide(columns: tuple[np.ndarray, ...]) -> np.ndarray:
    dtype = np.int64 if columns[0].dtype.kind == "u" else None
    return np.concatenate(columns, axis=-1, dtype=dtype, casting="unsafe")


def _own_rows_ahead(own: RankedDetections, others: RankedDetections) -> np.ndarray:
    """For each of `others`, how many of `own` come first by class, falling score and image."""
    classes = np.arange(others.label.max(initial=-1) + 2)
    starts, theirs = (side.label.searchsorted(classes).tolist() for side in (own, others))
    ahead = np.empty(len(others.row), np.int64)
    for label in np.flatnonzero(np.diff(theirs)).tolist():
        ours, wanted = slice(*starts[label : label + 2]), slice(*theirs[label : label + 2])
        # Complex numbers are ordered by their real part, and then by their imaginary one.
        table, keys = (
            side.image[rows] * 1j - side.score[rows]
            for side, rows in ((own, ours), (others, wanted))
        )
        ahead[wanted] = ours.start + table.searchsorted(keys)
    return ahead
