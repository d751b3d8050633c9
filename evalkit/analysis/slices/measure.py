"""Metrics by group, from the stored outcomes."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from evalkit.analysis.gates.selection import class_metrics
from evalkit.analysis.samples import (
    SampleKeys,
    SampleResults,
    SliceGroup,
    TaskResult,
    Trials,
    digest,
)
from evalkit.report.data import Slice, defined


class SliceSamples:
    """The evidence of a run on some of the samples, or on all of them in another order."""

    def __init__(self, whole: SampleResults, members: np.ndarray) -> None:
        self.whole, self.members = whole, members
        self.samples, self.noun = len(members), whole.noun

    @cached_property
    def _subset(self) -> SampleResults | None:
        return self.subset(np.arange(self.samples))

    def subset(self, members: np.ndarray) -> SampleResults | None:
        chosen = self.members[members]
        return self.whole.subset(chosen) if (np.diff(chosen) > 0).all() else None

    def measure(
        self, weights: np.ndarray, overall: Sequence[str], per_class: Sequence[str]
    ) -> np.ndarray:
        if self._subset is not None:
            return self._subset.measure(weights, overall, per_class)
        spread = np.zeros(self.whole.samples, np.int64)
        spread[self.members] = weights
        return self.whole.measure(spread, overall, per_class)

    def trials(self, metric: str, row: int | None) -> Trials | None:
        if (trials := self.whole.trials(metric, row)) is None:
            return None
        place = np.full(self.whole.samples, -1)
        place[trials.samples] = np.arange(len(trials.samples))
        own = place[self.members]
        return Trials(np.flatnonzero(own >= 0), trials.success[own[own >= 0]])

    def involved(self, metric: str, row: int | None) -> np.ndarray:
        return np.flatnonzero(np.isin(self.members, self.whole.involved(metric, row)))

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
    assert whole.sample_results is not None
    report, sample_results = whole.report, SliceSamples(whole.sample_results, group.members)
    overall, per_class = list(report.metrics), class_metrics(report)
    counted = {metric.name for metric in report.definitions if metric.unit == "count"}
    values = sample_results.measure(np.ones(sample_results.samples, np.int64), overall, per_class)

    def named(names: list[str], numbers: np.ndarray) -> dict[str, float | None]:
        return {
            name: int(number) if name in counted else defined(number)
            for name, number in zip(names, numbers.tolist(), strict=True)
        }

    by_class = values[len(overall) :].reshape(len(per_class), len(report.classes)).T
    identity = whole.sample_results.keys().identity
    return Slice(
        column=group.column,
        value=group.value,
        support=sample_results.samples,
        members=digest([group.members]),
        members_by_id=digest([sorted(identity[n] for n in group.members)]) if identity else None,
        metrics=named(overall, values[: len(overall)]),
        classes=[
            {"id": row["id"], "name": row["name"], **named(per_class, numbers)}
            for row, numbers in zip(report.classes, by_class, strict=True)
        ],
    )


def within(whole: TaskResult, group: SliceGroup | None, part: Slice) -> TaskResult:
    """A slice as an evaluation of its own; of a saved report, without evidence."""
    sample_results = (
        SliceSamples(whole.sample_results, group.members)
        if whole.sample_results and group
        else None
    )
    return TaskResult(whole.report.within(part), sample_results)
