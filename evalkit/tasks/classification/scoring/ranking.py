"""One-vs-rest AUROC, average precision and their curves, from where the positives rank."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from evalkit import _native
from evalkit.compute.arrays import even_blocks, expand_ranges
from evalkit.compute.backend import Array, Backend, NumpyBackend
from evalkit.compute.ranked import RankedPositives, auroc, roc_corners
from evalkit.compute.rates import ratio
from evalkit.io.classes.table import Classes
from evalkit.report.data import Curve
from evalkit.tasks.classification.across_ranks import summed_over_ranks
from evalkit.tasks.classification.scoring.blocks import suits_native_core
from evalkit.tasks.classification.scoring.sort_keys import SortKeys

LEAST_BLOCK = 1 << 20  # elements; narrower blocks would read each cache line many times
FEW_POSITIVES = 1 << 12  # per class; with more, sorting is quicker than searching for each score
CURVE_POINTS = 20_000  # for all classes together
LEAST_CLASS_POINTS = 10
MOST_CLASS_POINTS = 200


class Positives(NamedTuple):
    """Each pair of an example and its true class, class by class."""

    example: np.ndarray
    label: np.ndarray
    key: np.ndarray

    @classmethod
    def of(cls, keys: SortKeys, truth: np.ndarray) -> "Positives":
        """List the positives of a truth that is (n,) classes or (n, classes) booleans."""
        if truth.ndim == 1:
            example = np.argsort(truth, kind="stable")
            label = truth[example]
        else:
            label, example = np.nonzero(truth.T)
        return cls(example, label, keys.at(example, label))


class Ranking:
    """Where each class's positives stand among all examples; class by class, the best first."""

    def __init__(
        self,
        examples: int,
        support: np.ndarray,
        negatives: np.ndarray,
        above: np.ndarray,
        reached: np.ndarray,
    ) -> None:
        """`support` and `negatives` are counts by class. The last two have one for each positive.

        `above` counts the examples that score higher, and `reached` those that score at least as
        high.
        """
        self._support = support
        self._negatives = negatives
        self._label = np.repeat(np.arange(len(support)), support)
        self._start = np.cumsum(support) - support  # of each class's positives
        # One ascending number for all classes, which is equal where positives of a class tie.
        place = self._label * (examples + 1) + reached
        self._true_above = place.searchsorted(place, "left") - self._start[self._label]
        true_reached = place.searchsorted(place, "right") - self._start[self._label]
        self._ranked = RankedPositives(
            1, true_reached, above - self._true_above, reached - true_reached
        )

    def average_precision(self) -> np.ndarray:
        """Return each class's average precision, without interpolation."""
        return ratio(self._sum_by_class(self._ranked.precisions()), self._support)

    def auroc(self) -> np.ndarray:
        """Return each class's area under the ROC curve."""
        return auroc(self._sum_by_class(self._ranked.wrong_pairs()), self._support, self._negatives)

    def curves(self, classes: Classes) -> Iterator[Curve]:
        """Yield each class's precision-recall and ROC curve: exact points, but not all of them."""
        present = np.flatnonzero(self._support)
        most = int(np.clip(CURVE_POINTS // len(classes), LEAST_CLASS_POINTS, MOST_CLASS_POINTS))
        points = self._evenly_spaced(present, most)
        label = self._label[points]
        true_reached = self._ranked.true[points]
        false_reached = self._ranked.false[points]
        positives = self._support[label]
        negatives = np.maximum(self._negatives[label], 1)

        recall = (true_reached / positives).tolist()
        precision = (true_reached / (true_reached + false_reached)).tolist()
        false_rate = roc_corners(self._ranked.false_above[points], false_reached, negatives)
        true_rate = roc_corners(self._true_above[points], true_reached, positives)
        spans = pairwise([0, *label.searchsorted(present, "right").tolist()])
        for n, (start, stop) in zip(present.tolist(), spans, strict=True):
            yield Curve("pr", classes.ids[n], recall[start:stop], precision[start:stop])
            if self._negatives[n]:
                corners = slice(2 * start, 2 * stop)
                x = [0.0, *false_rate[corners], 1.0]
                y = [0.0, *true_rate[corners], 1.0]
                yield Curve("roc", classes.ids[n], x, y)

    def _evenly_spaced(self, labels: np.ndarray, most: int) -> np.ndarray:
        """Choose up to `most` positives of each of these classes, no two of which tie."""
        support = self._support[labels]
        start = self._start[labels]
        counts = np.minimum(support, most)
        owner, step = expand_ranges(NumpyBackend(), np.zeros_like(counts), counts)
        spacing = (support - 1) / np.maximum(counts - 1, 1)
        chosen = (step * spacing[owner] + start[owner]).round().astype(int)
        is_new_point = np.diff(self._ranked.true[chosen], prepend=0) > 0
        return chosen[(step == 0) | is_new_point]

    def _sum_by_class(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._label, values, len(self._support))


def rank(
    xp: Backend,
    keys: SortKeys,
    positives: Positives,
    negatives: np.ndarray,
    weights: np.ndarray | None,
) -> Ranking:
    """Rank the positives among all examples. `negatives` is their weighted count for each class.

    Each process counts its examples against all positives, and the counts are added up.
    """
    matrix = keys.values
    local_scores = matrix.local_for(xp)
    examples, classes = matrix.shape
    label = positives.label
    positive_keys = positives.key
    rows: np.ndarray | slice = slice(None)
    if weights is not None:  # repeat each example
        examples = int(weights.sum())
        label = np.repeat(label, weights[positives.example])
        positive_keys = np.repeat(positive_keys, weights[positives.example])
        rows = np.repeat(np.arange(len(local_scores)), matrix.local_part(weights))
    starts = label.searchsorted(np.arange(classes + 1))

    if _suits_kernel(xp, local_scores, positive_keys):
        counts = _count_natively(xp, keys, rows, positive_keys, starts)
    else:
        classes_at_once = max(xp.block_size, LEAST_BLOCK) // max(examples, 1)
        counts = _count_by_sorting(xp, keys, rows, positive_keys, starts, classes_at_once)
    above, reached = summed_over_ranks(counts, matrix)
    return Ranking(examples, np.diff(starts), negatives, above, reached)


def _suits_kernel(xp: Backend, scores: Array, positive_keys: np.ndarray) -> bool:
    if not (xp.native and suits_native_core(scores)):
        return False
    are_few = len(positive_keys) <= FEW_POSITIVES * scores.shape[1]
    # The difference of two huge logits can be infinite.
    return are_few and bool(np.isfinite(positive_keys).all())


def _count_by_sorting(
    xp: Backend,
    keys: SortKeys,
    rows: np.ndarray | slice,
    positive_keys: np.ndarray,
    starts: np.ndarray,
    classes_at_once: int,
) -> np.ndarray:
    """Return `above` and `reached` among this rank's `rows`, as (2, positives).

    The positives of class c have the keys `positive_keys[starts[c]:starts[c + 1]]`.
    """

    def count_block(block: slice) -> np.ndarray:
        # All keys are negated, so that ascending order puts the best first.
        first = starts[block.start]
        wanted = -positive_keys[first : starts[block.stop]]
        block_starts = starts[block.start : block.stop + 1] - first
        for start, stop in pairwise(block_starts.tolist()):
            wanted[start:stop].sort()
        columns = keys.local_columns(xp, block, rows)
        columns *= -1
        return xp.search_rows(xp.sort(columns), wanted, block_starts)

    blocks = even_blocks(keys.values.shape[1], classes_at_once)
    return np.concatenate(list(xp.map(count_block, blocks)), axis=1)


def _count_natively(
    xp: Backend,
    keys: SortKeys,
    rows: np.ndarray | slice,
    positive_keys: np.ndarray,
    starts: np.ndarray,
) -> np.ndarray:
    """Return the same as `_count_by_sorting`, from the native core."""
    matrix = keys.values
    scores = matrix.local_for(xp)
    offsets = keys.offsets or [np.zeros(len(matrix))] * 2
    first_offset, second_offset = map(matrix.local_part, offsets)
    examples = np.arange(len(scores))[rows]
    counts = _native.kernels.rank_positives(
        scores, first_offset, second_offset, examples, positive_keys, starts, xp.threads
    )
    return np.array(counts)
