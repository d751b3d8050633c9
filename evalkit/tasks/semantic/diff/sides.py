"""One model's maps, which may hold scores, where no ground truth shows their size."""

from collections.abc import Sequence

import numpy as np

from evalkit.compute.score_kinds import SUM_TOLERANCE, is_float, is_whole, within_unit_range
from evalkit.errors import InputError
from evalkit.maps.arrays import spatial_axes
from evalkit.maps.decoding import decode_map
from evalkit.maps.stored import PixelMap, StoredMap
from evalkit.tasks.semantic.diff.options import MapDiffOptions
from evalkit.tasks.semantic.load.arrays import PREDICTED_MAPS, classes_first, one_map
from evalkit.tasks.semantic.load.colors import labels_of_image
from evalkit.tasks.semantic.load.scores import USUAL_THRESHOLD, PredictedValues, decide


def stored_values(stored: StoredMap, volumes: bool) -> np.ndarray:
    """The labels or the scores of one map, with the classes on the axis that they were saved on."""
    decoded = decode_map(stored, PREDICTED_MAPS)
    if decoded.is_image:
        return labels_of_image(decoded, None, stored.file)
    return one_map(decoded.values, PREDICTED_MAPS, stored.file, volumes, stored.record)


class MapSide:
    """It gives each map as labels or scores, and as probabilities if it has any."""

    def __init__(
        self,
        stored: Sequence[StoredMap],
        volumes: bool,
        opposite_shape: tuple[int, ...],
        options: MapDiffOptions,
    ) -> None:
        """`opposite_shape` is that of the other side's first map. It may show the class axis."""
        self.stored = stored
        self.volumes = volumes
        first = stored_values(stored[0], volumes)
        axes = spatial_axes(volumes)
        self._has_channels = first.ndim > axes
        size = opposite_shape if len(opposite_shape) == axes else (0,) * axes
        self._has_classes_last = classes_first(first, size).shape != first.shape

        first = self._values(0)
        is_single_score = not self._has_channels and is_float(first)
        kind = options.scores if is_single_score else None
        all_values = map(self._values, range(len(stored)))
        values = PredictedValues.of(first, first.shape[-axes:], all_values, kind)
        self.takes_threshold = is_single_score and bool(kind or not values.are_whole)
        threshold = options.threshold.overall if self.takes_threshold else None
        if kind == "raw" and threshold is None:
            raise InputError("raw scores have no default threshold.", fix="Pass --threshold VALUE.")
        self.decoding = decide(values, threshold, kind)._replace(volumes=volumes)
        self.score_kind = self._score_kind(first, options.scores)

    def decoded(self, number: int) -> PixelMap:
        """One map as labels, or as scores with the classes first."""
        stored = self.stored[number]
        values = self._values(number)
        size = values.shape[-spatial_axes(self.volumes) :]
        blank = PixelMap(np.broadcast_to(np.uint8(0), size), stored.file, stored.record)
        return self.decoding.apply(blank, blank._replace(values=values))[1]

    def labels(self, number: int) -> PixelMap:
        """One map as labels."""
        decoded = self.decoded(number)
        if self._has_channels:
            return decoded._replace(values=decoded.values.argmax(axis=0))
        return decoded

    def scores(self, number: int) -> np.ndarray:
        """One map's probabilities or raw scores, with the classes first."""
        values = self._values(number)
        values = values.astype(np.promote_types(values.dtype, np.float32))
        if not self._has_channels:  # the score of class 0 follows from that of class 1
            background = np.zeros_like(values) if self.score_kind == "logits" else 1 - values
            values = np.stack([background, values])
        if self.score_kind != "logits":
            return values
        values = np.exp(values - values.max(axis=0))  # softmax
        return values / values.sum(axis=0)

    def _values(self, number: int) -> np.ndarray:
        values = stored_values(self.stored[number], self.volumes)
        return np.moveaxis(values, -1, 0) if self._has_classes_last else values

    def _score_kind(self, first: np.ndarray, given: str | None) -> str | None:
        """Logits, probabilities or raw, judged by the first map. None if the maps are labels."""
        if not self.decoding.channels:
            return None
        if given:
            return given
        if not self._has_channels:
            return "logits" if self.decoding.logits else "probabilities"
        if is_whole(first):  # one-hot, or quantised in a unit of its own
            return None
        if not within_unit_range(first.min(), first.max()):
            return "logits"
        adds_up = np.abs(first.sum(axis=0) - 1).max() <= SUM_TOLERANCE
        if not adds_up and ((first >= USUAL_THRESHOLD).sum(axis=0) > 1).any():
            raise InputError(
                "its channels do not add up to 1, and several reach 0.5 in one pixel.",
                file=self.stored[0].file,
                fix="If the classes overlap, compare one channel at a time. To compare the top "
                "class, pass --scores raw.",
            )
        return "probabilities"
