"""Whether predictions are labels, probabilities or logits. It is decided once, for all images."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from evalkit.compute.backend import Array
from evalkit.compute.score_kinds import (
    as_stored,
    check_finite,
    is_float,
    is_whole,
    within_unit_range,
)
from evalkit.errors import TRUTH_FIRST, InputError
from evalkit.maps.arrays import spatial_axes
from evalkit.maps.stored import MapPair, PixelMap
from evalkit.tasks.semantic.load.arrays import SHAPES, VOLUME_FIX, channel_count, classes_first

USUAL_THRESHOLD = 0.5


class ValueRange(NamedTuple):
    """What tells labels, probabilities and logits apart, where a pixel has one value."""

    low: float
    high: float
    is_whole: bool

    @classmethod
    def of(cls, values: Array) -> "ValueRange":
        """The range of one map."""
        return cls(float(values.min()), float(values.max()), is_whole(values))


class PredictedValues(NamedTuple):
    """What the predictions of all images hold."""

    channels: int | None  # None if a pixel has one value
    ranges: Sequence[ValueRange]  # of each image, if that one value may be a score

    @classmethod
    def of(
        cls, first: Array, size: tuple[int, ...], preds: Iterable[Array], scores: str | None
    ) -> "PredictedValues":
        """Judged by the first prediction. `preds` has them all, and is read only if need be."""
        channels = channel_count(first, size)
        if channels or not (is_float(first) or scores):
            return cls(channels, [])
        return cls(None, list(map(ValueRange.of, preds)))

    @property
    def are_whole(self) -> bool:
        """Whether no image was seen to hold fractions."""
        return all(value_range.is_whole for value_range in self.ranges)


class PixelDecoding(NamedTuple):
    """How to get from the predictions' values to classes."""

    channels: int | None
    notes: list[str]
    cutoff: float | None = None  # where the foreground begins, if a pixel has one score
    logits: bool = False
    volumes: bool = False

    def apply(self, truth: PixelMap, prediction: PixelMap) -> MapPair:
        """Check both maps, and give the prediction as labels or as scores with classes first."""
        check_values(truth, prediction)
        values = classes_first(prediction.values, truth.values.shape)
        channels = channel_count(values, truth.values.shape)
        if truth.values.ndim != spatial_axes(self.volumes):
            problem = "the ground truth mixes volumes with images or one-hot channels."
            raise InputError(problem, file=truth.file, record=truth.record, fix=VOLUME_FIX)
        if not self._fits(values, channels):
            problem = (
                "it differs from the first image in its number of channels, or in holding scores."
            )
            raise InputError(problem, file=prediction.file, record=prediction.record, fix=SHAPES)
        if self.cutoff is not None:
            values = values >= np.float64(as_stored(self.cutoff, values.dtype))
        return truth, prediction._replace(values=values)

    def _fits(self, values: Array, channels: int | None) -> bool:
        if self.cutoff is not None:
            return channels is None
        return channels == self.channels and bool(channels or is_whole(values))


def check_values(truth: PixelMap, prediction: PixelMap) -> None:
    """Refuse NaN and infinity on either side, and fractions in the ground truth."""
    for side in (truth, prediction):
        check_finite(side.values, side.file, side.record)
    if not is_whole(truth.values):
        problem = "its labels are not whole numbers."
        fix = f"Resize labels only with nearest-neighbour interpolation. {TRUTH_FIRST}"
        raise InputError(problem, file=truth.file, record=truth.record, fix=fix)


def cutoffs(threshold: float | None, scores: str | None) -> tuple[float, float]:
    """Where the foreground begins in probabilities, and in logits. Raw scores have one cutoff."""
    if threshold is None:
        threshold = USUAL_THRESHOLD
    if scores == "raw":
        return threshold, threshold
    with np.errstate(divide="ignore"):
        return threshold, float(np.log(threshold) - np.log1p(-threshold))


def decide(values: PredictedValues, threshold: float | None, scores: str | None) -> PixelDecoding:
    """How to read the predictions. `threshold` and `scores` are the options of those names."""
    if not values.channels and (scores or not values.are_whole):
        return _decide_single_scores(values.ranges, threshold, scores)
    if threshold is not None or scores:
        flag = "--scores" if scores else "--threshold"
        raise InputError(f"{flag} needs one score for each pixel.", fix="Leave it out.")
    if not values.channels:
        return PixelDecoding(None, [])
    note = f"Read as scores for {values.channels} classes; the top score decides"
    return PixelDecoding(values.channels, [note])


def _decide_single_scores(
    ranges: Sequence[ValueRange], threshold: float | None, scores: str | None
) -> PixelDecoding:
    """One score for each pixel tells two classes apart."""
    if scores == "raw":
        return PixelDecoding(2, [f"Read as raw scores; foreground from {threshold:g}"], threshold)
    probability, logit = cutoffs(threshold, scores)
    low = min(value_range.low for value_range in ranges)
    high = max(value_range.high for value_range in ranges)
    if scores != "logits" and within_unit_range(low, high):
        note = f"Read as probabilities; foreground from {probability:g}"
        return PixelDecoding(2, [note], probability)
    if scores == "probabilities" or (not scores and low >= 0):
        kinds = "not probabilities" if scores else "neither probabilities nor logits"
        raise InputError(
            f"the predictions run from {low:.4g} to {high:.4g}, so they are {kinds}.",
            fix="Pass --scores raw, with a --threshold in their own units.",
        )
    note = f"Read as logits; foreground from probability {probability:g}"
    return PixelDecoding(2, [note], logit, logits=True)
