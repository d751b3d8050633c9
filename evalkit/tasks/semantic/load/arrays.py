"""A tensor file as label maps: labels, or scores with a channel for each class."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from evalkit.compute.backend import Array
from evalkit.compute.score_kinds import is_float, is_whole, within_unit_range
from evalkit.errors import TRUTH_FIRST, InputError
from evalkit.io import tensors
from evalkit.io.sources import Source
from evalkit.tasks.semantic.data import LabelMap

SHAPES = (
    "Labels are (images, height, width). Scores have the classes before height and width, or "
    "after them."
)


def read_stack(source: Source, key: str | None, due: int | None = None) -> list[np.ndarray]:
    """One array for each image. A list in the file may hold images of different sizes.

    `due` is the number of true images, when the predictions are read.
    """
    truth, path = due is None, str(source)
    loaded = tensors.pick(tensors.load(source), path, labels=truth, key=key, both=False)
    if (
        isinstance(loaded, list | tuple)
        and loaded
        and all(hasattr(part, "ndim") for part in loaded)
    ):
        parts = [tensors.as_array(part, path) for part in loaded]
        single = parts[0].ndim == 3 and len(parts) == due  # each one image's scores, not a batch
        batches = [part[None] if single else part for part in parts]
    else:
        batches = [tensors.as_array(loaded, path)]
        if not truth and batches[0].shape[:1] == (0,):
            return []  # a rank that had no images
        if due == 1 and batches[0].ndim == 3 and len(batches[0]) > 1 and is_float(batches[0]):
            batches = [batches[0][None]]  # one image's scores
    return [image for batch in batches for image in images_in(np.asarray(batch), path, truth)]


def images_in(batch: Array, path: str, truth: bool) -> list[Array]:
    """The ground truth's as labels. Scores may still have their classes last."""
    if batch.ndim not in (2, 3, 4) or 0 in batch.shape:
        raise InputError(f"its shape is {tuple(batch.shape)}.", file=path, fix=SHAPES)
    return [
        one_image(values, path, truth) for values in (batch[None] if batch.ndim == 2 else batch)
    ]


def one_image(values: Array, path: str, truth: bool) -> Array:
    if values.ndim == 4 and len(values) == 1:  # a batch of one
        values = values[0]
    if values.ndim == 3 and 1 in (values.shape[0], values.shape[2]):
        return values[0] if values.shape[0] == 1 else values[..., 0]
    if values.ndim not in (2, 3) or 0 in values.shape:
        raise InputError(f"its shape is {tuple(values.shape)}.", file=path, fix=SHAPES)
    return _from_one_hot(values, path) if truth and values.ndim == 3 else values


def _from_one_hot(values: Array, path: str) -> Array:
    shape, ones = tuple(values.shape), values == 1
    if not bool((ones | (values == 0)).all()):
        are_scores = not is_whole(values)
        problem = (
            f"its images have the shape {shape}, and "
            f"{'hold scores' if are_scores else 'are not one-hot'}."
        )
        raise InputError(
            problem, file=path, fix=f"{SHAPES} {TRUTH_FIRST}" if are_scores else SHAPES
        )
    for axis in sorted((0, 2), key=shape.__getitem__):
        if bool((ones.sum(axis) == 1).all()):
            return (ones * 1).argmax(axis)
    raise InputError(
        f"its images have the shape {shape}, and some pixels are in no channel or in several.",
        file=path,
        fix="One-hot truth has a channel for the background. Score overlapping classes one by one.",
    )


def classes_first(scores: Array, size: tuple[int, ...]) -> Array:
    """Keras keeps them last. The truth's `size` shows the axis; if it differs, the shortest is."""
    shape = tuple(scores.shape)
    if len(shape) < 3 or shape[1:] == size:
        return scores
    return (
        scores.swapaxes(0, 2).swapaxes(1, 2)
        if shape[:2] == size or shape[2] < min(shape[:2])
        else scores
    )


def check_values(truth: LabelMap, prediction: LabelMap) -> None:
    for side in (truth, prediction):
        values = side.values
        if is_float(values) and not np.isfinite([float(values.min()), float(values.max())]).all():
            fix = "Find where they arise: float16 overflows at 65,504."
            raise InputError(
                "it holds NaN or infinity.", file=side.file, record=side.record, fix=fix
            )
    if not is_whole(truth.values):
        fix = f"Resize labels by nearest only. {TRUTH_FIRST}"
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

    def apply(self, truth: LabelMap, prediction: LabelMap) -> tuple[LabelMap, LabelMap]:
        """Both checked; the prediction as labels, or as scores with the classes first."""
        check_values(truth, prediction)
        values = classes_first(prediction.values, truth.values.shape)
        channels = len(values) if values.ndim == 3 else None
        if self.cutoff is not None and channels is None:
            values = values >= self.cutoff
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


def cutoffs(threshold: float | None) -> tuple[float, float]:
    """For probabilities, and for logits."""
    threshold = 0.5 if threshold is None else threshold
    with np.errstate(divide="ignore"):
        return threshold, float(np.log(threshold) - np.log1p(-threshold))


def decide(
    channels: int | None, extents: Sequence[ValueRange], threshold: float | None
) -> PixelDecoding:
    """What the predictions are, once for all images."""
    if all(extent.whole for extent in extents):
        if threshold is not None:
            raise InputError("--threshold needs one score for each pixel.", fix="Leave it out.")
        note = f"Read as scores for {channels} classes; the top score decides"
        return PixelDecoding(channels, [note] if channels else [])
    probability, logit = cutoffs(threshold)
    if all(within_unit_range(extent.low, extent.high) for extent in extents):
        return PixelDecoding(
            2, [f"Read as probabilities; foreground from {probability:g}"], probability
        )
    if min(extent.low for extent in extents) >= 0:
        highest = max(extent.high for extent in extents)
        problem = (
            f"the predictions run from 0 or more to {highest:.4g}, so they are neither "
            "probabilities nor logits."
        )
        raise InputError(problem, fix="Divide them by their full scale, such as 255.")
    return PixelDecoding(
        2, [f"Read as logits; foreground from probability {probability:g}"], logit, True
    )
