"""Each class in each image on its own, for the metrics that need more than pixel counts."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evalkit.compute.backend import NumpyBackend
from evalkit.maps.counting import label_pair
from evalkit.maps.stored import PixelMap
from evalkit.tasks.semantic.data import LabelMaps
from evalkit.tasks.semantic.outcomes import PixelOutcomes


class StructureMasks(NamedTuple):
    """The pixels of one structure on each side, without the ignored ones."""

    number: int  # its position in `Structures`
    true: np.ndarray
    predicted: np.ndarray


class Structures:
    """A structure is one class in one image, if either side has it and it is not the background.

    The arrays have an entry for each structure, in the order of the images.
    """

    def __init__(self, maps: LabelMaps, outcomes: PixelOutcomes, resize: bool) -> None:
        self.maps = maps
        self.outcomes = outcomes
        self.resize = resize

        entries = outcomes.entries()
        class_count = len(outcomes.classes)
        entry_keys = np.stack([entries.true, entries.predicted]) + entries.image * class_count
        keys, position = np.unique(entry_keys, return_inverse=True)
        true_structure, pred_structure = position.reshape(2, -1)
        image, label = np.divmod(keys, class_count)
        kept = outcomes.scored[label] & (label != outcomes.background)

        def totals(structure: np.ndarray, pixels: np.ndarray) -> np.ndarray:
            return np.bincount(structure, pixels, len(keys)).astype(np.int64)[kept]

        self.image = image[kept]
        self.label = label[kept]  # the class's position among all classes
        self.row = np.flatnonzero(outcomes.scored).searchsorted(self.label)  # and among the scored
        self.true_pixels = totals(true_structure, entries.pixels)
        self.predicted_pixels = totals(pred_structure, entries.pixels)
        is_right = true_structure == pred_structure
        self.shared_pixels = totals(true_structure, entries.pixels * is_right)

    def load(self, image: int) -> tuple[PixelMap, Iterator[StructureMasks]]:
        """The image's ground truth, and the masks of its structures, which are made one by one."""
        outcomes = self.outcomes
        truth, prediction = self.maps.load(image)
        true_values, pred_values = label_pair(NumpyBackend(), truth, prediction, self.resize)
        is_labelled = None
        if outcomes.ignored_pixels:
            is_labelled = ~outcomes.truth_reading.mask(true_values, outcomes.ignored)

        def masks(number: int) -> StructureMasks:
            labels = [outcomes.classes.ids[self.label[number]]]
            true = outcomes.truth_reading.mask(true_values, labels)
            predicted = outcomes.pred_reading.mask(pred_values, labels)
            if is_labelled is not None:
                predicted = predicted & is_labelled
            return StructureMasks(number, true, predicted)

        first, stop = self.image.searchsorted([image, image + 1])
        return truth, map(masks, range(first, stop))

    def by_class(self, values: np.ndarray | int, weights: np.ndarray | None) -> np.ndarray:
        """For each scored class, the total of its structures' values under the images' weights."""
        repeats = np.ones(len(self.image)) if weights is None else weights[self.image]
        return np.bincount(self.row, repeats * values, int(self.outcomes.scored.sum()))
