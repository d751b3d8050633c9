"""The results of panoptic segments, image by image."""

import numpy as np

from evalkit.analysis.samples import SampleKeys, SampleResults
from evalkit.tasks.panoptic import metrics
from evalkit.tasks.panoptic.outcomes import SegmentOutcomes


class SegmentSamples(SampleResults[metrics.SegmentTotals]):
    overall, per_class = metrics.OVERALL, metrics.PER_CLASS

    def __init__(self, outcomes: SegmentOutcomes) -> None:
        self.outcomes, self.data = outcomes, outcomes.data
        self.count = len(self.data.image_ids)
        self.missed = np.bincount(self.data.truth.image[outcomes.true.wrong], minlength=self.count)
        self.false = np.bincount(
            self.data.preds.image[outcomes.predicted.wrong], minlength=self.count
        )

    def state(self, weights: np.ndarray | None) -> metrics.SegmentTotals:
        return metrics.measure(self.outcomes, weights)

    def mistakes(self) -> np.ndarray:
        return self.missed + self.false

    def describe(self, sample: int) -> tuple[str, str]:
        name = self.data.image_names[sample]
        return name, f"{self.missed[sample]} missed, {self.false[sample]} false"

    def keys(self) -> SampleKeys:
        return SampleKeys(
            np.arange(self.count), self.count, self.data.image_ids, self.data.image_names
        )
