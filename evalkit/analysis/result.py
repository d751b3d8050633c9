"""What a task hands to the analysis."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, NamedTuple

from evalkit.report.data import Statistics, TaskReport

if TYPE_CHECKING:
    from collections.abc import Callable

    import numpy as np

    from evalkit.analysis.explainer import Explainer
    from evalkit.analysis.samples import SampleResults
    from evalkit.report.overlays import GalleryImage


class TaskResult(NamedTuple):
    """A task's report, and what it takes to slice, resample and explain it."""

    report: TaskReport
    samples: "SampleResults | None" = None
    explainer: "Callable[[], Explainer] | None" = None  # most runs never import one
    statistics: Statistics = Statistics()  # those that a saved report holds already
    groups: "np.ndarray | None" = None  # (samples,) the group of each, if they are not independent
    named_classes: Collection[str] = ()  # those that the user said there are, as by --names
    sides_are_alike: bool = False  # both hold classes, so nothing in them shows a swap
    gallery: "tuple[GalleryImage, ...]" = ()  # pictures for the page that need no explainer
    files: Mapping[str, bytes] = {}  # that its options ask for, by path
