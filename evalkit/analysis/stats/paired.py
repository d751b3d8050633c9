"""Paired tests of two models on the same truth."""

import math

import numpy as np

from evalkit.analysis.metric import Trials
from evalkit.analysis.samples import SampleResults
from evalkit.analysis.stats import distributions
from evalkit.analysis.stats.bootstrap import Estimate
from evalkit.analysis.stats.distributions import FEW_SAMPLES
from evalkit.report.statistics import Flip, Flips, PairedTest

LEAST_HITS = 5  # a class that had this many hits and loses all of them always fails
MOST_FLIPS = 1000
SAME = 1e-12


def paired_test(after: Estimate, before: Estimate) -> PairedTest:
    """For a metric that has a better direction."""
    if after.draws is not None and before.draws is not None:
        return _by_bootstrap(after, before, after.draws - before.draws)
    assert after.trials is not None
    assert before.trials is not None
    return _mcnemar(after.trials, before.trials)


def _mcnemar(after: Trials, before: Trials) -> PairedTest:
    lost = int((before.success & ~after.success).sum())
    gained = int((after.success & ~before.success).sum())
    hits = int(before.success.sum())
    return PairedTest(
        "mcnemar",
        *distributions.paired_interval(lost, gained, len(after.samples)),
        p_worse=distributions.sign_test(lost, gained),
        p_better=distributions.sign_test(gained, lost),
        least_p=0.5**hits,
        lost_all=hits >= LEAST_HITS and not after.success.any(),
    )


def _by_bootstrap(new: Estimate, old: Estimate, differences: np.ndarray) -> PairedTest:
    """Student's t on the bootstrap's standard error.

    Counting resamples could not resolve 0.05 / 80. The p-value is at least 2^-n for n samples,
    which is the chance that all of them favour one model. That guards small classes, and models
    that differ on few samples.
    """
    after, before = new.value, old.value
    samples = len(np.union1d(new.involved, old.involved))
    differences, freedom = differences[~np.isnan(differences)], max(samples - 1, 1)
    error = float(differences.std()) * math.sqrt(samples / freedom) if len(differences) else 0.0
    # The error is itself estimated from the resamples, which costs degrees of freedom.
    freedom = max(round(1 / (1 / freedom + 1 / max(len(differences) - 1, 1))), 1)
    higher = new.column.better == "higher"
    gain, floor = (after - before) * (1 if higher else -1), 0.5**samples
    p_worse = p_better = 1.0
    if abs(gain) > SAME:
        # If the models differ on only k samples, a share e^-k of the resamples has none of them.
        unchanged = float((np.abs(differences) <= SAME).mean()) if len(differences) else 1.0
        least = max(floor, unchanged ** math.log(2))
        statistic = gain / max(error, SAME / 1000)
        p_worse, p_better = (
            max(distributions.t_below(t, freedom), least) for t in (statistic, -statistic)
        )
    # AP can survive the loss of every hit at --conf, if the scores were merely rescaled.
    lost_all = new.hits == 0 and (old.hits or 0) >= LEAST_HITS and gain < -abs(before) / 2
    margin = distributions.critical_t(freedom) * error
    lower, upper = after - before - margin, after - before + margin
    is_fraction = new.column.unit == "fraction"
    has_no_spread = error <= SAME and (samples < FEW_SAMPLES or abs(gain) > SAME)
    if is_fraction and samples and (has_no_spread or floor > distributions.TAIL):
        # With so few samples the resamples vary too little, so widen the interval.
        least, most = distributions.unpaired_interval(after, before, samples)
        lower, upper = min(lower, least), max(upper, most)
    widest = 1.0 if is_fraction else new.largest_change
    return PairedTest(
        "bootstrap", max(lower, -widest), min(upper, widest), p_worse, p_better, floor, lost_all
    )


def flips(new: SampleResults, old: SampleResults) -> Flips:
    change = new.mistakes().astype(np.int64) - old.mistakes()

    def largest(amounts: np.ndarray) -> list[Flip]:
        order = np.argsort(-amounts, kind="stable")[: min(int((amounts > 0).sum()), MOST_FLIPS)]
        return [
            Flip(new.describe(n)[0], old.describe(n)[1], new.describe(n)[1]) for n in order.tolist()
        ]

    return Flips(
        new.noun,
        int((change > 0).sum()),
        int((change < 0).sum()),
        largest(change),
        largest(-change),
    )
