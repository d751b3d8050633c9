"""The outcomes of some of the images, in a time that grows with those images alone."""

import numpy as np
from msgspec.structs import replace

from evalkit.compute.arrays import expand_ranges, order_by, prefix_sums
from evalkit.compute.backend import NumpyBackend
from evalkit.tasks.detection.matching.outcomes import GroupedObjects, Matches, MatchOutcomes


class OutcomesByImage:
    def __init__(self, outcomes: MatchOutcomes) -> None:
        self.outcomes = outcomes
        image = outcomes.detections.image
        self._detections = _RowsByImage(image, outcomes.images)
        self._objects = _RowsByImage(outcomes.objects.image, outcomes.images)
        self._matches = _RowsByImage(image[outcomes.matches.detection], outcomes.images)

    def select(self, images: np.ndarray) -> MatchOutcomes:
        """`images` ascend, and are numbered from 0 in the result."""
        whole = self.outcomes
        predicted, true = self._detections.rows_of(images), self._objects.rows_of(images)
        matched = self._matches.rows_of(images)
        detections = whole.detections.select(predicted)
        return replace(
            whole,
            images=len(images),
            detections=replace(detections, image=images.searchsorted(detections.image)),
            objects=GroupedObjects(
                whole.objects.row[true],
                images.searchsorted(whole.objects.image[true]),
                whole.objects.label[true],
                whole.objects.counts.take(true, axis=1),
            ),
            matches=Matches(
                predicted.searchsorted(whole.matches.detection[matched]),
                true.searchsorted(whole.matches.object[matched]),
                whole.matches.threshold_bits.take(matched, axis=1),
            ),
        )


class _RowsByImage:
    def __init__(self, image: np.ndarray, images: int) -> None:
        self._xp = NumpyBackend()
        self._order = order_by(self._xp, (image, images))
        self._count = np.bincount(image, minlength=images)
        self._first = prefix_sums(self._xp, self._count)

    def rows_of(self, images: np.ndarray) -> np.ndarray:
        """Ascending."""
        _, places = expand_ranges(self._xp, self._first[images], self._count[images])
        return np.sort(self._order[places])
