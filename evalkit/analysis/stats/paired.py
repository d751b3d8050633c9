"""Paired tests of two models on the same truth."""

import math
from collections.abc import Sequence
from statistics import fmean

import numpy as np
from msgspec.structs import replace

from evalkit.analysis.metric import Trials
from evalkit.analysis.samples import SampleResults
from evalkit.analysis.stats import distributions
from evalkit.analysis.stats.bootstrap import Estimate
from evalkit.analysis.stats.distributions import FEW_SAMPLES
from evalkit.compute.rates import mean_defined
from evalkit.report.statistics import Flip, Flips, PairedTest

LEAST_HITS = 5  # for `lost_all`
COLLAPSE_HITS = 4  # a value has collapsed if it loses this many hits, and over half of itself
MOST_FLIPS = 1000
SAME = 1e-12


def paired_test(after: Estimate, before: Estimate) -> PairedTest:
    """The test of a change in a metric that has a better direction."""
    if after.draws is not None and before.draws is not None:
        differences = after.draws - before.draws
        test = _by_bootstrap(after, before, differences[~np.isnan(differences)])
    else:
        assert after.trials is not None
        assert before.trials is not None
        test = _mcnemar(after.trials, before.trials)
    if after.hits is None or before.hits is None:
        return test
    if after.column.better == "higher":
        # AP can survive the loss of every hit at --conf, if the scores were merely rescaled.
        lost_half = before.value - after.value > abs(before.value) / 2 + SAME
    else:  # a count of misses has no value to halve, so its hits stand in
        lost_half = after.value > before.value and after.hits < before.hits / 2
    hits_lost = round(before.hits - after.hits)
    return replace(
        test,
        lost_all=lost_half and after.hits == 0 and before.hits >= LEAST_HITS,
        hits_lost=hits_lost,
        collapsed=lost_half and hits_lost >= COLLAPSE_HITS,
    )


def mean_test(after: Sequence[Estimate], before: Sequence[Estimate]) -> PairedTest:
    """The test of a change in the mean of one metric over several classes."""
    pairs = list(zip(after, before, strict=True))
    if after[0].draws is None:
        return _weighted_mcnemar([(new.trials, old.trials) for new, old in pairs])
    differences = np.array([np.subtract(new.draws, old.draws) for new, old in pairs])  # type: ignore[arg-type]
    # Resampling a class of n samples shows only (n - 1) / n of its variance, and none for one.
    unseen = sum((new.value - old.value) ** 2 / max(len(new.involved), 1) for new, old in pairs)
    means = mean_defined(differences, axis=0)
    return _by_bootstrap(
        _mean_of(after), _mean_of(before), means[~np.isnan(means)], unseen / len(pairs) ** 2
    )


def _mean_of(estimates: Sequence[Estimate]) -> Estimate:
    value = fmean(estimate.value for estimate in estimates)
    involved = np.unique(np.concatenate([estimate.involved for estimate in estimates]))
    return Estimate(value, estimates[0].column, None, None, involved, None)


def _mcnemar(after: Trials, before: Trials) -> PairedTest:
    lost = int((before.success & ~after.success).sum())
    gained = int((after.success & ~before.success).sum())
    return PairedTest(
        "mcnemar",
        *distributions.paired_interval(lost, gained, len(after.samples)),
        p_worse=distributions.sign_test(lost, gained),
        p_better=distributions.sign_test(gained, lost),
        least_p=0.5 ** int(before.success.sum()),
        lost_all=False,
    )


def _weighted_mcnemar(classes: list[tuple[Trials | None, Trials | None]]) -> PairedTest:
    """McNemar's test at Kish's effective sample size. It is exact for classes of one size."""
    pairs = [(after, before) for after, before in classes if after and before]
    size = 1 + max(int(after.samples.max(initial=0)) for after, _ in pairs)
    change = np.zeros(size)  # what each sample adds to the change of the mean
    was_hit = np.zeros(size, bool)
    for after, before in pairs:
        weight = 1 / (len(pairs) * max(len(after.samples), 1))
        change[after.samples] += weight * (after.success.astype(int) - before.success)
        was_hit[before.samples] |= before.success
    moved = float(np.abs(change).sum())
    # So many samples of equal weight would change the mean as much, and vary as much.
    effective_size = moved / float(change @ change) if moved > SAME else size
    lost = -float(change[change < -SAME].sum()) * effective_size
    gained = float(change[change > SAME].sum()) * effective_size
    return PairedTest(
        "mcnemar",
        *distributions.paired_interval(lost, gained, effective_size),
        p_worse=distributions.sign_test(lost, gained),
        p_better=distributions.sign_test(gained, lost),
        least_p=0.5 ** int(was_hit.sum()),
        lost_all=False,
    )


def _by_bootstrap(
    new: Estimate, old: Estimate, differences: np.ndarray, added_variance: float = 0.0
) -> PairedTest:
    """Student's t on the bootstrap's standard error.

    Counting resamples could not resolve 0.05 / 80. The p-value is at least 2^-n for n samples,
    which is the chance that all of them favour one model. That guards small classes, and models
    that differ on few samples.
    """
    change = new.value - old.value
    samples = len(np.union1d(new.involved, old.involved))
    freedom = max(samples - 1, 1)
    variance = float(differences.var()) * samples / freedom if len(differences) else 0.0
    error = math.sqrt(variance + added_variance)
    # The error is itself estimated from the resamples, which costs degrees of freedom.
    freedom = max(round(1 / (1 / freedom + 1 / max(len(differences) - 1, 1))), 1)
    gain = change if new.column.better == "higher" else -change
    floor = 0.5**samples
    p_worse = p_better = 1.0
    if abs(gain) > SAME:
        # If the models differ on only k samples, a share e^-k of the resamples has none of them.
        unchanged = float((np.abs(differences) <= SAME).mean()) if len(differences) else 1.0
        least_p = max(floor, unchanged ** math.log(2))
        statistic = gain / max(error, SAME / 1000)
        p_worse = max(distributions.t_below(statistic, freedom), least_p)
        p_better = max(distributions.t_below(-statistic, freedom), least_p)
    margin = distributions.critical_t(freedom) * error
    lower = change - margin
    upper = change + margin
    has_no_spread = error <= SAME and (samples < FEW_SAMPLES or abs(gain) > SAME)
    if new.column.unit == "fraction" and samples and (has_no_spread or floor > distributions.TAIL):
        # With so few samples the resamples vary too little, so widen the interval.
        least, most = distributions.unpaired_interval(new.value, old.value, samples)
        lower = min(lower, least)
        upper = max(upper, most)
    lowest, highest = new.column.possible_values
    widest = float(highest - lowest)
    return PairedTest(
        "bootstrap", max(lower, -widest), min(upper, widest), p_worse, p_better, floor, False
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
