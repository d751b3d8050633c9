"""A tensor file as label maps: labels, or scores with a channel for each class."""

import numpy as np

from evalkit.core.errors import TRUTH_FIRST, InputError
from evalkit.core.scores import is_whole, within_unit_range
from evalkit.readers import arrays

SHAPES = "Labels are (images, height, width); scores are (images, classes, height, width)."


def read_stack(path: str, key: str | None, due: int | None = None) -> list[np.ndarray]:
    """One array for each image. A list in the file may hold images of different sizes.

    `due` is the number of true images, when the predictions are read.
    """
    truth = due is None
    held = arrays.pick(arrays.load(path), path, labels=truth, key=key, both=False)
    if isinstance(held, list | tuple) and held and all(hasattr(part, "ndim") for part in held):
        parts = [arrays.as_array(part, path) for part in held]
        single = parts[0].ndim == 3 and len(parts) == due  # each one image's scores, not a batch
        batches = [part[None] if single else part for part in parts]
    else:
        batches = [arrays.as_array(held, path)]
    images = [image for batch in batches for image in _images(np.asarray(batch), path, truth)]
    if len({image.shape[:-2] for image in images}) > 1:
        raise InputError("its images differ in their number of channels.", file=path, fix=SHAPES)
    return images


def _images(batch: np.ndarray, path: str, truth: bool) -> np.ndarray:
    if batch.ndim not in (2, 3, 4) or not batch.size:
        raise InputError(f"its shape is {batch.shape}.", file=path, fix=SHAPES)
    if batch.ndim == 4 and batch.shape[1] == 1:
        return batch[:, 0]
    if batch.ndim == 4 and truth:
        fix = f"{TRUTH_FIRST} For one-hot truth, take argmax(1)."
        raise InputError(f"its shape is {batch.shape}, as that of scores is.", file=path, fix=fix)
    return batch[None] if batch.ndim == 2 else batch


def foreground_cutoff(
    images: list[np.ndarray], threshold: float | None
) -> tuple[float, str] | None:
    """For predictions of one real value a pixel: where the foreground begins, and a note on it."""
    if images[0].ndim == 3 or images[0].dtype.kind != "f" or all(map(is_whole, images)):
        return None
    threshold = 0.5 if threshold is None else threshold
    if all(within_unit_range(image.min(), image.max()) for image in images):
        return threshold, f"Read as probabilities; foreground from {threshold:g}"
    with np.errstate(divide="ignore"):
        logit = float(np.log(threshold) - np.log1p(-threshold))
    return logit, f"Read as logits; foreground from probability {threshold:g}"
