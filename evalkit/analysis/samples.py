"""A task's results sample by sample, which is all that intervals, tests and slices need."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from evalkit.analysis.metric import Metric, State, Trials

Key = TypeVar("Key")


class SampleKeys(NamedTuple):
    """The ids and names by which other files can refer to the samples."""

    rows: np.ndarray  # each one's position in the input, which may hold more
    total: int  # the length of the input
    ids: Sequence[int | str] | None = None
    files: Sequence[str | None] | None = None
    identity: Sequence[str] | None = None  # finds each one in another run, in any order

    def name(self, sample: int) -> str:
        """What to call a sample: its file, or else its id, or else its row in the input."""
        if self.files and (file := self.files[sample]):
            return file
        if self.ids is not None:
            return str(self.ids[sample])
        return str(self.rows[sample])

    def samples_of_rows(self) -> np.ndarray:
        """The sample of each row of the input. It is -1 for a row that was left out."""
        sample = np.full(self.total, -1)
        sample[self.rows] = np.arange(len(self.rows))
        return sample

    def select(self, samples: np.ndarray) -> "SampleKeys":
        """The keys of the given samples, in that order."""
        return SampleKeys(
            rows=self.rows[samples],
            total=self.total,
            ids=_selected(self.ids, samples),
            files=_selected(self.files, samples),
            identity=_selected(self.identity, samples),
        )


def _selected(keys: Sequence[Key] | None, samples: np.ndarray) -> Sequence[Key] | None:
    if not keys:
        return keys
    return [keys[sample] for sample in samples]


class SliceGroup(NamedTuple):
    """The samples that have one value in one column of a table."""

    column: str
    value: str
    members: np.ndarray  # samples, ascending


class SampleResults(ABC, Generic[State]):
    """The outcome of each sample, from which a task's metrics can be computed again.

    A sample is an example or an image. It is never a box or a pixel, since those are not
    independent. In the methods, `row` is a position in the report's classes, or None for an
    overall metric.
    """

    noun = "image"
    count: int
    overall: Sequence[Metric[State]]
    per_class: Sequence[Metric[State]]
    # Where each row's class lies in a per-class metric's array, if the report leaves some out.
    positions: list[int] | None = None

    @abstractmethod
    def state(self, weights: np.ndarray | None) -> State:
        """What the metrics are computed from. A weight of n counts a sample n times."""

    @abstractmethod
    def keys(self) -> SampleKeys:
        """The ids and names of the samples."""

    @abstractmethod
    def mistakes(self) -> np.ndarray:
        """The number of mistakes in each sample."""

    @abstractmethod
    def describe(self, sample: int) -> tuple[str, str]:
        """What the sample is called, and what the model made of it."""

    def subset(self, members: np.ndarray) -> "SampleResults[State] | None":
        """The results of only these samples, or None if weights of 0 for the others are as fast."""
        return None

    def needs_every_rank(self, names: Sequence[str]) -> bool:
        """Whether the ranks must measure these metrics in step, since each holds a part."""
        return False

    def metric(self, name: str, row: int | None) -> Metric[State]:
        """The overall metric with this name if `row` is None, and else the per-class one."""
        metrics = self.overall if row is None else self.per_class
        return next(metric for metric in metrics if metric.name == name)

    def measure(
        self, weights: np.ndarray, overall: Sequence[str], per_class: Sequence[str]
    ) -> np.ndarray:
        """The named metrics under these weights, as one flat array with NaN where undefined.

        The overall metrics come first. Then each per-class metric has a value for every class.
        """
        state = self.state(weights)
        values = [[self.metric(name, row=None).compute(state) for name in overall]]
        for name in per_class:
            by_class = self.metric(name, row=0).compute(state)
            if self.positions:
                by_class = by_class[self.positions]
            values.append(by_class)
        return np.concatenate(values, dtype=float)

    def trials(self, name: str, row: int | None) -> Trials | None:
        """The trials of a metric that is a share of samples, or None for any other metric."""
        find_trials = self.metric(name, row).trials
        if find_trials is None:
            return None
        return find_trials(self._unweighted, self._position(row))

    def involved(self, name: str, row: int | None) -> np.ndarray:
        """The samples that the metric depends on."""
        find_involved = self.metric(name, row).involved
        if find_involved is None:
            return np.arange(self.count)
        return find_involved(self._unweighted, self._position(row))

    @cached_property
    def _unweighted(self) -> State:
        return self.state(None)

    def _position(self, row: int | None) -> int | None:
        if row is None or self.positions is None:
            return row
        return self.positions[row]
