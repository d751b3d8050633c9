"""The outcomes of boxes or masks, as statistics see them: image by image."""

from functools import cached_property

import numpy as np

from evalkit.analysis.metric import ImageSamples
from evalkit.analysis.samples import SampleKeys
from evalkit.compute.backend import NumpyBackend
from evalkit.io.classes import FREQUENCIES
from evalkit.tasks.detection import metrics
from evalkit.tasks.detection.matching.outcomes import MatchOutcomes
from evalkit.tasks.detection.matching.subsets import OutcomesByImage
from evalkit.tasks.detection.options import MatchingOptions

RESTS_ON_FALSE_POSITIVES = ("precision", "f1", "fp", "ece")


class DetectionSamples(ImageSamples[metrics.WeightedMetrics]):
    def __init__(self, keys: SampleKeys, outcomes: MatchOutcomes, options: MatchingOptions) -> None:
        self._keys, self.outcomes, self.options = keys, outcomes, options
        self.samples = outcomes.images
        self.overall = metrics.overall_metrics(options)
        self.per_class = metrics.class_metrics(options)

    @cached_property
    def _cache(self) -> metrics.MatchCache:
        return metrics.MatchCache(NumpyBackend(), self.outcomes, self.options)

    def state(self, weights: np.ndarray) -> metrics.WeightedMetrics:
        return metrics.WeightedMetrics(self._cache, weights)

    @cached_property
    def _by_image(self) -> OutcomesByImage:
        return OutcomesByImage(self.outcomes)

    def subset(self, members: np.ndarray) -> "DetectionSamples | None":
        if self.options.calibration and self._cache.judged is None:
            return None  # its own scores could pass for probabilities, which the others show wrong
        outcomes = self._by_image.select(members)
        return DetectionSamples(self._keys.select(members), outcomes, self.options)

    def involved(self, metric: str, row: int | None) -> np.ndarray:
        objects, detections = self.outcomes.objects, self.outcomes.detections
        sizes = [size.name for size in self.options.ranges]
        size = metric.partition("_")[2]
        counted = objects.counts[sizes.index(size) if size in sizes else 0]
        if size in FREQUENCIES and self.outcomes.frequency is not None:
            counted = counted & (self.outcomes.frequency[objects.label] == FREQUENCIES.index(size))
        image, label = objects.image[counted], objects.label[counted]
        if metric in RESTS_ON_FALSE_POSITIVES:
            false = self._cache.point.false
            image, label = (
                np.append(image, detections.image[false]),
                np.append(label, detections.label[false]),
            )
        return np.unique(image if row is None else image[label == row])

    @cached_property
    def errors(self) -> tuple[np.ndarray, np.ndarray]:
        """Missed objects and false positives, (images,) each."""
        point, outcomes = self._cache.point, self.outcomes
        return (
            np.bincount(outcomes.objects.image[point.missed], minlength=self.samples),
            np.bincount(outcomes.detections.image[point.false], minlength=self.samples),
        )

    def mistakes(self) -> np.ndarray:
        return self.errors[0] + self.errors[1]

    def describe(self, sample: int) -> tuple[str, str]:
        missed, false = (int(counts[sample]) for counts in self.errors)
        return self._keys.name(sample), f"{missed} missed, {false} false"

    def keys(self) -> SampleKeys:
        return self._keys
