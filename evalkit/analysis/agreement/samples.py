"""The agreement of two models, sample by sample."""

from functools import cached_property

import numpy as np

from evalkit.analysis.agreement import metrics
from evalkit.analysis.agreement.metrics import WeightedAgreement
from evalkit.analysis.agreement.outcomes import AgreementOutcomes
from evalkit.analysis.samples import SampleKeys, SampleResults
from evalkit.errors import counted, short_list


class AgreementSamples(SampleResults[WeightedAgreement]):
    """A sample is an example or an image, and its mistakes are its disagreements."""

    def __init__(self, outcomes: AgreementOutcomes) -> None:
        self.outcomes = outcomes
        self.noun = outcomes.sample_noun
        self.count = len(outcomes.units)
        has_partners = outcomes.decisions.iou is not None
        self.overall = metrics.overall_metrics(has_partners)
        self.per_class = metrics.class_metrics(has_partners)

    def state(self, weights: np.ndarray | None) -> WeightedAgreement:
        if weights is None:
            weights = np.ones(self.count, np.int64)
        return WeightedAgreement(self.outcomes, weights)

    def keys(self) -> SampleKeys:
        return self.outcomes.keys

    def mistakes(self) -> np.ndarray:
        return self.outcomes.disagreements

    def describe(self, sample: int) -> tuple[str, str]:
        outcomes = self.outcomes
        name = outcomes.keys.name(sample)
        if not outcomes.are_examples:
            units = counted(int(outcomes.units[sample]), outcomes.unit)
            return name, f"they disagree on {outcomes.disagreements[sample]:,} of {units}"
        reference = self.decision_text(sample, of_reference=True)
        other = self.decision_text(sample, of_reference=False)
        return name, f"reference {reference}; other {other}"

    def decision_text(self, sample: int, of_reference: bool) -> str:
        """The classes that one side gives an example, each with any score, as in "cat 0.62"."""
        decisions = self.outcomes.decisions
        order, starts = self._rows_by_sample
        texts = []
        for row in order[starts[sample] : starts[sample + 1]].tolist():
            if decisions.is_reference[row] != of_reference:
                continue
            text = self.outcomes.classes.names[decisions.label[row]]
            if decisions.score is not None:
                text += f" {decisions.score[row]:.2f}"
            texts.append(text)
        return short_list(texts, 3) or "none"

    @cached_property
    def _rows_by_sample(self) -> tuple[np.ndarray, np.ndarray]:
        """The decisions in the order of their samples, and where each sample's begin."""
        sample = self.outcomes.decisions.sample
        order = np.argsort(sample, kind="stable")
        return order, sample[order].searchsorted(np.arange(self.count + 1))
