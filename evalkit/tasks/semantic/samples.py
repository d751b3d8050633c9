"""The results of label maps, image by image."""

from functools import cached_property

import numpy as np

from evalkit.analysis.samples import SampleKeys, SampleResults
from evalkit.tasks.semantic import metrics
from evalkit.tasks.semantic.data import LabelMaps
from evalkit.tasks.semantic.measures.catalog import AnyMeasure, class_metrics, overall_metrics
from evalkit.tasks.semantic.options import SemanticOptions
from evalkit.tasks.semantic.outcomes import PixelOutcomes


class MapSamples(SampleResults[metrics.PixelTotals]):
    """A sample is an image or a volume, and its mistakes are its wrong pixels."""

    def __init__(
        self,
        maps: LabelMaps,
        outcomes: PixelOutcomes,
        options: SemanticOptions,
        measures: list[AnyMeasure],
    ) -> None:
        self.images = maps.images
        self.count = len(maps.images)
        self._named = maps.named
        self.outcomes = outcomes
        self.measures = measures
        self.overall = overall_metrics(options, outcomes.foreground)
        self.per_class = class_metrics(options)
        self.positions = np.flatnonzero(outcomes.averaged).tolist()

    def keys(self) -> SampleKeys:
        return self._keys

    @cached_property
    def _keys(self) -> SampleKeys:
        names = self.images if self._named else None
        # The truth is recognised by its pixels, in any order and under any names.
        identity = list(map(str, self.outcomes.counts.checksums))
        rows = np.arange(self.count)
        return SampleKeys(rows, self.count, ids=names, files=names, identity=identity)

    def state(self, weights: np.ndarray | None) -> metrics.PixelTotals:
        return metrics.pixel_totals(self.outcomes, self.measures, weights)

    @cached_property
    def _wrong_pixels(self) -> np.ndarray:
        return self.outcomes.pixels_by_image(self.outcomes.true != self.outcomes.predicted)

    def mistakes(self) -> np.ndarray:
        return self._wrong_pixels

    def describe(self, sample: int) -> tuple[str, str]:
        return self.images[sample], f"{self._wrong_pixels[sample]:,} wrong pixels"
