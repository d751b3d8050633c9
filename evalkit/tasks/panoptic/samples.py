"""The outcomes of panoptic segments, as statistics see them: image by image."""

import numpy as np

from evalkit.analysis.metric import ImageSamples
from evalkit.analysis.samples import SampleKeys
from evalkit.tasks.panoptic import metrics
from evalkit.tasks.panoptic.outcomes import SegmentOutcomes


class SegmentSamples(ImageSamples[metrics.SegmentTotals]):
    overall, per_class = metrics.OVERALL, metrics.PER_CLASS

    def __init__(self, outcomes: SegmentOutcomes) -> None:
        self.outcomes, self.data = outcomes, outcomes.data
        self.samples = len(self.data.image_ids)
        self.missed = np.bincount(self.data.true.image[outcomes.true.wrong], minlength=self.samples)
        self.false = np.bincount(
            self.data.predicted.image[outcomes.predicted.wrong], minlength=self.samples
        )

    def state(self, weights: np.ndarray) -> metrics.SegmentTotals:
        return metrics.measure(self.outcomes, weights)

    def involved(self, metric: str, row: int | None) -> np.ndarray:
        if row is None:
            return np.arange(self.samples)
        true, predicted = self.data.true, self.data.predicted
        false = self.outcomes.predicted.wrong & (metric not in ("sq", "recall", "tp", "fn"))
        return np.union1d(
            true.image[(true.label == row) & ~true.crowd],
            predicted.image[(predicted.label == row) & false],
        )

    def mistakes(self) -> np.ndarray:
        return self.missed + self.false

    def describe(self, sample: int) -> tuple[str, str]:
        name = self.data.maps.images[sample]
        return name, f"{self.missed[sample]} missed, {self.false[sample]} false"

    def keys(self) -> SampleKeys:
        return SampleKeys(
            np.arange(self.samples), self.samples, self.data.image_ids, self.data.maps.images
        )
