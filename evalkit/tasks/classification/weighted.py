"""Counts and rankings of a classifier's outcomes, from which its metrics follow."""

import math

import numpy as np

from evalkit.compute.backend import Backend
from evalkit.compute.rates import Counts, ratio
from evalkit.compute.threads import unlocked_cached_property
from evalkit.tasks.classification.data import ClassificationData
from evalkit.tasks.classification.outcomes import ExampleOutcomes
from evalkit.tasks.classification.ranking import Ranking, rank


class WeightedExamples:
    """The outcomes under one weighting; each part is computed when first needed.

    Weights are whole numbers, and act as repeating an example.
    """

    def __init__(
        self,
        xp: Backend,
        problem: ClassificationData,
        outcomes: ExampleOutcomes,
        weights: np.ndarray | None = None,
    ) -> None:
        self.xp, self.problem, self.outcomes, self.weights = xp, problem, outcomes, weights
        self.classes = len(problem.classes)
        self.total = len(outcomes.labels) if weights is None else int(weights.sum())
        self.exclusive = problem.kind != "multilabel"

    def mean(self, per_example: np.ndarray | None) -> float:
        if per_example is None:
            return math.nan
        weighted = per_example if self.weights is None else per_example * self.weights
        return float(ratio(weighted.sum(), self.total))

    def entry_mean(self, per_example: np.ndarray | None) -> float:
        """For means over each example's classes, in which unknown entries count as 0."""
        if self.problem.unknown is None:
            return self.mean(per_example)
        return float(ratio(self.mean(per_example) * self.total * self.classes, self.known.sum()))

    @unlocked_cached_property
    def known(self) -> np.ndarray:
        """Per class, the examples whose label is known."""
        unknown = self.problem.unknown
        return np.full(self.classes, self.total) - (0 if unknown is None else self._sum(unknown))

    def _sum(self, flags: np.ndarray) -> np.ndarray:
        return flags.sum(axis=0) if self.weights is None else self.weights @ flags

    @unlocked_cached_property
    def decisions(self) -> Counts:
        """Per class, of the decisions that accuracy and the confusion matrix are made of."""
        labels, predicted = self.outcomes.labels, self.outcomes.predicted
        if self.exclusive:
            xp = self.xp
            weights = None if self.weights is None else xp.put(self.weights)
            hits = np.where(labels == predicted, labels, self.classes)
            tp, support, guessed = (
                xp.get(xp.bincount(xp.put(bins), self.classes + 1, weights))[:-1]
                for bins in (hits, labels, predicted)
            )
        else:
            tp, support, guessed = map(self._sum, (labels & predicted, labels, predicted))
        return Counts(tp, guessed - tp, support - tp)

    @unlocked_cached_property
    def counts(self) -> Counts:
        """Per class; one with its own threshold is judged by that alone, one-vs-rest."""
        tp, fp, _ = (count.copy() for count in self.decisions)
        for label, flags in self.outcomes.flagged.items():
            tp[label] = self._sum(flags & (self.outcomes.labels == label))
            fp[label] = self._sum(flags) - tp[label]
        return Counts(tp, fp, self.support - tp)

    @unlocked_cached_property
    def support(self) -> np.ndarray:
        return self.decisions.tp + self.decisions.fn

    @unlocked_cached_property
    def averaged(self) -> Counts:
        """The counts of the classes that enter averages."""
        seen = (self.support + self.counts.fp > 0) | (not self.exclusive)
        if self.problem.unknown is not None:
            seen &= self.known > 0
        if self.problem.ignored is not None:
            seen[self.problem.ignored] = False
        return Counts(*(count[seen] for count in self.counts))

    @unlocked_cached_property
    def right(self) -> np.ndarray:
        same = self.outcomes.labels == self.outcomes.predicted
        return same if self.exclusive else same.all(axis=1)

    @unlocked_cached_property
    def ranking(self) -> Ranking | None:
        keys, positives = self.outcomes.keys, self.outcomes.positives
        if keys is None or positives is None:
            return None
        ranking = rank(self.xp, keys, positives, self.weights)
        ranking.negatives = self.known - self.support
        return ranking

    def auroc(self) -> np.ndarray:
        return self.ranking.auroc() if self.ranking else np.full(self.classes, np.nan)

    def average_precision(self) -> np.ndarray:
        return self.ranking.average_precision() if self.ranking else np.full(self.classes, np.nan)

    def specificity(self) -> np.ndarray:
        negatives = self.known - self.support
        return ratio(negatives - self.counts.fp, negatives)
