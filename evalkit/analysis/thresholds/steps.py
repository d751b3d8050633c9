"""Where the slider's steps lie: at the scores, so that each one changes recall by a little."""

import math
from collections.abc import Iterator
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import NamedTuple

import numpy as np

from evalkit.analysis.explainer import Candidates, RankedScores
from evalkit.analysis.thresholds.sweep import LEAST_DIGITS, shortest_threshold

ROUND_PROBABILITIES = [0.001, 0.01, 0.02, *(n / 20 for n in range(1, 20)), 0.98, 0.99, 0.999]
RECALL_STEPS = 200  # of one class, unless there are many
WRONG_STEPS = 50  # among a class's highest wrong scores
LEAST_WRONG_SCORES = 100  # that are looked at; as many as the class has positives, if that is more

# Every class is counted at every step, so many classes get fewer steps.
COUNTS_FOR_ALL_CLASSES = 60_000
LEAST_STEPS = 80
MOST_STEPS = 600
CUTS_FOR_ALL_CLASSES = 8000  # from which the steps are chosen
LEAST_CUTS = 5  # of one class


class _Cut(NamedTuple):
    """A place in a class's ranking at which a step is wanted."""

    exact: float  # the threshold that just accepts `last_taken`
    scores: RankedScores  # for its conversions between keys and thresholds
    last_taken: float
    first_left: float  # a key that the step must not accept


class _Leading(NamedTuple):
    """The keys of a class that place its steps, from all ranks, in no order."""

    scores: RankedScores  # without its arrays
    right: np.ndarray
    wrong: np.ndarray  # only the highest


def slider_steps(candidates: Candidates) -> list[float]:
    """Short thresholds in ascending order. The report's threshold is one of them."""
    classes = _leading_keys(candidates)
    count = max(len(classes), 1)
    per_class = min(max(CUTS_FOR_ALL_CLASSES // count, LEAST_CUTS), RECALL_STEPS)
    cuts: list[_Cut] = []
    for scores, right, wrong in classes:
        cuts += _cuts(scores, right, scores.support, per_class)
        cuts += _cuts(scores, wrong, len(wrong), min(per_class, WRONG_STEPS))
    most = min(max(COUNTS_FOR_ALL_CLASSES // count, LEAST_STEPS), MOST_STEPS)
    cuts = _thinned(cuts, most)
    if candidates.pooled and classes:
        right = np.concatenate([entry.right for entry in classes])
        support = sum(entry.scores.support for entry in classes)
        cuts += _cuts(classes[0].scores, right, support, min(most, RECALL_STEPS))

    steps = set(map(_short_threshold, cuts))
    steps.update(ROUND_PROBABILITIES if candidates.extent is None else _ends(*candidates.extent))
    if candidates.applied is not None:
        steps.add(candidates.applied)
    return sorted(step for step in steps if math.isfinite(step))


def _leading_keys(candidates: Candidates) -> list[_Leading]:
    classes = []
    keys_of_rank = []
    for scores in candidates.leading:
        is_known = np.isfinite(scores.key)
        right = scores.key[scores.hit & is_known]
        wrong = _highest(scores.key[~scores.hit & is_known], scores)
        keys_of_rank.append((right, wrong))
        classes.append(scores._replace(key=np.empty(0), hit=np.empty(0, bool), samples=None))
    keys_by_rank = candidates.ranks.gather("slider steps", keys_of_rank)

    leading = []
    for scores, *keys in zip(classes, *keys_by_rank, strict=True):
        right = np.concatenate([right for right, _ in keys])
        wrong = np.concatenate([wrong for _, wrong in keys])
        leading.append(_Leading(scores, right, _highest(wrong, scores)))
    return leading


def _highest(wrong: np.ndarray, scores: RankedScores) -> np.ndarray:
    count = max(scores.support, LEAST_WRONG_SCORES)
    if len(wrong) <= count:
        return wrong
    return np.partition(wrong, -count)[-count:].copy()


def _cuts(scores: RankedScores, keys: np.ndarray, whole: int, count: int) -> Iterator[_Cut]:
    """The cuts that accept even shares of `whole`, as far as there are keys, and one for all."""
    if not len(keys):
        return
    ascending = np.sort(keys).astype(float)
    shares = np.arange(1, count + 1)
    taken = np.minimum(-(-shares * whole // count), len(keys))  # the division rounds up
    # To be short, a threshold may accept a few more keys, up to halfway to the next cut.
    slack = whole // (2 * count)
    for last_taken in np.unique(ascending[len(keys) - taken]).tolist():
        position = ascending.searchsorted(last_taken) - 1 - slack
        first_left = float(ascending[position]) if position >= 0 else -math.inf
        yield _Cut(scores.threshold(last_taken), scores, last_taken, first_left)


def _thinned(cuts: list[_Cut], most: int) -> list[_Cut]:
    """At most so many of the cuts, at even places in their order."""
    if len(cuts) <= most:
        return cuts
    ordered = sorted(cuts, key=lambda cut: cut.exact)
    return [ordered[place] for place in np.linspace(0, len(cuts) - 1, most).round().astype(int)]


def _short_threshold(cut: _Cut) -> float:
    """Near 1, the nines do not count as digits: 0.999 accepts far more than 0.99998."""
    digits = LEAST_DIGITS
    if 0 < cut.exact < 1:
        nines = math.floor(-math.log10(1 - cut.exact))
        digits = max(digits, nines + 2)
    return shortest_threshold(cut.scores, cut.last_taken, cut.first_left, digits)


def _ends(low: float, high: float) -> list[float]:
    """A short threshold that accepts every score, and one that accepts none."""
    below = Context(LEAST_DIGITS, ROUND_FLOOR).create_decimal(low)
    above = Context(LEAST_DIGITS, ROUND_CEILING).create_decimal(high)
    if float(above) == high:
        above = Context(LEAST_DIGITS).next_plus(above) if high else above + 1
    return [float(below), float(above)]
