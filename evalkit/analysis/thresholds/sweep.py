"""Choosing a threshold: how many of the ranked candidates to accept."""

import math
from decimal import ROUND_FLOOR, ROUND_HALF_EVEN, Context
from typing import Any

import numpy as np

from evalkit.analysis.explainer import RankedScores
from evalkit.analysis.stats.distributions import ALPHA, design_effect, shows_rate
from evalkit.compute.rates import Counts

LEAST_DIGITS = 3  # of a threshold; with fewer, it could lie well below the lowest score
MOST_DIGITS = 17  # enough for any float
CUTS_TRIED = 12  # for a confident precision; each one costs some confidence


def least_positives(target: float) -> float:
    """The fewest positives that can show a recall with 95% confidence, if none is missed.

    It is the smallest n with target^n <= 5%, as in a success run test.
    """
    if target >= 1:
        return math.inf
    return math.ceil(math.log(ALPHA) / math.log(target))


class ThresholdSweep:
    """The counts at every distinct threshold of some ranked scores.

    A cut is the position of one such threshold, from the highest down. `taken[cut]` is how many
    candidates it accepts. The methods that choose a cut return None if none meets their target.
    """

    def __init__(self, ranked_scores: RankedScores, groups: np.ndarray | None = None) -> None:
        """`groups` has the group of each sample, if the samples are not independent."""
        if groups is not None and ranked_scores.samples is not None:
            of_candidate, of_positive = ranked_scores.samples
            grouped = groups[of_candidate], groups[of_positive]
            ranked_scores = ranked_scores._replace(samples=grouped)
        self.ranked_scores = ranked_scores
        self._is_grouped = groups is not None
        self._hits_among_first = np.append([0], np.cumsum(ranked_scores.hit))
        last_of_each_score = np.flatnonzero(np.diff(ranked_scores.key, append=-np.inf))
        self.taken = last_of_each_score + 1
        self.counts = self._counts(self.taken)

    def _counts(self, taken: Any) -> Counts:
        hits = self._hits_among_first[taken]
        return Counts(tp=hits, fp=taken - hits, fn=self.ranked_scores.support - hits)

    def counts_at(self, threshold: float) -> Counts:
        """What a run with this threshold would count."""
        ascending = self.ranked_scores.key[::-1]
        rejected = ascending.searchsorted(self.ranked_scores.cutoff(threshold))
        return self._counts(len(ascending) - rejected)

    def best_f(self, beta: float) -> int | None:
        """The cut with the best F-beta score."""
        return _first_best(self.counts.f_score(beta))

    def for_recall(self, target: float) -> int | None:
        """The first cut that reaches the recall."""
        return _first_best(self.counts.recall() >= target)

    def for_precision(self, target: float) -> int | None:
        """The cut with the most true positives among those that reach the precision."""
        is_precise = self.counts.precision() >= target
        return _first_best(self.counts.tp * is_precise)

    def for_false_positives(self, most: float, samples: int) -> int | None:
        """The cut with the most true positives, and at most `most` false ones for each sample."""
        is_within_budget = self.counts.fp / samples <= most
        return _first_best(self.counts.tp * is_within_budget)

    def surely_for_recall(self, target: float) -> int | None:
        """The first cut whose true recall meets the target with 95% confidence.

        This is a distribution-free tolerance limit (Wilks, 1941): the exact binomial test picks
        one of the positives' sorted scores. Recall only rises, so many cuts need no correction.
        """
        trials = self.independent_positives(target)
        cuts_with_new_hits = np.flatnonzero(np.diff(self.counts.tp, prepend=0))
        is_sure = shows_rate(self.counts.recall()[cuts_with_new_hits], trials, target, ALPHA)
        if not is_sure.any():
            return None
        return int(cuts_with_new_hits[is_sure.argmax()])

    def independent_positives(self, recall: float) -> float:
        """The effective number of positives. Objects of one image tend to be missed together."""
        scores = self.ranked_scores
        if scores.samples is None:
            return scores.support
        of_candidate, of_positive = scores.samples
        positives_by_sample = np.bincount(of_positive)
        sample_of_hit = of_candidate[scores.hit]

        def effect_after(hits: int) -> float:
            hits_by_sample = np.bincount(sample_of_hit[:hits], minlength=len(positives_by_sample))
            return design_effect(positives_by_sample, hits_by_sample)

        # A high recall has too few misses to show how they cluster, so also look at half recall.
        at_target = effect_after(math.ceil(recall * scores.support))
        at_half = effect_after(scores.support // 2)
        return scores.support / max(at_target, at_half)

    def surely_for_precision(self, target: float) -> int | None:
        """The cut with the most true positives whose precision meets the target with confidence.

        Precision can both rise and fall from cut to cut. So only a few cuts get the exact binomial
        test, and they share the 5% of error by Bonferroni's rule.
        """
        if target == 1 or not len(self.taken):
            return None
        level = ALPHA / CUTS_TRIED
        # Fewer candidates could not show the target even if all were right. More could not reach
        # it even if they held every positive.
        fewest = math.log(level) / math.log(target)
        most = min(self.ranked_scores.support / target, self.taken[-1])
        if fewest > most:
            return None
        # Even steps in the number of candidates are about even steps in recall.
        sizes = np.linspace(math.ceil(fewest), most, CUTS_TRIED)
        cuts = np.unique(self.taken.searchsorted(sizes.astype(int)))
        trials = np.array([self._independent_candidates(taken) for taken in self.taken[cuts]])
        is_sure = shows_rate(self.counts.precision()[cuts], trials, target, level)
        if not is_sure.any():
            return None
        # Step back to the last true positive. Going below it only adds false positives.
        last_sure = cuts[is_sure][-1]
        return _first_best(self.counts.tp[: last_sure + 1])

    def _independent_candidates(self, taken: int) -> float:
        """The effective number of the first `taken` candidates."""
        scores = self.ranked_scores
        if scores.samples is None:
            return taken
        of_candidate, _ = scores.samples
        sample = of_candidate[:taken]
        candidates_by_sample = np.bincount(sample)
        hits_by_sample = np.bincount(sample, scores.hit[:taken])
        return taken / design_effect(candidates_by_sample, hits_by_sample, wary=self._is_grouped)

    def threshold(self, cut: int) -> float:
        """The shortest decimal that accepts just the candidates of this cut.

        If no threshold separates them from the next ones, this one accepts a few more.
        """
        scores = self.ranked_scores
        taken = self.taken[cut]
        last_taken = float(scores.key[taken - 1])
        first_left = -math.inf
        if taken < len(scores.key):
            first_left = float(scores.key[taken])
        return shortest_threshold(scores, last_taken, first_left)


def shortest_threshold(
    scores: RankedScores, last_taken: float, first_left: float, least_digits: int = LEAST_DIGITS
) -> float:
    """The shortest decimal that accepts the key `last_taken`, and if possible not `first_left`."""
    exact = scores.threshold(last_taken)
    for digits in range(least_digits, MOST_DIGITS + 1):
        for rounding in (ROUND_HALF_EVEN, ROUND_FLOOR):
            short = float(Context(digits, rounding).create_decimal(exact))
            if first_left < scores.cutoff(short) <= last_taken:
                return short
    # Lower it in growing steps until it accepts the last candidate.
    step = math.ulp(exact)
    while scores.cutoff(exact) > last_taken and exact > 0:
        exact = max(exact - step, 0.0)
        step *= 2
    return exact


def _first_best(merit: np.ndarray) -> int | None:
    """The first cut, and so the highest threshold, with the best merit. None if all have 0."""
    if not merit.any():
        return None
    return int(merit.argmax())
