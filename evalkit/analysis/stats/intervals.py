"""95% intervals: exact for a share of independent samples, and by the bootstrap otherwise."""

import math
from collections.abc import Sequence

import numpy as np

from evalkit.analysis.metric_ref import MetricRef
from evalkit.analysis.stats import distributions
from evalkit.analysis.stats.bootstrap import Bootstrap
from evalkit.analysis.stats.distributions import FEW_SAMPLES, TAIL
from evalkit.report.statistics import Interval

NO_WIDTH = 1e-12  # an interval this narrow means that every resample gave the same value


def confidence_intervals(bootstrap: Bootstrap, refs: Sequence[MetricRef]) -> list[Interval]:
    """An interval for each number. Resamples are drawn only for those that have no formula."""
    intervals = {}
    for ref in refs:
        interval = _by_formula(bootstrap, ref)
        if interval is not None:
            intervals[ref] = interval
    resampled = [ref for ref in refs if ref not in intervals]
    for ref, draws in zip(resampled, bootstrap.draws(resampled), strict=True):
        lower, upper = _from_draws(bootstrap, ref, draws[~np.isnan(draws)])
        class_id = ref.class_id(bootstrap.report)
        intervals[ref] = Interval(ref.metric, class_id, lower, upper, "bootstrap")
    return [intervals[ref] for ref in refs]


def _by_formula(bootstrap: Bootstrap, ref: MetricRef) -> Interval | None:
    """The interval of a share of samples, or of an undefined number. None for any other."""
    class_id = ref.class_id(bootstrap.report)
    if ref.value(bootstrap.report) is None:
        return Interval(ref.metric, class_id, None, None, "exact")
    trials = bootstrap.samples.trials(ref.metric, ref.row)
    if trials is None:
        return None
    if bootstrap.groups is not None:
        lower, upper = _korn_graubard(bootstrap.groups[trials.samples], trials.success)
        return Interval(ref.metric, class_id, lower, upper, "grouped")
    lower, upper = distributions.exact_interval(int(trials.success.sum()), len(trials.samples))
    return Interval(ref.metric, class_id, lower, upper, "exact")


def _korn_graubard(group: np.ndarray, success: np.ndarray) -> tuple[float, float]:
    """The interval of a share whose trials come in groups (Korn and Graubard, 1998).

    It is the exact interval at the effective sample size. `group` has the group of each trial.
    """
    if not len(group):
        return 0.0, 1.0
    sizes = np.bincount(group)
    successes = np.bincount(group, success)
    effective_size = len(group) / distributions.design_effect(sizes, successes, wary=True)
    group_count = int(np.count_nonzero(sizes))
    if group_count >= FEW_SAMPLES:  # the design effect was estimated, so allow for its error
        effective_size /= distributions.small_sample_factor(group_count) ** 2
    return distributions.exact_interval(float(success.mean()) * effective_size, effective_size)


def _from_draws(
    bootstrap: Bootstrap, ref: MetricRef, draws: np.ndarray
) -> tuple[float | None, float | None]:
    """The bootstrap's interval of one number, from the resamples in which it is defined."""
    value = ref.value(bootstrap.report)
    samples = len(bootstrap.involved(ref))
    column = ref.declared(bootstrap.report)
    lowest, highest = column.possible_values
    is_bounded = math.isfinite(highest - lowest)
    if value is None or not len(draws) or (samples < 2 and not is_bounded):
        return None, None

    stretch = 1.0
    if bootstrap.groups is not None:
        # Groups are usually few, and resamples of few vary too little. Student's t and Bessel's
        # correction make up for that.
        bessel = np.sqrt(samples / max(samples - 1, 1))
        stretch = distributions.small_sample_factor(samples) * bessel
    lower, upper = _centred_percentiles(value, draws, stretch)

    if not is_bounded:
        if column.unit in ("measure", "count"):
            lower = max(lower, 0.0)
        return lower, upper
    if samples < FEW_SAMPLES or upper - lower < NO_WIDTH:
        # Three hits out of three are three out of three in every resample. So with few samples,
        # widen the interval to the exact one for that many trials.
        exact_lower, exact_upper = distributions.exact_interval_of_score(
            value, samples, column.possible_values
        )
        lower = min(lower, exact_lower)
        upper = max(upper, exact_upper)
    return max(lower, float(lowest)), min(upper, float(highest))


def _centred_percentiles(value: float, draws: np.ndarray, stretch: float) -> tuple[float, float]:
    """Efron's percentile interval, moved so that the median of the draws lies at the value.

    Interpolated AP and ECE read high on a small sample, and higher again on its resamples. So the
    interval also reaches further by the bootstrap's estimate of that bias, on the side where the
    true value then lies. `stretch` multiplies its width before that.
    """
    percentiles = np.quantile(draws, (TAIL, 1 - TAIL))
    reach = (percentiles - np.median(draws)) * stretch
    lower, upper = (reach + value).tolist()
    bias = float(np.mean(draws)) - value
    return lower - max(bias, 0), upper - min(bias, 0)
