"""Counts and rankings of a classifier's outcomes, from which its metrics follow."""

import math

import numpy as np

from evalkit.compute.backend import Backend
from evalkit.compute.rates import Counts, ratio
from evalkit.compute.threads import unlocked_cached_property
from evalkit.tasks.classification.data import ClassificationData
from evalkit.tasks.classification.scoring.outcomes import ExampleOutcomes
from evalkit.tasks.classification.scoring.ranking import Ranking, rank


class WeightedExamples:
    """The outcomes under one weighting. Each part is computed when it is first needed.

    Weights are whole numbers, and act as repeating an example.
    """

    def __init__(
        self,
        xp: Backend,
        data: ClassificationData,
        outcomes: ExampleOutcomes,
        weights: np.ndarray | None = None,
    ) -> None:
        self.xp = xp
        self.data = data
        self.outcomes = outcomes
        self.weights = weights
        self.class_count = len(data.classes)
        self.total = len(outcomes.truth) if weights is None else int(weights.sum())
        self.is_exclusive = data.kind != "multilabel"

    def mean(self, per_example: np.ndarray | None) -> float:
        """Return the weighted mean of a value for each example, or NaN if there are none."""
        if per_example is None:
            return math.nan
        weighted = per_example if self.weights is None else per_example * self.weights
        return float(ratio(weighted.sum(), self.total))

    def entry_mean(self, per_example: np.ndarray | None) -> float:
        """Return the mean over the known labels, from each example's mean over all its classes.

        In those means, an unknown label must count as 0.
        """
        if self.data.unknown is None:
            return self.mean(per_example)
        summed = self.mean(per_example) * self.total * self.class_count
        return float(ratio(summed, self.known.sum()))

    @unlocked_cached_property
    def known(self) -> np.ndarray:
        """For each class, the number of examples whose label is known."""
        everyone = np.full(self.class_count, self.total)
        if self.data.unknown is None:
            return everyone
        return everyone - self._count(self.data.unknown)

    @unlocked_cached_property
    def decision_counts(self) -> Counts:
        """The counts by class of the decisions behind accuracy and the confusion matrix."""
        truth = self.outcomes.truth
        decisions = self.outcomes.decisions
        if self.is_exclusive:
            hits = np.where(truth == decisions, truth, self.class_count)
            tp, support, predicted = self._count_classes(hits, truth, decisions)
        else:
            tp = self._count(truth & decisions)
            support = self._count(truth)
            predicted = self._count(decisions)
        return Counts(tp, predicted - tp, support - tp)

    @unlocked_cached_property
    def counts(self) -> Counts:
        """The counts by class. A class with a threshold is judged by that alone, one-vs-rest."""
        tp = self.decision_counts.tp.copy()
        fp = self.decision_counts.fp.copy()
        for label, flags in self.outcomes.flagged.items():
            tp[label] = self._count(flags & (self.outcomes.truth == label))
            fp[label] = self._count(flags) - tp[label]
        return Counts(tp, fp, self.support - tp)

    @unlocked_cached_property
    def support(self) -> np.ndarray:
        """The number of examples of each class."""
        return self.decision_counts.tp + self.decision_counts.fn

    @property
    def negatives(self) -> np.ndarray:
        """For each class, the number of examples that are known not to be of it."""
        return self.known - self.support

    @unlocked_cached_property
    def averaged(self) -> Counts:
        """The counts of the classes that enter averages."""
        if self.is_exclusive:  # as in scikit-learn, those that occur on either side
            enters = self.support + self.counts.fp > 0
        else:
            enters = np.ones(self.class_count, bool)
        if self.data.unknown is not None:
            enters &= self.known > 0
        if self.data.ignored is not None:
            enters[self.data.ignored] = False
        return Counts(*(count[enters] for count in self.counts))

    @unlocked_cached_property
    def right(self) -> np.ndarray:
        """Whether each example is predicted correctly; in a multi-label task, in all its labels."""
        agrees = self.outcomes.truth == self.outcomes.decisions
        return agrees if self.is_exclusive else agrees.all(axis=1)

    @unlocked_cached_property
    def ranking(self) -> Ranking | None:
        """Where the positives rank; None if the predictions have no scores."""
        keys = self.outcomes.keys
        positives = self.outcomes.positives
        if keys is None or positives is None:
            return None
        return rank(self.xp, keys, positives, self.negatives, self.weights)

    def auroc(self) -> np.ndarray:
        """Return each class's AUROC; NaN without scores."""
        if self.ranking is None:
            return np.full(self.class_count, np.nan)
        return self.ranking.auroc()

    def average_precision(self) -> np.ndarray:
        """Return each class's average precision; NaN without scores."""
        if self.ranking is None:
            return np.full(self.class_count, np.nan)
        return self.ranking.average_precision()

    def specificity(self) -> np.ndarray:
        """Return each class's specificity: TN / (TN + FP)."""
        return ratio(self.negatives - self.counts.fp, self.negatives)

    def _count(self, flags: np.ndarray) -> np.ndarray:
        """Return the weighted number of flagged examples, for one column or for each."""
        return flags.sum(axis=0) if self.weights is None else self.weights @ flags

    def _count_classes(self, *vectors: np.ndarray) -> list[np.ndarray]:
        """Count each vector's classes, with the weights. The value `class_count` is no class."""
        xp = self.xp
        weights = None if self.weights is None else xp.put(self.weights)
        bins = self.class_count + 1
        return [xp.get(xp.bincount(xp.put(vector), bins, weights))[:-1] for vector in vectors]
