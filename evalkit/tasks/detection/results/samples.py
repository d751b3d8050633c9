"""The results of a detector, image by image."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from evalkit.analysis.samples import SampleKeys, SampleResults
from evalkit.compute.backend import NumpyBackend
from evalkit.compute.threads import thread_count
from evalkit.tasks.detection.matching.outcomes import MatchOutcomes
from evalkit.tasks.detection.matching.subsets import OutcomesByImage
from evalkit.tasks.detection.matching.weighted import MatchCache, WeightedMetrics
from evalkit.tasks.detection.results import metrics
from evalkit.tasks.detection.settings.options import MatchingOptions


class DetectionSamples(SampleResults[WeightedMetrics]):
    """The outcomes of matching, from which any slice or resample of the images is scored."""

    def __init__(self, keys: SampleKeys, outcomes: MatchOutcomes, options: MatchingOptions) -> None:
        self._keys = keys
        self.outcomes = outcomes
        self.options = options
        self.count = outcomes.images
        self.overall = metrics.overall_metrics(options)
        self.per_class = metrics.class_metrics(options)

    @cached_property
    def _cache(self) -> MatchCache:
        # Resamples run side by side on threads, unless the ranks must take them in step.
        threads = thread_count() if self.outcomes.ranks.size > 1 else 1
        return MatchCache(NumpyBackend(threads), self.outcomes, self.options)

    def needs_every_rank(self, names: Sequence[str]) -> bool:
        return self.outcomes.ranks.size > 1

    def state(self, weights: np.ndarray | None) -> WeightedMetrics:
        return WeightedMetrics(self._cache, weights)

    @cached_property
    def _by_image(self) -> OutcomesByImage:
        return OutcomesByImage(self.outcomes)

    def subset(self, members: np.ndarray) -> "DetectionSamples | None":
        if self.options.calibration and self._cache.judged is None:
            # The subset's scores could look like probabilities when the full set's are not.
            return None
        outcomes = self._by_image.select(members)
        return DetectionSamples(self._keys.select(members), outcomes, self.options)

    @cached_property
    def errors(self) -> tuple[np.ndarray, np.ndarray]:
        """The number of missed objects, and that of false positives, on each image."""
        return self._cache.point.errors_by_image(self.outcomes)

    def mistakes(self) -> np.ndarray:
        missed, false = self.errors
        return missed + false

    def describe(self, sample: int) -> tuple[str, str]:
        missed, false = self.errors
        return self._keys.name(sample), f"{missed[sample]} missed, {false[sample]} false"

    def keys(self) -> SampleKeys:
        return self._keys
