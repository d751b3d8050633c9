"""One-vs-rest AUROC, average precision and their curves, from the ranks of the positives."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct

from evalkit import _native
from evalkit.compute.arrays import even_blocks, expand_ranges
from evalkit.compute.backend import Array, Backend, NumpyBackend
from evalkit.compute.ranked import RankedPositives, auroc, roc_corners
from evalkit.compute.rates import ratio
from evalkit.compute.score_kinds import as_stored
from evalkit.compute.spread_rows import SpreadRows
from evalkit.io.classes.table import Classes
from evalkit.report.data import Curve

LEAST_BLOCK = 1 << 20  # elements; narrower blocks would read each cache line many times
FEW_POSITIVES = 1 << 12  # per class; with more, sorting is quicker than searching for each score
CURVE_POINTS = 20_000  # for all classes together


class SortKeys(Struct, frozen=True):
    """For each example and class, a number that rises with the probability and never saturates."""

    values: SpreadRows  # (n, classes)
    # "signed": class 1 has its probability p, and class 0 has -p, because 1 - p rounds into ties.
    # "signed_raw" is the same for one column of raw scores.
    scale: Literal["probability", "signed", "log_odds", "log_probability", "raw", "signed_raw"]
    offsets: tuple[np.ndarray, ...] = ()  # each (n,); subtracted in turn, for log-softmax

    def own_columns(
        self, xp: Backend, classes: slice, rows: np.ndarray | slice = slice(None)
    ) -> Array:
        """(classes, rows) as a fresh float64 array. `rows` are positions among this rank's."""
        keys = xp.floats(xp.put(self.values.own_for(xp)[rows, classes]).T)
        for offset in self.offsets:
            keys -= xp.put(self.values.own_part(offset)[rows])
        return keys

    def columns(self, classes: slice) -> np.ndarray:
        """(classes, n) on the host."""
        xp = self.values.xp
        return self.values.for_all_rows(xp.get(self.own_columns(xp, classes)).T)[0].T

    def at(self, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
        keys = self.values.at(rows, labels)
        for offset in self.offsets:
            keys -= offset[rows]
        return keys

    @property
    def is_raw(self) -> bool:
        return self.scale in ("raw", "signed_raw")

    def threshold(self, key: float, label: int) -> float:
        """The inverse of `cutoff`, up to rounding."""
        if self.is_raw:
            return -key if self.scale == "signed_raw" and label == 0 else key
        return min(max(float(self.probability(np.array(key), label)), 0.0), 1.0)

    def probability(self, keys: np.ndarray, labels: np.ndarray | int) -> np.ndarray:
        if self.scale in ("probability", "signed"):
            return keys + ((self.scale == "signed") & (labels == 0))
        return np.exp(keys if self.scale == "log_probability" else -np.logaddexp(0, -keys))

    def cutoff(self, threshold: float, label: int) -> float:
        """The lowest key at which the class's probability is at least `threshold`."""
        if self.is_raw:
            return as_stored(self.threshold(threshold, label), self.values.dtype)
        if self.scale in ("probability", "signed"):
            key = threshold - 1 if self.scale == "signed" and label == 0 else threshold
            return as_stored(key, self.values.dtype)
        if threshold == 0:
            return -math.inf
        if self.scale == "log_probability":
            return math.log(threshold)
        return math.log(threshold / (1 - threshold)) if threshold < 1 else math.inf


class Ranking:
    """Where each class's positives stand among all examples; class by class, the best first.

    `above` counts the examples that score higher than a positive, `reached` those that score at
    least as high.
    """

    def __init__(self, examples: int, support: np.ndarray, above: np.ndarray, reached: np.ndarray):
        self.support, self.negatives = support, examples - support
        self.label = np.repeat(np.arange(len(support)), support)
        self._start = np.cumsum(support) - support
        place = self.label * (examples + 1) + reached
        self.true_above = place.searchsorted(place, "left") - self._start[self.label]
        self.true = place.searchsorted(place, "right") - self._start[self.label]
        self.false_above = above - self.true_above
        self.false = reached - self.true
        self._ranked = RankedPositives(1, self.true, self.false_above, self.false)

    def _sum(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.label, values, len(self.support))

    def average_precision(self) -> np.ndarray:
        return ratio(self._sum(self._ranked.precisions()), self.support)

    def auroc(self) -> np.ndarray:
        return auroc(self._sum(self._ranked.wrong_pairs()), self.support, self.negatives)

    def curves(self, classes: Classes) -> Iterator[Curve]:
        """Exact points, thinned evenly where there are many."""
        most = int(np.clip(CURVE_POINTS // len(classes), 10, 200))
        present = np.flatnonzero(self.support)
        support, start = self.support[present], self._start[present]
        points = np.minimum(support, most)
        owner, step = expand_ranges(NumpyBackend(), np.zeros_like(points), points)
        spacing = (support - 1) / np.maximum(points - 1, 1)
        at = (step * spacing[owner] + start[owner]).round().astype(int)
        at = at[(step == 0) | (np.diff(self.true[at], prepend=0) > 0)]

        label, true, false = self.label[at], self.true[at], self.false[at]
        positives, negatives = self.support[label], np.maximum(self.negatives[label], 1)
        recall, precision = (true / positives).tolist(), (true / (true + false)).tolist()
        x = roc_corners(self.false_above[at], false, negatives)
        y = roc_corners(self.true_above[at], true, positives)
        ends = pairwise([0, *label.searchsorted(present, "right").tolist()])
        for n, (first, stop) in zip(present.tolist(), ends, strict=True):
            yield Curve("pr", classes.ids[n], recall[first:stop], precision[first:stop])
            if self.negatives[n]:
                own = slice(2 * first, 2 * stop)
                yield Curve("roc", classes.ids[n], [0.0, *x[own], 1.0], [0.0, *y[own], 1.0])


def suits_native_core(scores: np.ndarray) -> bool:
    is_plain = scores.flags.c_contiguous and scores.flags.aligned
    return is_plain and scores.dtype in (np.float32, np.float64)


class Positives(NamedTuple):
    """Each pair of an example and its true class, class by class."""

    example: np.ndarray
    label: np.ndarray
    key: np.ndarray

    @classmethod
    def of(cls, keys: SortKeys, labels: np.ndarray) -> "Positives":
        """`labels` is (n,) positions or (n, classes) booleans."""
        if labels.ndim == 1:
            example = np.argsort(labels, kind="stable")
            label = labels[example]
        else:
            label, example = np.nonzero(labels.T)
        return cls(example, label, keys.at(example, label))


def rank(xp: Backend, keys: SortKeys, positives: Positives, weights: np.ndarray | None) -> Ranking:
    """Each rank counts its own examples against all positives, and the counts are summed."""
    matrix, (example, label, key) = keys.values, positives
    (count, classes), own = matrix.shape, matrix.own_for(xp)
    rows: np.ndarray | slice = slice(None)
    if weights is not None:
        label, key = (np.repeat(column, weights[example]) for column in (label, key))
        count, rows = int(weights.sum()), np.repeat(np.arange(len(own)), matrix.own_part(weights))
    first = label.searchsorted(np.arange(classes + 1))

    def rank_block(block: slice) -> np.ndarray:
        starts = first[block.start : block.stop + 1]
        wanted, starts = -key[starts[0] : starts[-1]], starts - starts[0]
        for start, stop in pairwise(starts.tolist()):
            wanted[start:stop].sort()
        columns = keys.own_columns(xp, block, rows)
        columns *= -1  # so that ascending order puts the best first
        return xp.search_rows(xp.sort(columns), wanted, starts)

    is_usual = xp.native and suits_native_core(own) and len(label) <= FEW_POSITIVES * classes
    if is_usual and np.isfinite(key).all():  # the difference of two huge logits can be infinite
        one, other = map(matrix.own_part, keys.offsets or [np.zeros(len(matrix))] * 2)
        examples = np.arange(len(own))[rows]
        kernel = _native.kernels.rank_positives
        ahead = np.array(kernel(own, one, other, examples, key, first, xp.threads))
    else:
        blocks = even_blocks(classes, max(xp.block_size, LEAST_BLOCK) // max(count, 1))
        ahead = np.concatenate(list(xp.map(rank_block, blocks)), axis=1)
    above, reached = matrix.ranks.total("ahead", ahead)
    return Ranking(count, np.diff(first), above, reached)
