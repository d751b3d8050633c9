"""The outcomes of label maps, as statistics see them: image by image."""

from functools import cached_property

import numpy as np

from evalkit.analysis.metric import ImageSamples
from evalkit.analysis.samples import SampleKeys
from evalkit.compute.rates import Counts
from evalkit.tasks.semantic import metrics
from evalkit.tasks.semantic.data import LabelMaps
from evalkit.tasks.semantic.outcomes import PixelOutcomes


class MapSamples(ImageSamples[Counts]):
    overall, per_class = metrics.OVERALL, metrics.PER_CLASS

    def __init__(self, maps: LabelMaps, outcomes: PixelOutcomes) -> None:
        self.images, self.outcomes, self.samples = maps.images, outcomes, len(maps.images)
        self._named = maps.named

    def keys(self) -> SampleKeys:
        return self._keys

    @cached_property
    def _keys(self) -> SampleKeys:
        names = self.images if self._named else None
        # The truth is recognised by its pixels, in any order and under any names.
        identity = list(map(str, self.outcomes.counts.checksums))
        return SampleKeys(np.arange(self.samples), self.samples, names, names, identity)

    def state(self, weights: np.ndarray) -> Counts:
        return metrics.measure(self.outcomes, weights)

    def _pixels_in(self, cells: np.ndarray) -> np.ndarray:
        return self.outcomes.counts.by_image(self.outcomes.cell[cells])

    def involved(self, metric: str, row: int | None) -> np.ndarray:
        if row is None:
            return np.arange(self.samples)
        label = np.flatnonzero(self.outcomes.scored)[row]
        cells = self.outcomes.true == label
        if metric not in ("recall", "tp", "fn"):
            cells |= self.outcomes.predicted == label
        return np.flatnonzero(self._pixels_in(cells))

    @cached_property
    def _wrong(self) -> np.ndarray:
        return self._pixels_in(self.outcomes.true != self.outcomes.predicted)

    def mistakes(self) -> np.ndarray:
        return self._wrong

    def describe(self, sample: int) -> tuple[str, str]:
        return self.images[sample], f"{self._wrong[sample]:,} wrong pixels"
