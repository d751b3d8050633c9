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
    """What makes a `PRAccumulator` of the outcomes of all ranks."""
    if outcomes.ranks.size == 1:
        return partial(pr_accumulator, xp, outcomes)
    return partial(_SharedPRAccumulator, xp, _SharedMatches(outcomes))


class _Matched(NamedTuple):
    """Outcomes without the unmatched detections."""

    detections: RankedDetections
    objects: GroupedObjects
    matches: Matches

    def of_classes(self, first: int, stop: int) -> "_Matched":
        """The part about the classes from `first` up to `stop`."""
        detections, objects, matches = self
        low, high = detections.label.searchsorted([first, stop]).tolist()
        match_rows = slice(*matches.detection.searchsorted([low, high]))
        is_kept = (objects.label >= first) & (objects.label < stop)
        new_object_position = is_kept.cumsum() - 1
        return _Matched(
            RankedDetections(*(column[..., low:high] for column in astuple(detections))),
            objects.select(np.flatnonzero(is_kept)),
            Matches(
                detection=matches.detection[match_rows].astype(np.int64) - low,
                object=new_object_position[matches.object[match_rows]],
                threshold_bits=matches.threshold_bits[:, match_rows],
            ),
        )

    @classmethod
    def joined(cls, parts: list["_Matched"]) -> "_Matched":
        """The parts, one after the other, with their integers widened to int64 again."""
        matches = _concatenated([part.matches for part in parts])
        match_counts = [len(part.matches.detection) for part in parts]

        def offsets(lengths: list[int]) -> np.ndarray:
            """For each match, how many rows the parts before its own have."""
            return np.repeat(np.cumsum(lengths) - lengths, match_counts)

        matches.detection[:] += offsets([len(part.detections.row) for part in parts])
        matches.object[:] += offsets([len(part.objects.row) for part in parts])
        detections = _concatenated([part.detections for part in parts])
        return cls(detections, _concatenated([part.objects for part in parts]), matches)


class _SharedMatches:
    """The matches of this rank's classes, from all ranks, in the order that one process gives them.

    In `outcomes`, a stand-in comes before each matched detection. It is a false positive on an
    image of its own, so that this image's weight can say how many detections it stands for.
    """

    def __init__(self, local: MatchOutcomes) -> None:
        self.local = local
        ranks = local.ranks
        is_first_match = run_flags(HOST, local.matches.detection)
        matched = local.matches.detection[is_first_match]
        self._is_unmatched = np.ones(len(local.detections.row), bool)
        self._is_unmatched[matched] = False
        sent = _Matched(
            _narrowed(local.detections.select(matched)),
            _narrowed(local.objects),
            _narrowed(replace(local.matches, detection=is_first_match.cumsum() - 1)),
        )
        parts = ranks.gather("matches", sent)

        # For each matched detection of any rank: the local detections of its class that rank
        # ahead of it lie from `_class_start` up to `_rows_ahead`.
        label = np.concatenate([part.detections.label for part in parts], dtype=np.int64)
        self._class_start = local.detections.label.searchsorted(np.arange(local.classes))[label]
        self._rows_ahead = np.concatenate(
            [
                matched if rank == ranks.rank else _rows_ahead(local.detections, part.detections)
                for rank, part in enumerate(parts)
            ]
        )

        matched_per_class = np.bincount(label, minlength=local.classes)
        self.classes = _even_share(matched_per_class, ranks.rank, ranks.size)
        first = self.classes.start
        stop = self.classes.stop
        share = _Matched.joined([part.of_classes(first, stop) for part in parts])
        order = _ranked(share.detections, local)
        self._share_positions = np.flatnonzero((label >= first) & (label < stop))[order]
        self._is_first_of_class = run_flags(HOST, share.detections.label[order])
        self.outcomes = _with_stand_ins(share, order, local)

    def weights(self, area: int, cap: int, image_weights: np.ndarray | None) -> np.ndarray:
        """The weights of the images, and then those of the stand-ins."""
        detections = self.local.detections
        is_false = detections.counts[area] & self._is_unmatched & (detections.rank < cap)
        if image_weights is None:
            image_weights = np.ones(self.local.images, np.int64)
            running = np.zeros(len(is_false) + 1, np.int32)
            running[1:] = is_false
        else:
            running = np.zeros(len(is_false) + 1, np.int64)
            running[1:] = is_false * image_weights[detections.image]
        running.cumsum(out=running)
        local_ahead = (running[self._rows_ahead] - running[self._class_start]).astype(np.int64)
        ahead = self.local.ranks.total(("ahead", area), local_ahead)[self._share_positions]
        since_last_match = np.where(self._is_first_of_class, ahead, np.diff(ahead, prepend=0))
        return np.append(image_weights, since_last_match)


class _SharedPRAccumulator:
    """A `PRAccumulator` over all ranks, which must call it in step."""

    def __init__(
        self, xp: Backend, matches: _SharedMatches, thresholds: list[int], area: int, cap: int
    ) -> None:
        self._accumulator = pr_accumulator(xp, matches.outcomes, thresholds, area, cap)
        self._matches = matches
        self._with_stand_ins = partial(matches.weights, area, cap)
        self._stand_in_zeros = np.zeros(matches.outcomes.images - matches.local.images, np.int64)

    def support(self, weights: np.ndarray | None) -> np.ndarray:
        support = self._accumulator.support(self._padded(weights))
        return self._of_all_classes("support", support[None])[0]

    def found(self, cap: int, weights: np.ndarray | None) -> np.ndarray:
        return self._of_all_classes("found", self._accumulator.found(cap, self._padded(weights)))

    def precision(self, grid: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        curves = self._accumulator.precision(grid, self._with_stand_ins(weights))
        return self._of_all_classes("precision", curves)

    def precision_sums(self, weights: np.ndarray | None) -> np.ndarray:
        sums = self._accumulator.precision_sums(self._with_stand_ins(weights))
        return self._of_all_classes("precision sums", sums)

    def _padded(self, weights: np.ndarray | None) -> np.ndarray | None:
        """For what false positives do not affect, the stand-ins need no real weights."""
        return None if weights is None else np.append(weights, self._stand_in_zeros)

    def _of_all_classes(self, step: str, values: np.ndarray) -> np.ndarray:
        """Each rank's values for its share of the classes, which are the second axis."""
        share = values[:, self._matches.classes]
        return np.concatenate(self._matches.local.ranks.gather(step, share), axis=1)


def _narrowed(table: Columns) -> Columns:
    """The columns with their integers, none of which is negative, in the fewest bytes."""

    def narrow(column: np.ndarray) -> np.ndarray:
        if column.dtype.kind != "i":
            return column
        return column.astype(np.min_scalar_type(column.max(initial=0)))

    return type(table)(*map(narrow, astuple(table)))


def _concatenated(tables: list[Columns]) -> Columns:
    """The rows of all tables, with narrowed integers as int64."""

    def concatenate(columns: tuple[np.ndarray, ...]) -> np.ndarray:
        dtype = np.int64 if columns[0].dtype.kind == "u" else None
        return np.concatenate(columns, axis=-1, dtype=dtype, casting="unsafe")

    return type(tables[0])(*map(concatenate, zip(*map(astuple, tables), strict=True)))


def _even_share(work: np.ndarray, rank: int, ranks: int) -> slice:
    """This rank's consecutive classes, such that each rank has about as much work."""
    twice_middle = 2 * work.cumsum() - work
    twice_total = max(2 * int(work.sum()), 1)
    owner = np.minimum(twice_middle * ranks // twice_total, ranks - 1)
    return slice(*owner.searchsorted([rank, rank + 1]).tolist())


def _rows_ahead(local: RankedDetections, others: RankedDetections) -> np.ndarray:
    """For each of `others`, how many of `local` come first by class, falling score and image."""

    def keys(detections: RankedDetections, rows: slice) -> np.ndarray:
        # Complex numbers are ordered by their real part, and then by their imaginary one.
        key = np.empty(rows.stop - rows.start, complex)
        key.real = -detections.score[rows]
        key.imag = detections.image[rows]
        return key

    classes = np.arange(int(others.label.max(initial=0)) + 2)
    local_starts = local.label.searchsorted(classes).tolist()
    other_starts = others.label.searchsorted(classes).tolist()
    ahead = np.empty(len(others.row), np.int64)
    for label in np.flatnonzero(np.diff(other_starts)).tolist():
        local_rows = slice(local_starts[label], local_starts[label + 1])
        other_rows = slice(other_starts[label], other_starts[label + 1])
        within_class = keys(local, local_rows).searchsorted(keys(others, other_rows))
        ahead[other_rows] = local_rows.start + within_class
    return ahead


def _ranked(detections: RankedDetections, local: MatchOutcomes) -> np.ndarray:
    """The order by class, falling score and image. An image's detections are in order already."""
    rows = order_by(HOST, (detections.image, local.images))
    return rows[order_by_score(HOST, detections.label[rows], local.classes, detections.score[rows])]


def _with_stand_ins(matched: _Matched, order: np.ndarray, local: MatchOutcomes) -> MatchOutcomes:
    """Outcomes with the matched detections at the odd positions, and their stand-ins before."""
    count = len(order)
    detections = matched.detections.select(order.repeat(2))
    detections.image[::2] = local.images + np.arange(count)
    detections.counts[:, ::2] = True
    detections.rank[::2] = 0
    new_position = np.empty_like(order)
    new_position[order] = 2 * np.arange(count) + 1
    return replace(
        local,
        images=local.images + count,
        detections=detections,
        objects=matched.objects,
        matches=matched.matches.moved_to(new_position[matched.matches.detection], 2 * count),
        ranks=ALONE,
    )
