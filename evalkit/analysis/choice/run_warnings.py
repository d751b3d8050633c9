"""What a mean over runs can hide: an outlying run, unstable classes, and undefined metrics."""

import math
from collections.abc import Iterator
from statistics import fmean, median, stdev

from evalkit.analysis.stats.distributions import ALPHA, t_below
from evalkit.errors import counted, short_list
from evalkit.report.data import DEVIATION, Column, Run, TaskReport, extremes
from evalkit.report.statistics import Value
from evalkit.warning_codes import ReportWarning, make_warning

LEAST_RUNS = 4  # to look for an outlier among
LEAST_GAP = 0.01  # between an outlier and the mean of the other runs
LEAST_ERROR = 1e-12  # keeps the t statistic finite if the other runs are all equal

# A class is unstable if its metric has a wide range over the runs. It is also unstable if its
# standard deviation is both large, and so many times that of the median class.
WIDE_RANGE = 0.2
LARGE_DEVIATION = 0.05
TIMES_THE_MEDIAN = 2


def outlying_runs(values: list[Value]) -> list[int]:
    """The positions of the values that lie too far from the others, by Grubbs' test."""
    defined = [value for value in values if value is not None]
    if len(defined) < LEAST_RUNS:
        return []
    outlying = []
    for n, value in enumerate(values):
        if value is not None and _is_outlier(value, defined):
            outlying.append(n)
    return outlying


def _is_outlier(value: float, values: list[float]) -> bool:
    """Grubbs' test, as Student's t of one value against the others, with Bonferroni's rule."""
    others = list(values)
    others.remove(value)
    gap = abs(value - fmean(others))
    error = stdev(others) * math.sqrt(1 + 1 / len(others))  # of one more value like the others
    one_sided_p = t_below(-gap / max(error, LEAST_ERROR), len(others) - 1)
    corrected_p = 2 * len(values) * one_sided_p
    return gap >= LEAST_GAP and corrected_p <= ALPHA


def run_warnings(mean: TaskReport, runs: list[Run], headline: str) -> list[ReportWarning]:
    """The warnings for a report of means. The outliers were found by the metric `headline`."""
    return [
        *_outlier_warnings(runs, mean.declared[headline]),
        *_unstable_class_warnings(mean, runs),
        *_undefined_warnings(mean, runs),
    ]


def _outlier_warnings(runs: list[Run], headline: Column) -> Iterator[ReportWarning]:
    usual_runs = [run for run in runs if not run.outlying]
    low, high = extremes(usual_runs, headline.name)
    for run in runs:
        if run.outlying:
            message = (
                f"{run.name} is unlike the other runs: {headline.label} "
                f"{run.metrics[headline.name]:.3f}, against {low:.3f} to {high:.3f}. "
                "It is in the mean. Check its training and its data."
            )
            yield make_warning("outlying_run", message)


def _unstable_class_warnings(mean: TaskReport, runs: list[Run]) -> Iterator[ReportWarning]:
    assert mean.display.weakest_by
    metric = mean.declared[mean.display.weakest_by]
    deviations = {}
    for n, row in enumerate(mean.classes):
        deviation = row[metric.name + DEVIATION]
        if deviation is not None:
            deviations[n] = deviation
    if not deviations:
        return
    notable = max(TIMES_THE_MEDIAN * median(deviations.values()), LARGE_DEVIATION)
    unstable = []
    for n in sorted(deviations, key=lambda n: -deviations[n]):
        low, high = extremes(runs, metric.name, n)
        if high - low >= WIDE_RANGE or deviations[n] >= notable:
            unstable.append(f"{mean.classes[n]['name']} ({low:.3f} to {high:.3f})")
    if unstable:
        message = (
            f"The {metric.label} of {counted(len(unstable), 'class')} varies widely between runs: "
            f"{short_list(unstable, 3)}. Gate on the worst run, as '{metric.name}[*].min >= 0.8'."
        )
        yield make_warning("unstable_classes", message)


def _undefined_warnings(mean: TaskReport, runs: list[Run]) -> Iterator[ReportWarning]:
    """A warning if metrics are undefined in some runs, though not in all."""
    gaps = []
    for name in mean.display.compared:
        lacking = [run.name for run in runs if run.metrics[name] is None]
        if 0 < len(lacking) < len(runs):
            gaps.append(f"{name} in {short_list(lacking, 2)}")
    if gaps:
        message = f"These are undefined, and left out of their means: {short_list(gaps)}."
        yield make_warning("undefined_in_runs", message)
