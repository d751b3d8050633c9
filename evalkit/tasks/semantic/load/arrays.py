"""A tensor file as label maps: labels, or scores with a channel for each class."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evalkit.compute.backend import Array
from evalkit.compute.score_kinds import is_float, is_whole, within_unit_range
from evalkit.errors import TRUTH_FIRST, InputError
from evalkit.io import tensors
from evalkit.io.sources import Source
from evalkit.tasks.semantic.data import LabelMap

SHAPES = "Labels are (images, height, width); scores are (images, classes, height, width)."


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


def images_in(batch: Array, path: str, truth: bool) -> Array:
    if batch.ndim not in (2, 3, 4) or 0 in batch.shape:
        raise InputError(f"its shape is {batch.shape}.", file=path, fix=SHAPES)
    if batch.ndim == 4 and batch.shape[1] == 1:
        return batch[:, 0]
    if batch.ndim == 4 and truth:
        fix = f"{TRUTH_FIRST} For one-hot truth, take argmax(1)."
        raise InputError(f"its shape is {batch.shape}, as that of scores is.", file=path, fix=fix)
    return batch[None] if batch.ndim == 2 else batch


def check_values(truth: LabelMap, prediction: LabelMap) -> None:
    for side in (truth, prediction):
        values = side.values
        if is_float(values) and not np.isfinite([float(values.min()), float(values.max())]).all():
            fix = "Find where they arise: float16 overflows at 65,504."
            raise InputError(
                "it holds NaN or infinity.", file=side.file, record=side.record, fix=fix
            )
    if not is_whole(truth.values):
        fix = f"{TRUTH_FIRST} Resize labels by nearest only."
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
    return PixelDecoding(
        2, [f"Read as logits; foreground from probability {probability:g}"], logit, True
    )
