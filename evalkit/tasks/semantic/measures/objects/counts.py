"""The objects that were found, missed and false in each structure."""

from typing import NamedTuple

import numpy as np

from evalkit.compute.rates import Counts
from evalkit.maps.objects import Places
from evalkit.tasks.semantic.measures.base import StructureMeasure
from evalkit.tasks.semantic.structures import Spacing

SIZES = ("small", "medium", "large")
SIZE_SLACK = 1 + 1e-9  # an object exactly at a limit must reach it, however the product rounds


class ObjectResult(NamedTuple):
    """The objects of one structure."""

    # These have an entry for each true object.
    pixels: np.ndarray
    sizes: np.ndarray  # in the spacing's unit
    is_found: np.ndarray

    iou: float  # summed over the matches
    false: int
    missed_ids: np.ndarray  # the value of each missed object in its map
    missed_places: Places
    false_places: Places  # of the largest few
    # Under --instance-ids, for each side: the pieces of its object, or None if it has several.
    pieces: tuple[int | None, ...]


class ObjectCounts(StructureMeasure[ObjectResult]):
    """What the object measure keeps, for its metrics and its tables."""

    counts: Counts  # of each structure

    def collect(self, results: list[ObjectResult], spacings: list[Spacing]) -> None:
        self.results = results
        self.spacings = spacings
        self.iou = np.array([result.iou for result in results])
        self.true_by_size = np.zeros((len(results), len(SIZES)), np.int64)
        self.found_by_size = np.zeros_like(self.true_by_size)
        for number, result in enumerate(results):
            size = np.digitize(result.sizes * SIZE_SLACK, self.options.size_limits)
            self.true_by_size[number] = np.bincount(size, minlength=len(SIZES))
            self.found_by_size[number] = np.bincount(size[result.is_found], minlength=len(SIZES))
        tp = self.found_by_size.sum(1)
        fp = np.array([result.false for result in results], np.int64)
        self.counts = Counts(tp, fp, self.true_by_size.sum(1) - tp)
