"""Each class in each image on its own, for the metrics that need more than pixel counts."""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from evalkit.compute.backend import NumpyBackend
from evalkit.maps.counting import label_pair
from evalkit.maps.stored import PixelMap
from evalkit.tasks.semantic.data import LabelMaps
from evalkit.tasks.semantic.outcomes import PixelOutcomes


class Structures:
    """A row for each image and class that is in its ground truth or in its prediction, by image."""

    def __init__(self, maps: LabelMaps, outcomes: PixelOutcomes, resize: bool) -> None:
        self.maps, self.outcomes, self.resize = maps, outcomes, resize
        image, true, predicted, pixels = outcomes.entries()
        size = len(outcomes.classes)
        keys, key = np.unique(np.stack([true, predicted]) + image * size, return_inverse=True)
        ours, theirs = key.reshape(2, -1)
        image, label = np.divmod(keys, size)
        kept = outcomes.scored[label] & (label != outcomes.background)
        self.image, self.label = image[kept], label[kept]  # the position in `outcomes.classes`
        self.row = np.flatnonzero(outcomes.scored).searchsorted(self.label)  # among the scored ones
        self.true_pixels, self.predicted_pixels, self.shared_pixels = (
            np.bincount(bins, weights, len(keys)).astype(np.int64)[kept]
            for bins, weights in (
                (ours, pixels),
                (theirs, pixels),
                (ours, pixels * (ours == theirs)),
            )
        )

    def load(self, image: int) -> tuple[PixelMap, Iterator[tuple[int, np.ndarray, np.ndarray]]]:
        """Its ground truth; and the row and both masks of each structure, less ignored pixels."""
        truth, prediction = self.maps.load(image)
        sides = label_pair(NumpyBackend(), truth, prediction, self.resize)
        outcomes = self.outcomes

        def mask(side: int, classes: list) -> np.ndarray:
            stored = np.unique(outcomes.stored[side, np.isin(outcomes.read_as[side], classes)])
            found = (sides[side] == value for value in stored.tolist())
            return reduce(np.logical_or, found) if len(stored) else np.zeros(sides[0].shape, bool)

        kept = ~mask(0, outcomes.ignored) if outcomes.ignored_pixels else None

        def structure(row: int) -> tuple[int, np.ndarray, np.ndarray]:
            true, predicted = (
                mask(side, [outcomes.classes.ids[self.label[row]]]) for side in (0, 1)
            )
            return row, true, predicted if kept is None else predicted & kept

        return truth, map(structure, range(*self.image.searchsorted([image, image + 1])))

    def by_class(self, values: np.ndarray | int, weights: np.ndarray | None) -> np.ndarray:
        """(scored classes,) the total of the structures' values, under weights of the images."""
        repeats = np.ones(len(self.image)) if weights is None else weights[self.image]
        return np.bincount(self.row, repeats * values, int(self.outcomes.scored.sum()))
