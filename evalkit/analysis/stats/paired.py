"""Paired tests of two models on the same ground truth.

A share of independent samples gets McNemar's exact test. Any other metric gets Student's t, with
a standard error from the paired bootstrap.
"""

import math
from collections.abc import Sequence
from statistics import fmean

import numpy as np
from msgspec.structs import replace

from evalkit.analysis.metric import Trials
from evalkit.analysis.stats import distributions
from evalkit.analysis.stats.bootstrap import Estimate
from evalkit.analysis.stats.distributions import FEW_SAMPLES, TAIL
from evalkit.compute.rates import mean_defined
from evalkit.report.statistics import PairedTest

LEAST_HITS = 5  # that the baseline must have for `lost_all`
COLLAPSE_HITS = 4  # a value has collapsed if it loses this many hits, and over half of itself
SAME = 1e-12  # a smaller difference is only rounding
LEAST_ERROR = SAME / 1000  # keeps the t statistic finite


def paired_test(after: Estimate, before: Estimate) -> PairedTest:
    """Test the change of one metric, which must have a better direction."""
    if after.draws is not None and before.draws is not None:
        test = _bootstrap_test(after, before, after.draws - before.draws)
    else:
        assert after.trials is not None
        assert before.trials is not None
        test = _mcnemar(after.trials, before.trials)
    return _with_collapse(test, after, before)


def mean_test(after: Sequence[Estimate], before: Sequence[Estimate]) -> PairedTest:
    """Test the change of one metric's mean over several classes, from an estimate for each."""
    pairs = list(zip(after, before, strict=True))
    if after[0].draws is None:
        trials = [(new.trials, old.trials) for new, old in pairs if new.trials and old.trials]
        return _weighted_mcnemar(trials)

    differences = []
    for new, old in pairs:
        assert new.draws is not None
        assert old.draws is not None
        differences.append(new.draws - old.draws)
    mean_differences = mean_defined(np.array(differences), axis=0)
    # The resamples of a class with n samples show only (n - 1) / n of its variance, and none if
    # n is 1. Its squared change divided by n stands in for the rest.
    unseen = sum((new.value - old.value) ** 2 / max(len(new.involved), 1) for new, old in pairs)
    added_variance = unseen / len(pairs) ** 2
    return _bootstrap_test(_mean_of(after), _mean_of(before), mean_differences, added_variance)


def _mean_of(estimates: Sequence[Estimate]) -> Estimate:
    return Estimate(
        value=fmean(estimate.value for estimate in estimates),
        column=estimates[0].column,
        hits=None,
        trials=None,
        involved=np.unique(np.concatenate([estimate.involved for estimate in estimates])),
        draws=None,
    )


def _with_collapse(test: PairedTest, after: Estimate, before: Estimate) -> PairedTest:
    """Add whether the metric collapsed, which counts as worse whatever the p-value."""
    if after.hits is None or before.hits is None:
        return test
    if after.column.better == "higher":
        # Lost hits are not enough: AP keeps its value if the scores were merely rescaled.
        lost_half = before.value - after.value > abs(before.value) / 2 + SAME
    else:
        # A count of mistakes rises as it gets worse, so ask whether the hits were halved.
        lost_half = after.value > before.value and after.hits < before.hits / 2
    hits_lost = round(before.hits - after.hits)
    return replace(
        test,
        lost_all=lost_half and after.hits == 0 and before.hits >= LEAST_HITS,
        hits_lost=hits_lost,
        collapsed=lost_half and hits_lost >= COLLAPSE_HITS,
    )


def _mcnemar(after: Trials, before: Trials) -> PairedTest:
    """McNemar's exact test of two shares of the same samples."""
    lost = int((before.success & ~after.success).sum())
    gained = int((after.success & ~before.success).sum())
    earlier_hits = int(before.success.sum())
    return _mcnemar_of_counts(lost, gained, len(after.samples), earlier_hits)


def _weighted_mcnemar(classes: list[tuple[Trials, Trials]]) -> PairedTest:
    """McNemar's test of a mean of shares, from each class's trials after and before.

    A sample of a small class moves the mean further than one of a large class. So the counts are
    scaled to Kish's effective sample size. The test is exact for classes of equal size.
    """
    sample_count = 1 + max(int(after.samples.max(initial=0)) for after, _ in classes)
    change = np.zeros(sample_count)  # what each sample adds to the change of the mean
    was_hit = np.zeros(sample_count, bool)
    for after, before in classes:
        weight = 1 / (len(classes) * max(len(after.samples), 1))
        change[after.samples] += weight * (after.success.astype(int) - before.success)
        was_hit[before.samples] |= before.success

    # With this many samples of equal weight, the mean would move as far and vary as much.
    effective_size: float = sample_count
    movement = float(np.abs(change).sum())
    if movement > SAME:
        effective_size = movement / float(change @ change)
    lost = -float(change[change < -SAME].sum()) * effective_size
    gained = float(change[change > SAME].sum()) * effective_size
    return _mcnemar_of_counts(lost, gained, effective_size, int(was_hit.sum()))


def _mcnemar_of_counts(lost: float, gained: float, trials: float, earlier_hits: int) -> PairedTest:
    lower, upper = distributions.paired_interval(lost, gained, trials)
    return PairedTest(
        method="mcnemar",
        lower=lower,
        upper=upper,
        p_worse=distributions.sign_test(lost, gained),
        p_better=distributions.sign_test(gained, lost),
        least_p=0.5**earlier_hits,  # the p-value if every hit were lost
        lost_all=False,
    )


def _bootstrap_test(
    after: Estimate, before: Estimate, differences: np.ndarray, added_variance: float = 0.0
) -> PairedTest:
    """Student's t test of the change, from its value in each resample, which may be NaN.

    A p-value that counts resamples would be too coarse. After the correction for 80 classes, it
    would have to resolve 0.05 / 80.
    """
    differences = differences[~np.isnan(differences)]
    samples = len(np.union1d(after.involved, before.involved))
    error, freedom = _standard_error(differences, samples, added_variance)
    change = after.value - before.value
    has_changed = abs(change) > SAME
    # No sign test gives less than 2^-n, the chance that all n samples favour one model.
    least_p = 0.5**samples

    p_worse = 1.0
    p_better = 1.0
    if has_changed:
        gain = change if after.column.better == "higher" else -change
        statistic = gain / max(error, LEAST_ERROR)
        floor = max(least_p, _least_p_of_changed_samples(differences))
        p_worse = max(distributions.t_below(statistic, freedom), floor)
        p_better = max(distributions.t_below(-statistic, freedom), floor)

    margin = distributions.critical_t(freedom) * error
    lower = change - margin
    upper = change + margin
    lowest, highest = after.column.possible_values
    largest_change = float(highest - lowest)
    lacks_spread = error <= SAME and (samples < FEW_SAMPLES or has_changed)
    if math.isfinite(largest_change) and samples and (lacks_spread or least_p > TAIL):
        # The resamples vary too little, so widen the interval to that of two unpaired scores.
        wide_lower, wide_upper = distributions.unpaired_interval(
            after.value, before.value, samples, after.column.possible_values
        )
        lower = min(lower, wide_lower)
        upper = max(upper, wide_upper)
    return PairedTest(
        method="bootstrap",
        lower=max(lower, -largest_change),
        upper=min(upper, largest_change),
        p_worse=p_worse,
        p_better=p_better,
        least_p=least_p,
        lost_all=False,
    )


def _standard_error(
    differences: np.ndarray, samples: int, added_variance: float
) -> tuple[float, int]:
    """The bootstrap's standard error of the change, and its degrees of freedom."""
    sample_freedom = max(samples - 1, 1)
    variance = 0.0
    if len(differences):
        variance = float(differences.var()) * samples / sample_freedom  # Bessel's correction
    # The variance is uncertain because of the samples and because of the resamples. Each part
    # goes as 1 / its degrees of freedom, and the parts add up.
    resample_freedom = max(len(differences) - 1, 1)
    freedom = max(round(1 / (1 / sample_freedom + 1 / resample_freedom)), 1)
    return math.sqrt(variance + added_variance), freedom


def _least_p_of_changed_samples(differences: np.ndarray) -> float:
    """2^-k, the least p-value of a sign test, for the k samples on which the models differ.

    A share of about e^-k of the resamples has none of those samples, and so shows no change.
    That share to the power of ln 2 is 2^-k.
    """
    if not len(differences):
        return 1.0
    unchanged_share = float((np.abs(differences) <= SAME).mean())
    return unchanged_share ** math.log(2)
