"""The interface of a measure of structures. A new one is a module here and a line in `catalog`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from evalkit.compute.backend import Backend
from evalkit.report.data import MetricView, Table
from evalkit.tasks.semantic.metrics import MapMetric
from evalkit.tasks.semantic.structures import Spacing, StructureMasks, Structures
from evalkit.warning_codes import ReportWarning

Result = TypeVar("Result")


class MeasureLayout(NamedTuple):
    """Where a measure's metrics are shown."""

    summary: list[MetricView]
    compared: list[str]  # they get intervals and paired tests by default
    # The per-class metric that picks the weakest classes. With one, the measure leads the report.
    weakest_by: str | None = None
    class_views: Sequence[MetricView] = ()
    beside_pixels: Sequence[str] = ()  # further columns in the table of each class's pixels
    notes: Sequence[str] = ()
    opening: str = ""  # the report's first sentence if the measure leads, as in `Display`


class Mark(NamedTuple):
    """Something that was missed or is false, for the gallery to draw a box around."""

    class_name: str
    is_missed: bool
    box: tuple[slice, ...]

    @property
    def size(self) -> int:
        """The pixels in its box."""
        return math.prod(side.stop - side.start for side in self.box)


class StructureMeasure(ABC, Generic[Result]):
    """It measures each structure from its masks, and reports on all of them.

    Each case is decoded once for all measures. `measure` is called from threads, and on the rank
    that has the case. Every rank then gets all results through `collect`.
    """

    switches: ClassVar[tuple[str, ...]]  # the options that ask for it
    uses_spacing: ClassVar[bool] = False
    overall: ClassVar[Sequence[MapMetric]]  # they find the measure by `PixelTotals.measure`
    per_class: ClassVar[Sequence[MapMetric]]

    def __init__(self, structures: Structures, xp: Backend, threads: int) -> None:
        """`threads` is how many each call of `measure` may use."""
        self.structures = structures
        self.options = structures.options
        self.xp = xp
        self.threads = threads

    @abstractmethod
    def measure(self, masks: StructureMasks, spacing: Spacing) -> Result:
        """Measure one structure. The result must be small, and fit for pickling."""

    @abstractmethod
    def collect(self, results: list[Result], spacings: list[Spacing]) -> None:
        """Keep the result of each structure. `spacings` has an entry for each case."""

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """The settings that a baseline must share."""

    @abstractmethod
    def layout(self) -> MeasureLayout:
        """Where its metrics are shown."""

    def tables(self) -> list[Table]:
        """Its tables in the report."""
        return []

    def warnings(self) -> list[ReportWarning]:
        """Its warnings in the report."""
        return []

    def truth_parts(self) -> list[np.ndarray]:
        """What it saw of the ground truth that the classes of the pixels do not show."""
        return []

    def mistakes(self) -> tuple[np.ndarray, np.ndarray] | None:
        """If it counts things, how many of them each structure misses, and how many are false."""
        return None

    def marks(self, structure: int) -> list[Mark]:
        """Where those mistakes are in one structure. Of many, the largest few are enough."""
        return []
