"""The results of panoptic segments, image by image."""

import numpy as np

from evalkit.analysis.samples import SampleKeys, SampleResults
from evalkit.tasks.panoptic import metrics
from evalkit.tasks.panoptic.outcomes import SegmentOutcomes


class SegmentSamples(SampleResults[metrics.SegmentTotals]):
    """A sample is an image, and its mistakes are its missed and its false segments."""

    overall = metrics.OVERALL
    per_class = metrics.PER_CLASS

    def __init__(self, outcomes: SegmentOutcomes) -> None:
        data = outcomes.data
        self.outcomes = outcomes
        self.data = data
        self.count = len(data.image_ids)
        self.missed = np.bincount(data.truth.image[outcomes.truth.wrong], minlength=self.count)
        self.false = np.bincount(data.preds.image[outcomes.preds.wrong], minlength=self.count)

    def state(self, weights: np.ndarray | None) -> metrics.SegmentTotals:
        return metrics.measure(self.outcomes, weights)

    def mistakes(self) -> np.ndarray:
        return self.missed + self.false

    def describe(self, sample: int) -> tuple[str, str]:
        name = self.data.image_names[sample]
        return name, f"{self.missed[sample]} missed, {self.false[sample]} false"

    def keys(self) -> SampleKeys:
        rows = np.arange(self.count)
        return SampleKeys(rows, self.count, ids=self.data.image_ids, files=self.data.image_names)
