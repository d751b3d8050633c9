"""95% intervals: exact for a share of independent samples, and by the bootstrap otherwise."""

from collections.abc import Sequence

import numpy as np

from evalkit.analysis.metric_ref import MetricRef
from evalkit.analysis.stats import distributions
from evalkit.analysis.stats.bootstrap import Bootstrap
from evalkit.analysis.stats.distributions import FEW_SAMPLES
from evalkit.report.statistics import Interval


def confidence_intervals(bootstrap: Bootstrap, refs: Sequence[MetricRef]) -> list[Interval]:
    report, samples = bootstrap.report, bootstrap.samples
    found: dict[MetricRef, Interval] = {}
    for ref in refs:
        if ref.value(report) is None:
            found[ref] = Interval(ref.metric, ref.class_id(report), None, None, "exact")
        elif (trials := samples.trials(*ref)) is not None and bootstrap.groups is not None:
            bounds = _over_groups(bootstrap.groups[trials.samples], trials.success)
            found[ref] = Interval(ref.metric, ref.class_id(report), *bounds, "grouped")
        elif trials is not None:
            bounds = distributions.exact_interval(int(trials.success.sum()), len(trials.samples))
            found[ref] = Interval(ref.metric, ref.class_id(report), *bounds, "exact")
    others = [ref for ref in refs if ref not in found]
    for ref, draws in zip(others, bootstrap.draws(others), strict=True):
        lower, upper = _from_draws(bootstrap, ref, draws[~np.isnan(draws)])
        found[ref] = Interval(ref.metric, ref.class_id(report), lower, upper, "bootstrap")
    return [found[ref] for ref in refs]


def _over_groups(group: np.ndarray, success: np.ndarray) -> tuple[float, float]:
    """The Korn-Graubard interval: the exact interval at the effective sample size."""
    if not len(group):
        return 0.0, 1.0
    sizes = np.bincount(group)
    worth = len(group) / distributions.design_effect(sizes, np.bincount(group, success), wary=True)
    if (groups := int(np.count_nonzero(sizes))) >= FEW_SAMPLES:  # then the effect was estimated
        worth /= distributions.small_sample_factor(groups) ** 2
    return distributions.exact_interval(float(success.mean()) * worth, worth)


def _from_draws(
    bootstrap: Bootstrap, ref: MetricRef, draws: np.ndarray
) -> tuple[float | None, float | None]:
    value, samples = ref.value(bootstrap.report), len(bootstrap.involved(ref))
    is_fraction = ref.declared(bootstrap.report).unit == "fraction"
    if value is None or not len(draws) or (samples < 2 and not is_fraction):
        return None, None
    # Interpolated AP and ECE read high on a small sample, and higher again on its resamples. So
    # centre on the value, and reach further by that bias on the side where the truth then lies.
    bias = float(np.mean(draws)) - value
    tails = np.quantile(draws, (distributions.TAIL, 1 - distributions.TAIL))
    reach = tails - np.median(draws)
    if bootstrap.groups is not None:  # they are usually few, and resamples of few vary too little
        reach *= distributions.small_sample_factor(samples) * np.sqrt(samples / max(samples - 1, 1))
    lower, upper = (reach + value).tolist()
    lower, upper = lower - max(bias, 0), upper - min(bias, 0)
    if not is_fraction:
        is_signed = ref.declared(bootstrap.report).unit not in ("measure", "count")
        return lower if is_signed else max(lower, 0.0), upper
    if samples < FEW_SAMPLES or upper - lower < 1e-12:
        # Three hits out of three are three out of three in every resample. So with few samples,
        # widen the interval to the exact one for that many trials.
        least, most = distributions.exact_interval(min(value, 1) * samples, samples)
        lower, upper = min(lower, least), max(upper, most)
    return max(lower, 0.0), min(upper, 1.0)
