"""The results of each image, and what they give under a weighting of the images."""

import threading

import numpy as np

from evalkit.compute.backend import Backend
from evalkit.compute.rates import Counts
from evalkit.compute.runtime import Runtime
from evalkit.compute.score_kinds import as_stored
from evalkit.compute.threads import unlocked_cached_property
from evalkit.maps.orientation import sample_of
from evalkit.tasks.anomaly.curves import CurveSummary, RankedDefects, from_histograms
from evalkit.tasks.anomaly.defects import GOOD, Defects
from evalkit.tasks.anomaly.options import AnomalyOptions
from evalkit.tasks.anomaly.ranking import PixelResults, rank_pixels
from evalkit.tasks.anomaly.resampling import PixelHistograms

LEAST_EQUAL_MAXIMA, LEAST_LEVELS = 5, 16
MOST_AT_TOP = 0.002  # of a map's pixels


class AnomalyOutcomes:
    def __init__(
        self, xp: Backend, defects: Defects, options: AnomalyOptions, runtime: Runtime
    ) -> None:
        self.xp, self.defects, self.options, self.runtime = xp, defects, options, runtime
        self.count, self.is_defective = len(defects.kind), defects.kind != GOOD
        self.pixels = rank_pixels(xp, defects, np.arange(self.count), options.fpr_limit, runtime)
        scores = defects.data.scores
        if scores is None:
            scores = np.array([self.pixels.maxima[n] for n in range(self.count)])
            dtype = np.result_type(*{defect.scores.dtype for defect in defects.of_image})
        else:
            dtype = scores.dtype
        self.scores, self._dtype = scores.astype(np.float64), dtype
        self.levels, self.level = np.unique(self.scores, return_inverse=True)
        self.are_rescaled = _are_rescaled(defects, self.pixels.maxima)
        self._exact = {np.arange(self.count).tobytes(): self.pixels}
        self._histograms: PixelHistograms | None = None
        self._lock = threading.Lock()

    def cutoff(self, threshold: float) -> float:
        return as_stored(threshold, self._dtype)

    def rejected(self, threshold: float) -> np.ndarray:
        return self.scores >= self.cutoff(threshold)

    def exact(self, images: np.ndarray) -> PixelResults:
        """Exact results, cached because a resample of a small slice is often the slice itself."""
        with self._lock:
            if (key := images.tobytes()) not in self._exact:
                limit = self.options.fpr_limit
                self._exact[key] = rank_pixels(self.xp, self.defects, images, limit, self.runtime)
        return self._exact[key]

    def histograms(self) -> PixelHistograms:
        with self._lock:
            self._histograms = self._histograms or PixelHistograms(self.defects, self.runtime)
        return self._histograms


def _are_rescaled(defects: Defects, maxima: dict[int, float]) -> bool:
    """Whether each map was scaled to one maximum. A saturated or binary map has a plateau there."""
    highest = np.array(list(maxima.values()))
    if len(highest) < LEAST_EQUAL_MAXIMA or not highest[0]:
        return False
    if not np.allclose(highest, highest[0], 1e-5, 0):
        return False
    for image in sample_of(range(len(highest))):
        scores = defects.data.images[image].read_map()
        at_top = np.count_nonzero(scores == scores.max())
        if at_top > max(4, MOST_AT_TOP * scores.size) or len(np.unique(scores)) < LEAST_LEVELS:
            return False
    return True


class WeightedImages:
    """Weights are whole numbers, and act as repeating an image. Each part is computed when needed.

    A kind of defect is measured on its own images and all the good ones.
    """

    def __init__(self, outcomes: AnomalyOutcomes, weights: np.ndarray | None = None) -> None:
        self.outcomes, self.defects = outcomes, outcomes.defects
        self.weights = np.ones(outcomes.count, np.int64) if weights is None else weights
        self.kinds, self.fpr_limit = range(len(self.defects.kinds)), outcomes.options.fpr_limit

    def weights_of(self, kind: int | None) -> np.ndarray:
        return self.weights * (1 if kind is None else np.isin(self.defects.kind, (GOOD, kind)))

    def by_kind(self, values: np.ndarray | int = 1) -> np.ndarray:
        """(kinds,) the total of a value of each image."""
        bins, size = self.defects.kind - GOOD, len(self.kinds) + 1
        return np.bincount(bins, self.weights * values, size)[1:].astype(np.int64)

    @unlocked_cached_property
    def _exact(self) -> PixelResults | None:
        """Exact results, which are used for the whole data and for slices."""
        return None if self.weights.max() > 1 else self.outcomes.exact(np.flatnonzero(self.weights))

    def _pixel_summary(self, kind: int | None) -> CurveSummary:
        if self.outcomes.are_rescaled and self.defects.data.scores is not None:
            return CurveSummary()  # the pixels of different images cannot be compared
        if self._exact is None:
            return self.outcomes.histograms().summary(self.weights_of(kind), self.fpr_limit)
        return self._exact.overall if kind is None else self._exact.by_kind[kind]

    def ranked_images(self, kind: int | None) -> RankedDefects:
        outcomes, weights = self.outcomes, self.weights_of(kind)
        defective, good = (
            np.bincount(outcomes.level, weights * side, len(outcomes.levels))
            for side in (outcomes.is_defective, ~outcomes.is_defective)
        )
        return from_histograms(outcomes.levels, defective, good)

    def _image_summary(self, kind: int | None) -> CurveSummary:
        """Without good images any ranking would be perfect, so nothing is defined."""
        ranked = self.ranked_images(kind)
        return ranked.summary() if ranked.good else CurveSummary()

    @unlocked_cached_property
    def pixel(self) -> CurveSummary:
        return self._pixel_summary(None)

    @unlocked_cached_property
    def pixel_by_kind(self) -> list[CurveSummary]:
        return list(map(self._pixel_summary, self.kinds))

    @unlocked_cached_property
    def image(self) -> CurveSummary:
        return self._image_summary(None)

    @unlocked_cached_property
    def image_by_kind(self) -> list[CurveSummary]:
        return list(map(self._image_summary, self.kinds))

    @unlocked_cached_property
    def rejected(self) -> np.ndarray:
        assert self.outcomes.options.threshold is not None
        return self.outcomes.rejected(self.outcomes.options.threshold)

    @unlocked_cached_property
    def decisions(self) -> Counts:
        """The counts of images at --threshold."""
        defective, rejected = self.outcomes.is_defective, self.rejected
        cells = defective & rejected, ~defective & rejected, defective & ~rejected
        return Counts(*(self.weights[cell].sum() for cell in cells))
