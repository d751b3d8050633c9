"""Pixel curves under random weights of the images, from a histogram of each image.

Ranking every pixel again for each resample would take hours. The edges of the bins are quantiles of
the defective scores, so each bin holds little of a curve. Only intervals and tests use these.
"""

import numpy as np

from evalkit.compute.backend import NumpyBackend
from evalkit.compute.runtime import Runtime
from evalkit.compute.threads import map_on_threads
from evalkit.tasks.anomaly.curves import CurveSummary, from_histograms
from evalkit.tasks.anomaly.defects import Defects
from evalkit.tasks.anomaly.ranking import sorted_scores

QUANTILES = 512


class PixelHistograms:
    """Each image's scores, counted in bins that all images share."""

    def __init__(self, defects: Defects, runtime: Runtime) -> None:
        scores = np.sort(np.concatenate([defect.scores for defect in defects.of_image]))
        levels = scores[np.linspace(0, len(scores) - 1, QUANTILES).round().astype(int)]
        # Each quantile has a bin of its own, which keeps the ties of 8-bit maps exact.
        self.edges = np.unique(np.concatenate([[-np.inf], levels, np.nextafter(levels, np.inf)]))
        images = range(len(defects.of_image))
        histograms = map_on_threads(lambda n: self._of_image(defects, n), images, runtime.threads)
        self.counts = np.stack(list(runtime.track("Binning pixels", histograms, len(images))))

    def _of_image(self, defects: Defects, image: int) -> np.ndarray:
        """Three histograms: the defective pixels, the good ones, and the shares of regions."""
        defect = defects.of_image[image]
        bin_count = len(self.edges)
        bins = self.edges.searchsorted(defect.scores, "right") - 1
        defective = np.bincount(bins, minlength=bin_count)
        overlap = np.bincount(bins, 1 / defect.region_sizes, bin_count)

        good_scores, _ = defects.good_scores(image)
        ranked = sorted_scores(NumpyBackend(), good_scores.copy())
        starts = ranked.astype(np.float64).searchsorted(self.edges)
        good = np.diff(starts, append=len(ranked))
        return np.stack([defective, good, overlap])

    def summary(self, weights: np.ndarray, fpr_limit: float) -> CurveSummary:
        """The approximate results, with each image repeated as often as its weight says."""
        defective, good, overlap = np.einsum("i,ijk->jk", weights.astype(np.float64), self.counts)
        return from_histograms(self.edges, defective, good, overlap).summary(fpr_limit)
