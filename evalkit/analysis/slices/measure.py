"""Metrics by group, from the stored outcomes."""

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
        self.whole, self.members = whole, members
        self.count, self.noun, self.positions = len(members), whole.noun, whole.positions
        self.overall, self.per_class = whole.overall, whole.per_class

    @cached_property
    def _subset(self) -> SampleResults | None:
        return self.subset(np.arange(self.count))

    def subset(self, members: np.ndarray) -> SampleResults | None:
        chosen = self.members[members]
        return self.whole.subset(chosen) if (np.diff(chosen) > 0).all() else None

    def state(self, weights: np.ndarray | None) -> State:
        if self._subset is not None:
            return self._subset.state(weights)
        spread = np.zeros(self.whole.count, np.int64)
        spread[self.members] = 1 if weights is None else weights
        return self.whole.state(spread)

    def needs_every_rank(self, names: Sequence[str]) -> bool:
        return self.whole.needs_every_rank(names)

    def trials(self, name: str, row: int | None) -> Trials | None:
        if (trials := self.whole.trials(name, row)) is None:
            return None
        place = np.full(self.whole.count, -1)
        place[trials.samples] = np.arange(len(trials.samples))
        own = place[self.members]
        return Trials(np.flatnonzero(own >= 0), trials.success[own[own >= 0]], trials.paired)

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
    assert whole.samples is not None
    report, samples = whole.report, SliceSamples(whole.samples, group.members)
    overall, per_class = list(report.metrics), class_metric_names(report)
    counted = {metric.name for metric in report.definitions if metric.unit == "count"}
    values = samples.measure(np.ones(samples.count, np.int64), overall, per_class)

    def named(names: list[str], numbers: np.ndarray) -> dict[str, float | None]:
        return {
            name: int(number) if name in counted and not math.isnan(number) else defined(number)
            for name, number in zip(names, numbers.tolist(), strict=True)
        }

    by_class = values[len(overall) :].reshape(len(per_class), len(report.classes)).T
    identity = whole.samples.keys().identity
    return Slice(
        column=group.column,
        value=group.value,
        support=samples.count,
        members=digest([group.members]),
        members_by_id=digest([sorted(identity[n] for n in group.members)]) if identity else None,
        metrics=named(overall, values[: len(overall)]),
        classes=[
            {"id": row["id"], "name": row["name"], **named(per_class, numbers)}
            for row, numbers in zip(report.classes, by_class, strict=True)
        ],
    )


def within(whole: TaskResult, group: SliceGroup | None, part: Slice) -> TaskResult:
    """A slice as an evaluation of its own; of a saved report, without samples."""
    samples = SliceSamples(whole.samples, group.members) if whole.samples and group else None
    stored = Statistics(part.intervals, part.comparison)
    groups = whole.groups[group.members] if whole.groups is not None and group else None
    return TaskResult(whole.report.within(part), samples, statistics=stored, groups=groups)
