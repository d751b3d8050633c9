"""A task's results sample by sample, which is all that intervals, tests and slices need."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Generic, NamedTuple

import numpy as np

from evalkit.analysis.metric import Metric, State, Trials


class SampleKeys(NamedTuple):
    """The ids and names by which other files can refer to the samples."""

    rows: np.ndarray  # each one's position in the input, which may hold more
    total: int  # the length of the input
    ids: Sequence[int | str] | None = None
    files: Sequence[str | None] | None = None
    identity: Sequence[str] | None = None  # tells each apart in another run, where order may differ

    def name(self, sample: int) -> str:
        file = self.files[sample] if self.files else None
        return file or str((self.rows if self.ids is None else self.ids)[sample])

    def samples_of_rows(self) -> np.ndarray:
        """For each row of the input, its sample; -1 if it was left out."""
        sample = np.full(self.total, -1)
        sample[self.rows] = np.arange(len(self.rows))
        return sample

    def select(self, samples: np.ndarray) -> "SampleKeys":
        ids = self.ids and [self.ids[n] for n in samples]
        files = self.files and [self.files[n] for n in samples]
        identity = self.identity and [self.identity[n] for n in samples]
        return SampleKeys(self.rows[samples], self.total, ids, files, identity)


class SliceGroup(NamedTuple):
    column: str
    value: str
    members: np.ndarray  # samples, ascending


class SampleResults(ABC, Generic[State]):
    """A sample is an example or an image, never a box or a pixel: those are not independent.

    `row` is a position in the report's classes, or None for an overall metric.
    """

    noun = "image"
    count: int
    overall: Sequence[Metric[State]]
    per_class: Sequence[Metric[State]]
    positions: list[int] | None = None  # of each row's class, if the report leaves some out

    @abstractmethod
    def state(self, weights: np.ndarray | None) -> State:
        """Weights are whole numbers, and act as repeating a sample."""

    @abstractmethod
    def keys(self) -> SampleKeys: ...

    @abstractmethod
    def mistakes(self) -> np.ndarray:
        """(samples,) how much is wrong in each."""

    @abstractmethod
    def describe(self, sample: int) -> tuple[str, str]:
        """What the sample is called, and what the model made of it."""

    def subset(self, members: np.ndarray) -> "SampleResults[State] | None":
        """The results of some samples, if they are cheaper to measure than weights of 0 are."""
        return None

    def needs_every_rank(self, names: Sequence[str]) -> bool:
        """Whether the ranks must measure these metrics in step, since each holds a part."""
        return False

    def metric(self, name: str, row: int | None) -> Metric[State]:
        return next(m for m in (self.overall if row is None else self.per_class) if m.name == name)

    def measure(
        self, weights: np.ndarray, overall: Sequence[str], per_class: Sequence[str]
    ) -> np.ndarray:
        """The overall metrics, then each per-class one for every class; NaN where undefined."""
        state, rows = self.state(weights), self.positions or slice(None)
        values = [[self.metric(name, None).compute(state) for name in overall]]
        values += [self.metric(name, 0).compute(state)[rows] for name in per_class]
        return np.concatenate(values, dtype=float)

    def trials(self, name: str, row: int | None) -> Trials | None:
        find = self.metric(name, row).trials
        return None if find is None else find(self._unweighted, self._position(row))

    def involved(self, name: str, row: int | None) -> np.ndarray:
        """The samples that the metric depends on."""
        find = self.metric(name, row).involved
        return find(self._unweighted, self._position(row)) if find else np.arange(self.count)

    @cached_property
    def _unweighted(self) -> State:
        return self.state(None)

    def _position(self, row: int | None) -> int | None:
        return row if row is None or self.positions is None else self.positions[row]
