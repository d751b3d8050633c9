"""What statistics need of a task's outcomes, without knowing the task."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from evalkit.report.data import ReportData

if TYPE_CHECKING:
    from evalkit.analysis.explainer import Explainer
    from evalkit.report.overlays import GalleryImage


class Trials(NamedTuple):
    """A metric that is the share of successes among some of the samples."""

    samples: np.ndarray  # which take part, ascending
    success: np.ndarray  # for each of those


class SampleKeys(NamedTuple):
    """What other files may call the samples."""

    rows: np.ndarray  # each one's position in the input, which may hold more
    total: int  # the length of the input
    ids: Sequence[int | str] | None = None
    files: Sequence[str | None] | None = None
    identity: Sequence[str] | None = None  # tells each apart in another run, where order may differ

    def name(self, sample: int) -> str:
        file = self.files[sample] if self.files else None
        return file or str((self.rows if self.ids is None else self.ids)[sample])

    def select(self, samples: np.ndarray) -> "SampleKeys":
        ids = self.ids and [self.ids[n] for n in samples]
        files = self.files and [self.files[n] for n in samples]
        identity = self.identity and [self.identity[n] for n in samples]
        return SampleKeys(self.rows[samples], self.total, ids, files, identity)


class SliceGroup(NamedTuple):
    column: str
    value: str
    members: np.ndarray  # samples, ascending


class SampleResults(Protocol):
    """A sample is an example or an image, never a box or a pixel: those are not independent.

    `row` is a position in the report's classes, or None for an overall metric.
    """

    samples: int
    noun: str

    def measure(
        self, weights: np.ndarray, overall: Sequence[str], per_class: Sequence[str]
    ) -> np.ndarray:
        """The overall metrics, then each per-class one for every class; NaN where undefined."""

    def subset(self, members: np.ndarray) -> "SampleResults | None":
        """That of some samples alone, if it is cheaper to measure than all with weights of 0."""

    def trials(self, metric: str, row: int | None) -> Trials | None: ...
    def involved(self, metric: str, row: int | None) -> np.ndarray:
        """The samples that the metric rests on."""

    def mistakes(self) -> np.ndarray:
        """(samples,) how much is wrong in each."""

    def describe(self, sample: int) -> tuple[str, str]:
        """What the sample is called, and what the model made of it."""

    def keys(self) -> SampleKeys: ...


class TaskResult(NamedTuple):
    report: ReportData
    sample_results: SampleResults | None = None
    explainer: "Callable[[], Explainer] | None" = None  # most runs never import one
    pictures: "tuple[GalleryImage, ...]" = ()


def digest(parts: Iterable[object]) -> str:
    """A fingerprint of arrays and plain values."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(repr(part.shape).encode())
            state.update(part.tobytes())
        else:
            state.update(ascii(part).encode())
    return state.hexdigest()[:32]


def unordered(columns: Sequence[np.ndarray]) -> np.ndarray:
    """One number for each row of some numeric columns, sorted so that their order is lost."""
    mixed = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        mixed ^= (column + 0.0).view(np.uint64)
        mixed ^= mixed >> np.uint64(32)
        mixed *= np.uint64(0x9E3779B97F4A7C15)
    return np.sort(mixed)
