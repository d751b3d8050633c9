"""The outcomes of some of the images, in a time that grows with those images alone."""

import numpy as np
from msgspec.structs import replace

from evalkit.compute.arrays import expand_ranges, order_by, prefix_sums
from evalkit.compute.backend import NumpyBackend
from evalkit.tasks.detection.matching.outcomes import Matches, MatchOutcomes


class OutcomesByImage:
    """Outcomes with an index of each image's detections, objects and matches."""

    def __init__(self, outcomes: MatchOutcomes) -> None:
        self.outcomes = outcomes
        image = outcomes.detections.image
        self._detections = _RowsByImage(image, outcomes.images)
        self._objects = _RowsByImage(outcomes.objects.image, outcomes.images)
        self._matches = _RowsByImage(image[outcomes.matches.detection], outcomes.images)

    def select(self, images: np.ndarray) -> MatchOutcomes:
        """The outcomes on the images at these ascending positions, which are numbered anew."""
        whole = self.outcomes
        detection_rows = self._detections.rows_of(images)
        object_rows = self._objects.rows_of(images)
        match_rows = self._matches.rows_of(images)
        detections = whole.detections.select(detection_rows)
        objects = whole.objects.select(object_rows)
        return replace(
            whole,
            images=len(images),
            detections=replace(detections, image=images.searchsorted(detections.image)),
            objects=replace(objects, image=images.searchsorted(objects.image)),
            matches=Matches(
                detection=detection_rows.searchsorted(whole.matches.detection[match_rows]),
                object=object_rows.searchsorted(whole.matches.object[match_rows]),
                threshold_bits=whole.matches.threshold_bits.take(match_rows, axis=1),
            ),
        )


class _RowsByImage:
    def __init__(self, image: np.ndarray, images: int) -> None:
        self._xp = NumpyBackend()
        self._order = order_by(self._xp, (image, images))
        self._count = np.bincount(image, minlength=images)
        self._first = prefix_sums(self._xp, self._count)

    def rows_of(self, images: np.ndarray) -> np.ndarray:
        """The rows that lie on these images, ascending."""
        _, places = expand_ranges(self._xp, self._first[images], self._count[images])
        return np.sort(self._order[places])
