"""Choosing a threshold: how many of the ranked candidates to accept."""

import math
from decimal import ROUND_FLOOR, ROUND_HALF_EVEN, Context
from functools import cached_property
from typing import Any

import numpy as np

from evalkit.analysis.explainer import RankedScores
from evalkit.analysis.stats import distributions
from evalkit.analysis.stats.distributions import ALPHA
from evalkit.compute.rates import Counts

LEAST_DIGITS = 3  # fewer could reach well below the lowest score in the file
CUTS_TRIED = 12  # for a confident precision; each one costs some confidence


def least_positives(target: float) -> float:
    """The fewest positives that can show the target with 95% confidence, if none is missed."""
    return math.ceil(math.log(ALPHA) / math.log(target)) if target < 1 else math.inf


class ThresholdSweep:
    """Every distinct threshold of some ranked scores. Each method picks one, or None."""

    def __init__(self, ranked_scores: RankedScores, groups: np.ndarray | None = None) -> None:
        """`groups` has the group of each sample, if they are not independent."""
        if groups is not None and ranked_scores.samples is not None:
            of_candidate, of_positive = ranked_scores.samples
            ranked_scores = ranked_scores._replace(
                samples=(groups[of_candidate], groups[of_positive])
            )
        self.ranked_scores, self._grouped = ranked_scores, groups is not None
        self._hits = np.append(0, np.cumsum(ranked_scores.hit))
        self.taken = np.flatnonzero(np.diff(ranked_scores.key, append=-np.inf)) + 1
        self.counts = self._counts(self.taken)

    def _counts(self, taken: Any) -> Counts:
        hits = self._hits[taken]
        return Counts(hits, taken - hits, self.ranked_scores.support - hits)

    def counts_at(self, threshold: float) -> Counts:
        """What a run with this threshold counts."""
        key, cutoff = self.ranked_scores.key, self.ranked_scores.cutoff(threshold)
        return self._counts(len(key) - key[::-1].searchsorted(cutoff))

    def _best(self, merit: np.ndarray) -> int | None:
        """The highest of the thresholds that have the best value."""
        return int(merit.argmax()) if merit.any() else None

    def best_f(self, beta: float) -> int | None:
        return self._best(self.counts.f_score(beta))

    def for_recall(self, target: float) -> int | None:
        return self._best(self.counts.recall() >= target)

    def for_precision(self, target: float) -> int | None:
        return self._best(self.counts.tp * (self.counts.precision() >= target))

    def for_false_positives(self, most: float, samples: int) -> int | None:
        return self._best(self.counts.tp * (self.counts.fp / samples <= most))

    def surely_for_recall(self, target: float) -> int | None:
        """The highest threshold whose true recall meets the target with 95% confidence."""
        trials = self.independent_positives(target)
        cuts = np.flatnonzero(np.diff(self.counts.tp, prepend=0))
        sure = distributions.shows_rate(self.counts.recall()[cuts], trials, target, ALPHA)
        return int(cuts[sure.argmax()]) if sure.any() else None

    def independent_positives(self, recall: float) -> float:
        """The effective number of positives. Objects of one image tend to be missed together."""
        if self.ranked_scores.samples is None:
            return self.ranked_scores.support
        of_candidate, of_positive = self.ranked_scores.samples
        sizes, found = np.bincount(of_positive), of_candidate[self.ranked_scores.hit]
        # The few misses at that recall say little, so the correlation is also measured at the
        # median.
        return self.ranked_scores.support / max(
            distributions.design_effect(sizes, np.bincount(found[:count], minlength=len(sizes)))
            for count in (
                math.ceil(recall * self.ranked_scores.support),
                self.ranked_scores.support // 2,
            )
        )

    def surely_for_precision(self, target: float) -> int | None:
        """Precision can rise and fall, so a few cuts, chosen by size, share the 5% of error."""
        if target == 1 or not len(self.taken):
            return None
        level = ALPHA / CUTS_TRIED
        least, most = math.log(level) / math.log(target), self.ranked_scores.support / target
        if least > min(most, self.taken[-1]):
            return None
        # Even steps in recall, which is what the choice maximises.
        sizes = np.linspace(math.ceil(least), min(most, self.taken[-1]), CUTS_TRIED)
        cuts = np.unique(self.taken.searchsorted(sizes.astype(int)))
        trials = np.array([self._independent_candidates(taken) for taken in self.taken[cuts]])
        sure = distributions.shows_rate(self.counts.precision()[cuts], trials, target, level)
        # Going below the last true positive would only add false positives.
        return self._best(self.counts.tp[: cuts[sure][-1] + 1]) if sure.any() else None

    def _independent_candidates(self, taken: int) -> float:
        if self.ranked_scores.samples is None:
            return taken
        sample = self.ranked_scores.samples[0][:taken]
        return taken / distributions.design_effect(
            np.bincount(sample), np.bincount(sample, self.ranked_scores.hit[:taken]), self._grouped
        )

    @cached_property
    def _floor(self) -> np.ndarray:
        return np.append(self.ranked_scores.key, -np.inf)

    def threshold(self, cut: int) -> float:
        """A short decimal that takes just these candidates; if there is none, a few more."""
        ranked_scores = self.ranked_scores
        last, first_left = self._floor[self.taken[cut] - 1 : self.taken[cut] + 1].tolist()
        exact = ranked_scores.threshold(last)
        for digits in range(LEAST_DIGITS, 18):
            for rounding in (ROUND_HALF_EVEN, ROUND_FLOOR):
                short = float(Context(digits, rounding).create_decimal(exact))
                if first_left < ranked_scores.cutoff(short) <= last:
                    return short
        step = math.ulp(exact)
        while ranked_scores.cutoff(exact) > last and exact > 0:
            exact, step = max(exact - step, 0.0), step * 2
        return exact
