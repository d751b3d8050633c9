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

# Maps are taken to be rescaled only if all of these hold.
LEAST_EQUAL_MAXIMA = 5
SAME_MAXIMUM = 1e-5  # relative
LEAST_LEVELS = 16  # in each map
PEAK_SHARE = 0.002  # no more of a map's pixels reach the maximum,
PEAK_PIXELS = 4  # or no more than this many


class AnomalyOutcomes:
    """The score of each image, and the ranking of all pixels."""

    def __init__(
        self, xp: Backend, defects: Defects, options: AnomalyOptions, runtime: Runtime
    ) -> None:
        self.xp = xp
        self.defects = defects
        self.options = options
        self.runtime = runtime
        self.count = len(defects.kind)
        self.is_defective = defects.kind != GOOD
        all_images = np.arange(self.count)
        self.pixels = rank_pixels(xp, defects, all_images, options.fpr_limit, runtime)

        scores = defects.data.scores
        if scores is None:
            scores = np.array([self.pixels.maxima[n] for n in range(self.count)])
        self.scores = scores.astype(np.float64)
        self.distinct_scores, self.score_position = np.unique(self.scores, return_inverse=True)
        self.are_rescaled = _are_rescaled(defects, self.pixels.maxima)

        self._exact = {all_images.tobytes(): self.pixels}
        self._histograms: PixelHistograms | None = None
        self._lock = threading.Lock()

    def cutoff(self, threshold: float) -> float:
        """The threshold, rounded as the scores were when they were saved."""
        return as_stored(threshold, self._dtype)

    @unlocked_cached_property
    def _dtype(self) -> np.dtype:
        """The type of the image scores, or that of the widest map of a defect."""
        data = self.defects.data
        if data.scores is not None:
            return data.scores.dtype
        widest = np.argmax([defect.scores.itemsize for defect in self.defects.of_image])
        return data.images[widest].read_map().dtype

    def rejected(self, threshold: float) -> np.ndarray:
        """For each image, whether its score reaches the threshold."""
        return self.scores >= self.cutoff(threshold)

    @unlocked_cached_property
    def regions(self) -> np.ndarray:
        """For each image, the number of its defect regions."""
        return np.array([defect.regions for defect in self.defects.of_image])

    @unlocked_cached_property
    def found_regions(self) -> np.ndarray:
        """For each image, the regions in which a pixel reaches --threshold.

        It is NaN with --image-scores, since the threshold is then not in the units of the maps.
        """
        assert self.options.threshold is not None
        if self.defects.data.scores is not None:
            return np.full(self.count, np.nan)
        cutoff = np.float64(self.cutoff(self.options.threshold))
        return np.array([(defect.region_peaks >= cutoff).sum() for defect in self.defects.of_image])

    def exact(self, images: np.ndarray) -> PixelResults:
        """The exact results of these images.

        They are kept, because a resample of a small slice is often the slice itself.
        """
        key = images.tobytes()
        with self._lock:
            if key not in self._exact:
                limit = self.options.fpr_limit
                self._exact[key] = rank_pixels(self.xp, self.defects, images, limit, self.runtime)
        return self._exact[key]

    def histograms(self) -> PixelHistograms:
        """The histograms for resamples, which are made on the first call."""
        with self._lock:
            if self._histograms is None:
                self._histograms = PixelHistograms(self.defects, self.runtime)
        return self._histograms


def _are_rescaled(defects: Defects, maxima: dict[int, float]) -> bool:
    """Whether each map was scaled to one maximum. A saturated or binary map has a plateau there."""
    highest = np.array(list(maxima.values()))
    if len(highest) < LEAST_EQUAL_MAXIMA or not highest[0]:
        return False
    if not np.allclose(highest, highest[0], rtol=SAME_MAXIMUM, atol=0):
        return False
    for image in sample_of(range(len(highest))):
        scores = defects.data.images[image].read_map()
        at_maximum = np.count_nonzero(scores == scores.max())
        has_plateau = at_maximum > max(PEAK_PIXELS, PEAK_SHARE * scores.size)
        if has_plateau or len(np.unique(scores)) < LEAST_LEVELS:
            return False
    return True


class WeightedImages:
    """What the metrics are computed from. Each part is computed when it is first needed.

    An image's weight is a whole number, and acts as repetition. A kind of defect is measured on its
    own images and all the good ones. A `kind` of None stands for all images.
    """

    def __init__(self, outcomes: AnomalyOutcomes, weights: np.ndarray | None = None) -> None:
        self.outcomes = outcomes
        self.defects = outcomes.defects
        self.weights = np.ones(outcomes.count, np.int64) if weights is None else weights
        self.kinds = range(len(self.defects.kinds))

    def weights_of(self, kind: int | None) -> np.ndarray:
        """The weights, with 0 for the images of other kinds of defect."""
        if kind is None:
            return self.weights
        return self.weights * np.isin(self.defects.kind, (GOOD, kind))

    def by_kind(self, values: np.ndarray | int = 1) -> np.ndarray:
        """For each kind of defect, the weighted total of its images' values."""
        bins = self.defects.kind - GOOD  # the good images go to bin 0
        totals = np.bincount(bins, self.weights * values, len(self.kinds) + 1)
        return totals[1:].astype(np.int64)

    def ranked_images(self, kind: int | None) -> RankedDefects:
        """Where the defective images rank among the good ones."""
        outcomes = self.outcomes
        weights = self.weights_of(kind)
        scores = outcomes.distinct_scores
        position = outcomes.score_position
        defective = np.bincount(position, weights * outcomes.is_defective, len(scores))
        good = np.bincount(position, weights * ~outcomes.is_defective, len(scores))
        return from_histograms(scores, defective, good)

    @unlocked_cached_property
    def pixel(self) -> CurveSummary:
        """The results of all pixels."""
        return self._pixel_summary(None)

    @unlocked_cached_property
    def pixel_by_kind(self) -> list[CurveSummary]:
        """The results of the pixels, for each kind of defect."""
        return list(map(self._pixel_summary, self.kinds))

    @unlocked_cached_property
    def image(self) -> CurveSummary:
        """The results of all images."""
        return self._image_summary(None)

    @unlocked_cached_property
    def image_by_kind(self) -> list[CurveSummary]:
        """The results of the images, for each kind of defect."""
        return list(map(self._image_summary, self.kinds))

    @unlocked_cached_property
    def rejected(self) -> np.ndarray:
        """For each image, whether it is rejected at --threshold."""
        assert self.outcomes.options.threshold is not None
        return self.outcomes.rejected(self.outcomes.options.threshold)

    @unlocked_cached_property
    def decisions(self) -> Counts:
        """The counts of images at --threshold."""
        is_defective = self.outcomes.is_defective
        tp = self.weights[is_defective & self.rejected].sum()
        fp = self.weights[~is_defective & self.rejected].sum()
        fn = self.weights[is_defective & ~self.rejected].sum()
        return Counts(tp, fp, fn)

    @unlocked_cached_property
    def _exact(self) -> PixelResults | None:
        """The exact results of the whole data or of a slice. A resample has none."""
        if self.weights.max() > 1:
            return None
        return self.outcomes.exact(np.flatnonzero(self.weights))

    def _pixel_summary(self, kind: int | None) -> CurveSummary:
        outcomes = self.outcomes
        if outcomes.are_rescaled and self.defects.data.scores is not None:
            return CurveSummary()  # the pixels of different images cannot be compared
        if self._exact is None:
            return outcomes.histograms().summary(self.weights_of(kind), outcomes.options.fpr_limit)
        if kind is None:
            return self._exact.overall
        return self._exact.by_kind[kind]

    def _image_summary(self, kind: int | None) -> CurveSummary:
        """Without good images any ranking would be perfect, so nothing is defined."""
        ranked = self.ranked_images(kind)
        if ranked.good:
            return ranked.summary()
        return CurveSummary()
