"""The results of anomaly maps, image by image."""

import math
from functools import cached_property

import numpy as np

from evalkit.analysis.samples import SampleKeys, SampleResults
from evalkit.tasks.anomaly import metrics
from evalkit.tasks.anomaly.outcomes import AnomalyOutcomes, WeightedImages


class AnomalySamples(SampleResults[WeightedImages]):
    def __init__(self, outcomes: AnomalyOutcomes) -> None:
        self.outcomes, self.count = outcomes, outcomes.count
        self.names = [image.name for image in outcomes.defects.data.images]
        self.overall = metrics.overall_metrics(outcomes.options)
        self.per_class = metrics.kind_metrics(outcomes.options)

    def state(self, weights: np.ndarray | None) -> WeightedImages:
        return WeightedImages(self.outcomes, weights)

    def keys(self) -> SampleKeys:
        data = self.outcomes.defects.data
        if not data.named:
            return SampleKeys(np.arange(self.count), self.count)
        files = [image.picture or f"{image.name}.png" for image in data.images]
        return SampleKeys(np.arange(self.count), self.count, self.names, files, self.names)

    @cached_property
    def threshold(self) -> float:
        """What mistakes are judged by: --threshold, or else the one with the best image F1."""
        given = self.outcomes.options.threshold
        best = self.state(None).image.f1_max_threshold if given is None else given
        return float(self.outcomes.scores.min()) if math.isnan(best) else best

    def mistakes(self) -> np.ndarray:
        return self.outcomes.rejected(self.threshold) != self.outcomes.is_defective

    def describe(self, sample: int) -> tuple[str, str]:
        score, is_defective = self.outcomes.scores[sample], self.outcomes.is_defective[sample]
        is_rejected = score >= self.outcomes.cutoff(self.threshold)
        verdicts = ("missed", "caught") if is_defective else ("accepted", "false alarm")
        return self.names[sample], f"{verdicts[bool(is_rejected)]}, score {score:.4g}"
