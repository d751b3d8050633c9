"""The second pass: where the defective pixels rank among the good ones.

Only the defective pixels are ever in memory together. The good ones are read in batches, and each
batch is sorted, counted against the defective scores and dropped.
"""

import math
import threading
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
    overall: CurveSummary
    by_kind: list[CurveSummary]  # each on its own images and the good ones
    maxima: dict[int, float]  # of each image's map
    pixels: int


class _Levels:
    """The distinct scores of some images' defective pixels, and the good pixels below each."""

    def __init__(self, score: np.ndarray, count: np.ndarray, overlap: np.ndarray) -> None:
        self.score, self.count, self.overlap = score, count, overlap  # the lowest score first
        self.below, self.up_to = np.zeros((2, len(score)), np.int64)
        self.good, self._lock = 0, threading.Lock()

    @classmethod
    def of_images(cls, defects: Defects, images: np.ndarray) -> "_Levels":
        own = [defects.of_image[n] for n in images.tolist()]
        scores = np.concatenate([np.zeros(0, np.float32), *(defect.scores for defect in own)])
        sizes = np.concatenate([np.zeros(0, np.uint32), *(defect.region_sizes for defect in own)])
        order = np.argsort(scores)
        scores = scores[order]
        starts = np.flatnonzero(run_flags(HOST, scores))
        count = np.diff(starts, append=len(scores))
        return cls(scores[starts], count, np.add.reduceat(1 / sizes[order], starts))

    def add(self, xp: Backend, good: Array, dtype: np.dtype) -> None:
        """A batch of good pixels' scores, sorted. Safe from threads."""
        for block in even_blocks(len(self.score), xp.block_size) if len(self.score) else ():
            scores = xp.put(self.score[block].astype(dtype, copy=False))
            # Searching only the stretch that these scores span keeps the search in the cache.
            first = int(xp.searchsorted(good, scores[:1])[0])
            near = good[first : int(xp.searchsorted(good, scores[-1:], right=True)[0])]
            if xp.native and dtype == np.float32:
                below, up_to = _native.kernels.count_scores(near, scores)
            else:
                below, up_to = (
                    xp.get(xp.searchsorted(near, scores, right)) for right in (False, True)
                )
            with self._lock:
                self.below[block] += below + first
                self.up_to[block] += up_to + first
        with self._lock:
            self.good += len(good)

    def summary(self, fpr_limit: float) -> CurveSummary:
        """The summary of the curve. It overwrites the counts, so call it only once."""
        above = np.subtract(self.good, self.up_to, out=self.up_to)[::-1]
        reached = np.subtract(self.good, self.below, out=self.below)[::-1]
        return RankedDefects(
            self.score[::-1], self.count[::-1], above, reached, self.good, self.overlap[::-1]
        ).summary(fpr_limit)


def sorted_scores(xp: Backend, scores: np.ndarray) -> Array:
    """It may overwrite its argument."""
    if xp.native and scores.dtype == np.float32:
        _native.kernels.sort_scores(scores)
        return scores
    return xp.sort(xp.put(scores))


def rank_pixels(
    xp: Backend, defects: Defects, images: np.ndarray, fpr_limit: float, runtime: Runtime
) -> PixelResults:
    """Exact results for some of the images."""
    kind, threads = defects.kind[images], min(runtime.threads, BATCHES_AT_ONCE)
    groups = [images[kind == n] for n in range(len(defects.kinds))]
    is_one_kind = len(groups) == 1
    overall, *by_kind = map_on_threads(
        lambda own: _Levels.of_images(defects, own),
        [images] if is_one_kind else [images, *groups],
        threads,
    )
    budget = max(LEAST_BATCH, PIXELS_PER_LEVEL * len(overall.score))
    sizes = [math.prod(defect.size or ()) for defect in defects.of_image]
    pixels = np.where(np.array(sizes) > 1, sizes, max(sizes))
    batches = [
        own[block]
        for own in (images[kind == GOOD], *groups)
        if len(own)
        for block in weighted_blocks(pixels[own], budget)
    ]
    maxima = {}

    def count(batch: np.ndarray) -> None:
        parts = [overall.score[:0]]  # so that they get a type that holds both sides
        for image in batch.tolist():
            scores, maxima[image] = defects.good_scores(image)
            parts.append(scores)
        good = np.concatenate(parts)
        parts.clear()
        dtype, ranked, own = good.dtype, sorted_scores(xp, good), defects.kind[batch[0]]
        for levels in (overall, *(by_kind if own == GOOD else by_kind[own : own + 1])):
            levels.add(xp, ranked, dtype)

    batches = [batch for batch in batches if len(batch)]
    counted = map_on_threads(count, batches, threads if xp.name == "numpy" else 1)
    list(runtime.track("Ranking pixels", counted, len(batches)))
    total = overall.good + int(overall.count.sum())
    first, *others = map_on_threads(
        lambda own: own.summary(fpr_limit), [overall, *by_kind], threads
    )
    return PixelResults(first, others or [first], maxima, total)
