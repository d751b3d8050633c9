"""The second pass: where the defective pixels rank among the good ones.

Only the defective pixels are ever in memory together. The good ones are read in batches, and each
batch is sorted, counted against the defective scores and dropped.
"""

import math
import threading
from functools import partial
from typing import NamedTuple

import numpy as np

from evalkit import _native
from evalkit.compute.arrays import even_blocks, run_flags, weighted_blocks
from evalkit.compute.backend import Array, Backend, NumpyBackend
from evalkit.compute.runtime import Runtime
from evalkit.compute.threads import map_on_threads
from evalkit.tasks.anomaly.curves import CurveSummary, RankedDefects
from evalkit.tasks.anomaly.defects import GOOD, Defects

HOST = NumpyBackend()
LEAST_BATCH = 1 << 24  # pixels
PIXELS_PER_LEVEL = 4  # a batch grows with the scores that are looked up in it, so time stays linear
BATCHES_AT_ONCE = 4


class PixelResults(NamedTuple):
    """The exact results of the pixels of some images."""

    overall: CurveSummary
    by_kind: list[CurveSummary]  # each on its own images and the good ones
    maxima: dict[int, float]  # of each image's map
    pixels: int


class _Levels:
    """The distinct scores of some images' defective pixels, and the good pixels below each."""

    def __init__(self, score: np.ndarray, count: np.ndarray, overlap: np.ndarray) -> None:
        self.score = score  # the lowest first
        self.count = count
        self.overlap = overlap
        self.good_below = np.zeros(len(score), np.int64)
        self.good_up_to = np.zeros(len(score), np.int64)  # with those that tie
        self.good = 0
        self._lock = threading.Lock()

    @classmethod
    def of_images(cls, defects: Defects, images: np.ndarray) -> "_Levels":
        """The levels of these images, with no good pixels counted yet."""
        chosen = [defects.of_image[n] for n in images.tolist()]
        scores = np.concatenate([np.zeros(0, np.float32), *(each.scores for each in chosen)])
        sizes = np.concatenate([np.zeros(0, np.uint32), *(each.region_sizes for each in chosen)])
        order = np.argsort(scores)
        scores = scores[order]
        starts = np.flatnonzero(run_flags(HOST, scores))
        count = np.diff(starts, append=len(scores))
        return cls(scores[starts], count, np.add.reduceat(1 / sizes[order], starts))

    def add(self, xp: Backend, good: Array, dtype: np.dtype) -> None:
        """Count a batch of good pixels, from their sorted scores. It may be called from threads."""
        with self._lock:
            self.good += len(good)
        if not len(self.score):
            return
        for block in even_blocks(len(self.score), xp.block_size):
            scores = xp.put(self.score[block].astype(dtype, copy=False))
            # Searching only the stretch that these scores span keeps the search in the cache.
            first = int(xp.searchsorted(good, scores[:1])[0])
            stop = int(xp.searchsorted(good, scores[-1:], right=True)[0])
            stretch = good[first:stop]
            if xp.native and dtype == np.float32:
                below, up_to = _native.kernels.count_scores(stretch, scores)
            else:
                below = xp.get(xp.searchsorted(stretch, scores))
                up_to = xp.get(xp.searchsorted(stretch, scores, right=True))
            with self._lock:
                self.good_below[block] += below + first
                self.good_up_to[block] += up_to + first

    def summary(self, fpr_limit: float) -> CurveSummary:
        """The summary of the curve. It overwrites the counts, so call it only once."""
        above = np.subtract(self.good, self.good_up_to, out=self.good_up_to)
        reached = np.subtract(self.good, self.good_below, out=self.good_below)
        ranked = RankedDefects(
            score=self.score[::-1],
            defective=self.count[::-1],
            above=above[::-1],
            reached=reached[::-1],
            good=self.good,
            overlap=self.overlap[::-1],
        )
        return ranked.summary(fpr_limit)


def sorted_scores(xp: Backend, scores: np.ndarray) -> Array:
    """The scores in ascending order, on the device. The argument may be overwritten."""
    if xp.native and scores.dtype == np.float32:
        _native.kernels.sort_scores(scores)
        return scores
    return xp.sort(xp.put(scores))


def rank_pixels(
    xp: Backend, defects: Defects, images: np.ndarray, fpr_limit: float, runtime: Runtime
) -> PixelResults:
    """The exact results of these images. Their maps are read again."""
    threads = min(runtime.threads, BATCHES_AT_ONCE)
    kind = defects.kind[images]
    images_of_kinds = [images[kind == n] for n in range(len(defects.kinds))]
    curve_images = [images]
    if len(defects.kinds) > 1:  # a single kind has the overall curve
        curve_images += images_of_kinds
    overall, *by_kind = map_on_threads(partial(_Levels.of_images, defects), curve_images, threads)
    maxima = {}

    def count_batch(batch: np.ndarray) -> None:
        parts = [overall.score[:0]]  # so that the result has a type that holds both sides
        for image in batch.tolist():
            scores, maxima[image] = defects.good_scores(image)
            parts.append(scores)
        good = np.concatenate(parts)
        parts.clear()  # to free their memory
        ranked = sorted_scores(xp, good)
        overall.add(xp, ranked, good.dtype)
        batch_kind = defects.kind[batch[0]]
        for curve_kind, levels in enumerate(by_kind):
            if batch_kind in (GOOD, curve_kind):
                levels.add(xp, ranked, good.dtype)

    budget = max(LEAST_BATCH, PIXELS_PER_LEVEL * len(overall.score))
    batches = _batches(defects, [images[kind == GOOD], *images_of_kinds], budget)
    counted = map_on_threads(count_batch, batches, threads if xp.name == "numpy" else 1)
    list(runtime.track("Ranking pixels", counted, len(batches)))

    pixels = overall.good + int(overall.count.sum())
    summary, *kind_summaries = map_on_threads(
        lambda levels: levels.summary(fpr_limit), [overall, *by_kind], threads
    )
    return PixelResults(summary, kind_summaries or [summary], maxima, pixels)


def _batches(defects: Defects, groups: list[np.ndarray], budget: int) -> list[np.ndarray]:
    """Each group of images, cut into batches of about `budget` pixels."""
    sizes = np.array([math.prod(defect.size or ()) for defect in defects.of_image])
    pixels = np.where(sizes > 1, sizes, sizes.max())  # an unknown size counts as the largest
    batches = []
    for group in groups:
        if len(group):
            batches += [group[block] for block in weighted_blocks(pixels[group], budget)]
    return [batch for batch in batches if len(batch)]
