"""The results of anomaly maps, image by image."""

import math
from functools import cached_property

import numpy as np

from evalkit.analysis.samples import SampleKeys, SampleResults
from evalkit.tasks.anomaly import metrics
from evalkit.tasks.anomaly.outcomes import AnomalyOutcomes, WeightedImages


class AnomalySamples(SampleResults[WeightedImages]):
    """A sample is an image. It is a mistake if it is wrongly rejected or wrongly accepted."""

    def __init__(self, outcomes: AnomalyOutcomes) -> None:
        self.outcomes = outcomes
        self.count = outcomes.count
        self.names = [image.name for image in outcomes.defects.data.images]
        self.overall = metrics.overall_metrics(outcomes.options)
        self.per_class = metrics.kind_metrics(outcomes.options)

    def state(self, weights: np.ndarray | None) -> WeightedImages:
        return WeightedImages(self.outcomes, weights)

    def keys(self) -> SampleKeys:
        data = self.outcomes.defects.data
        rows = np.arange(self.count)
        if not data.named:
            return SampleKeys(rows, self.count)
        files = [image.picture or f"{image.name}.png" for image in data.images]
        return SampleKeys(rows, self.count, ids=self.names, files=files, identity=self.names)

    @cached_property
    def threshold(self) -> float:
        """What mistakes are judged by: --threshold, or else the one with the best image F1."""
        if self.outcomes.options.threshold is not None:
            return self.outcomes.options.threshold
        best = self.state(None).image.f1_max_threshold
        if math.isnan(best):  # there are no good images
            return float(self.outcomes.scores.min())
        return best

    def mistakes(self) -> np.ndarray:
        return self.outcomes.rejected(self.threshold) != self.outcomes.is_defective

    def describe(self, sample: int) -> tuple[str, str]:
        score = self.outcomes.scores[sample]
        is_rejected = score >= self.outcomes.cutoff(self.threshold)
        if self.outcomes.is_defective[sample]:
            verdict = "caught" if is_rejected else "missed"
        else:
            verdict = "false alarm" if is_rejected else "accepted"
        return self.names[sample], f"{verdict}, score {score:.4g}"
