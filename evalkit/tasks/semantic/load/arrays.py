"""A tensor file as label maps: labels, or scores with a channel for each class."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from evalkit.compute.backend import Array
from evalkit.compute.score_kinds import (
    as_stored,
    check_finite,
    is_float,
    is_whole,
    within_unit_range,
)
from evalkit.errors import TRUTH_FIRST, InputError
from evalkit.io import tensors
from evalkit.io.source import Source
from evalkit.tasks.semantic.data import LabelMap

SHAPES = (
    "Labels are (images, height, width) or (volumes, depth, height, width). Scores have one more "
    "axis for the classes, second or last."
)
MOST_CHANNELS = 4  # an axis as short as this is not taken for a volume's depth
VOLUME_FIX = "If these are volumes, pass --spacing with three values."


def read_stack(
    source: Source, key: str | None, volumes: bool, due: int | None = None
) -> list[np.ndarray]:
    """One array for each image or volume. A list in the file may hold those of different sizes.

    `due` is the number of true ones, when the predictions are read. With `volumes`, they are known
    to be volumes.
    """
    truth, path, axes = due is None, str(source), 3 if volumes else 2
    loaded = tensors.pick(tensors.load(source), path, labels=truth, key=key, both=False)
    if (
        isinstance(loaded, list | tuple)
        and loaded
        and all(hasattr(part, "ndim") for part in loaded)
    ):
        parts = [tensors.as_array(part, path) for part in loaded]
        single = parts[0].ndim == axes + 1 and len(parts) == due  # each one's scores, not a batch
        batches = [part[None] if single else part for part in parts]
    else:
        batch = tensors.as_array(loaded, path)
        if not truth and batch.shape[:1] == (0,):
            return []  # a rank that had no images
        batches = [as_batch(batch, due, volumes)]
    return [
        image for batch in batches for image in images_in(np.asarray(batch), path, truth, volumes)
    ]


def as_batch(predictions: Array, due: int | None, volumes: bool) -> Array:
    """The scores of a single image may lack the batch's axis."""
    is_single = due == 1 and getattr(predictions, "ndim", 0) == (4 if volumes else 3)
    return (
        predictions[None]
        if is_single and len(predictions) > 1 and is_float(predictions)
        else predictions
    )


def images_in(batch: Array, path: str, truth: bool, volumes: bool) -> list[Array]:
    """The images in an array. Ground truth becomes labels; scores may still have classes last."""
    axes = 3 if volumes else 2
    if not axes <= batch.ndim <= 5 or 0 in batch.shape:
        raise InputError(f"its shape is {tuple(batch.shape)}.", file=path, fix=SHAPES)
    items = batch[None] if batch.ndim == axes else batch
    return [
        one_image(values, path, truth, volumes or (truth and batch.ndim == 5)) for values in items
    ]


def one_image(values: Array, path: str, truth: bool, volume: bool) -> Array:
    """Unless it is known to be a `volume`, a ground truth of three axes may be one-hot."""
    axes, shape = 3 if volume else 2, tuple(values.shape)
    if values.ndim == axes + 2 and len(values) == 1:  # a batch of one
        values = values[0]
    if values.ndim == axes + 1 and 1 in (values.shape[0], values.shape[-1]):
        return values[0] if values.shape[0] == 1 else values[..., 0]
    if values.ndim not in (axes, axes + 1) or 0 in shape:
        raise InputError(f"its shape is {shape}.", file=path, fix=SHAPES)
    return _true_labels(values, path) if truth and values.ndim > axes else values


def _true_labels(values: Array, path: str) -> Array:
    """Labels from one-hot channels. An array of three long axes that is not one-hot is a volume."""
    shape = tuple(values.shape)
    ends = sorted((0, len(shape) - 1), key=shape.__getitem__)
    may_be_volume = len(shape) == 3 and shape[ends[0]] > MOST_CHANNELS
    or_volumes = f" {VOLUME_FIX}" if len(shape) == 3 else ""
    if not is_whole(values):
        problem = f"its images have the shape {shape}, and hold scores."
        raise InputError(problem, file=path, fix=f"{SHAPES} {TRUTH_FIRST}")
    if values.min() < 0 or values.max() > 1:
        if may_be_volume:
            return values
        problem = f"its images have the shape {shape}, and are not one-hot."
        raise InputError(problem, file=path, fix=SHAPES + or_volumes)
    ones = values == 1
    for axis in ends:
        if int(ones.sum()) * shape[axis] == math.prod(shape) and bool(ones.any(axis).all()):
            return (ones * 1).argmax(axis)
    # Channels that lack only the background never overlap. The slices of a structure do.
    channels = ones.swapaxes(0, ends[0])
    if may_be_volume and (
        int(channels.any(1).any(1).sum()) < 2 or int(channels.any(0).sum()) < int(ones.sum())
    ):
        return values
    raise InputError(
        f"its images have the shape {shape}, and some pixels are in no channel or in several.",
        file=path,
        fix="One-hot truth has a channel for the background. Score overlapping classes one by "
        f"one.{or_volumes}",
    )


def classes_first(scores: Array, size: tuple[int, ...]) -> Array:
    """Move the class axis first, since Keras has it last.

    The ground truth's `size` shows which axis it is. If the sizes differ, it is the shortest.
    """
    shape = tuple(scores.shape)
    if (
        len(shape) > len(size)
        and shape[1:] != size
        and (shape[:-1] == size or shape[-1] < min(shape[:-1]))
    ):
        for axis in range(len(size), 0, -1):
            scores = scores.swapaxes(axis, axis - 1)
    return scores


def channel_count(scores: Array, size: tuple[int, ...]) -> int | None:
    """None where a pixel has one value."""
    return len(classes_first(scores, size)) if scores.ndim > len(size) else None


def check_values(truth: LabelMap, prediction: LabelMap) -> None:
    for side in (truth, prediction):
        check_finite(side.values, side.file, side.record)
    if not is_whole(truth.values):
        fix = f"Resize labels only with nearest-neighbour interpolation. {TRUTH_FIRST}"
        problem = "its labels are not whole numbers."
        raise InputError(problem, file=truth.file, record=truth.record, fix=fix)


class ValueRange(NamedTuple):
    """What tells labels, probabilities and logits apart, where a pixel has one value."""

    low: float
    high: float
    whole: bool

    @classmethod
    def of(cls, values: Array) -> "ValueRange":
        return cls(float(values.min()), float(values.max()), is_whole(values))


class PixelDecoding(NamedTuple):
    channels: int | None
    notes: list[str]
    cutoff: float | None = None  # where the foreground begins, for one real value a pixel
    logits: bool = False
    volumes: bool = False

    def apply(self, truth: LabelMap, prediction: LabelMap) -> tuple[LabelMap, LabelMap]:
        """Both checked; the prediction as labels, or as scores with the classes first."""
        check_values(truth, prediction)
        values = classes_first(prediction.values, truth.values.shape)
        channels = channel_count(values, truth.values.shape)
        if truth.values.ndim != (3 if self.volumes else 2):
            problem = "the ground truth mixes volumes with images or one-hot channels."
            raise InputError(problem, file=truth.file, record=truth.record, fix=VOLUME_FIX)
        if self.cutoff is not None and channels is None:
            values = values >= np.float64(as_stored(self.cutoff, values.dtype))
        elif (
            channels != self.channels
            or self.cutoff is not None
            or not (channels or is_whole(values))
        ):
            problem = (
                "it differs from the first image in its number of channels, or in holding scores."
            )
            raise InputError(problem, file=prediction.file, record=prediction.record, fix=SHAPES)
        return truth, replace(prediction, values=values)


def cutoffs(threshold: float | None, raw: bool = False) -> tuple[float, float]:
    """For probabilities, and for logits. Raw scores have only one."""
    threshold = 0.5 if threshold is None else threshold
    with np.errstate(divide="ignore"):
        return threshold, threshold if raw else float(np.log(threshold) - np.log1p(-threshold))


def decide(
    channels: int | None,
    extents: Sequence[ValueRange],
    threshold: float | None,
    scores: str | None = None,
) -> PixelDecoding:
    """What the predictions are, once for all images, unless `scores` says it."""
    if channels or (not scores and all(extent.whole for extent in extents)):
        if threshold is not None or scores:
            flag = "--scores" if scores else "--threshold"
            raise InputError(f"{flag} needs one score for each pixel.", fix="Leave it out.")
        note = f"Read as scores for {channels} classes; the top score decides"
        return PixelDecoding(channels, [note] if channels else [])
    probability, logit = cutoffs(threshold, scores == "raw")
    if scores == "raw":
        return PixelDecoding(2, [f"Read as raw scores; foreground from {threshold:g}"], threshold)
    low, high = min(extent.low for extent in extents), max(extent.high for extent in extents)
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
    return PixelDecoding(2, [note], logit, True)
