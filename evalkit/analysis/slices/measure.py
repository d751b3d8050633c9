"""The metrics of a slice, computed from the stored results of its samples."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from evalkit.analysis.metric import State, Trials
from evalkit.analysis.metric_ref import class_metric_names
from evalkit.analysis.result import TaskResult
from evalkit.analysis.samples import SampleKeys, SampleResults, SliceGroup
from evalkit.report.data import Slice, Statistics, defined
from evalkit.report.hashing import digest


class SliceSamples(SampleResults[State]):
    """The results of some of the samples, or of all of them in another order."""

    def __init__(self, whole: SampleResults[State], members: np.ndarray) -> None:
        self.whole = whole
        self.members = members
        self.count = len(members)
        self.noun = whole.noun
        self.positions = whole.positions
        self.overall = whole.overall
        self.per_class = whole.per_class

    @cached_property
    def _subset(self) -> SampleResults | None:
        return self.subset(np.arange(self.count))

    def subset(self, members: np.ndarray) -> SampleResults | None:
        members_in_whole = self.members[members]
        is_ascending = (np.diff(members_in_whole) > 0).all()
        return self.whole.subset(members_in_whole) if is_ascending else None

    def state(self, weights: np.ndarray | None) -> State:
        if self._subset is not None:
            return self._subset.state(weights)
        whole_weights = np.zeros(self.whole.count, np.int64)
        whole_weights[self.members] = 1 if weights is None else weights
        return self.whole.state(whole_weights)

    def needs_every_rank(self, names: Sequence[str]) -> bool:
        return self.whole.needs_every_rank(names)

    def trials(self, name: str, row: int | None) -> Trials | None:
        trials = self.whole.trials(name, row)
        if trials is None:
            return None
        trial_of_sample = np.full(self.whole.count, -1)  # -1 if the sample is not a trial
        trial_of_sample[trials.samples] = np.arange(len(trials.samples))
        trial_of_member = trial_of_sample[self.members]
        is_trial = trial_of_member >= 0
        success = trials.success[trial_of_member[is_trial]]
        return Trials(np.flatnonzero(is_trial), success, trials.paired)

    def involved(self, name: str, row: int | None) -> np.ndarray:
        return np.flatnonzero(np.isin(self.members, self.whole.involved(name, row)))

    def mistakes(self) -> np.ndarray:
        return self.whole.mistakes()[self.members]

    def describe(self, sample: int) -> tuple[str, str]:
        return self.whole.describe(int(self.members[sample]))

    def keys(self) -> SampleKeys:
        return self._keys

    @cached_property
    def _keys(self) -> SampleKeys:
        return self.whole.keys().select(self.members)


def measure_slice(whole: TaskResult, group: SliceGroup) -> Slice:
    """The report's metrics, overall and for each class, on the samples of one group."""
    assert whole.samples is not None
    report = whole.report
    samples = SliceSamples(whole.samples, group.members)
    overall_names = list(report.metrics)
    per_class_names = class_metric_names(report)
    count_names = {metric.name for metric in report.definitions if metric.unit == "count"}

    values = samples.measure(np.ones(samples.count, np.int64), overall_names, per_class_names)
    overall_values = values[: len(overall_names)]
    class_values = values[len(overall_names) :].reshape(len(per_class_names), len(report.classes))
    classes = [
        {"id": row["id"], "name": row["name"], **_by_name(per_class_names, row_values, count_names)}
        for row, row_values in zip(report.classes, class_values.T, strict=True)
    ]

    members_by_id = None
    if identity := whole.samples.keys().identity:
        members_by_id = digest([sorted(identity[sample] for sample in group.members)])
    return Slice(
        column=group.column,
        value=group.value,
        support=samples.count,
        members=digest([group.members]),
        members_by_id=members_by_id,
        metrics=_by_name(overall_names, overall_values, count_names),
        classes=classes,
    )


def within(whole: TaskResult, group: SliceGroup | None, part: Slice) -> TaskResult:
    """A measured slice as a result in its own right, which gates and intervals can work on.

    `group` is None for a slice of a saved report. The result then has no samples.
    """
    samples = None
    if group and whole.samples:
        samples = SliceSamples(whole.samples, group.members)
    groups = None
    if group and whole.groups is not None:
        groups = whole.groups[group.members]
    stored = Statistics(part.intervals, part.comparison)
    return TaskResult(whole.report.within(part), samples, statistics=stored, groups=groups)


def _by_name(
    names: list[str], values: np.ndarray, count_names: set[str]
) -> dict[str, float | None]:
    """The values as a report holds them: a count is an int, and NaN is None."""
    metrics: dict[str, float | None] = {}
    for name, value in zip(names, values.tolist(), strict=True):
        if name in count_names and not math.isnan(value):
            metrics[name] = int(value)
        else:
            metrics[name] = defined(value)
    return metrics
