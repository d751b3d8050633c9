"""Telling class indices, probabilities and logits apart by their values."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from evalkit.compute.backend import Array
from evalkit.errors import InputError

RANGE_TOLERANCE = 1e-3  # by which a probability may lie outside 0 to 1
SUM_TOLERANCE = 1e-2  # by which a row of probabilities may miss a sum of 1
STORED_TYPE = "stored_type"  # a key of a dtype's metadata


def is_float(array: Array) -> bool:
    """Whether an array or a tensor has a floating-point type."""
    return "float" in str(array.dtype)  # true of NumPy's names and of torch's


def is_whole(array: Array) -> bool:
    """Whether every value is a whole number, whatever the type."""
    return not is_float(array) or bool((array == array.round()).all())


def check_finite(pixels: Array, file: str, record: str) -> None:
    """Refuse pixels that hold NaN or infinity."""
    if is_float(pixels) and not np.isfinite([float(pixels.min()), float(pixels.max())]).all():
        fix = "Find where they arise: float16 overflows at 65,504."
        raise InputError("it holds NaN or infinity.", file=file, record=record, fix=fix)


def within_unit_range(low: float, high: float) -> bool:
    """Whether values from `low` to `high` could be probabilities."""
    return bool(float(low) >= -RANGE_TOLERANCE and float(high) <= 1 + RANGE_TOLERANCE)


def widened_dtype(stored_type: str) -> np.dtype:
    """float32, with a record of the narrower type that the values had, such as "bfloat16".

    Views, selections and copies of an array keep the record, which `as_stored` reads.
    """
    return np.dtype(np.float32, metadata={STORED_TYPE: stored_type})


def as_stored(threshold: float, dtype: Any) -> float:
    """Round a threshold as the scores were rounded when they were stored.

    A stored 0.7 must reach a threshold of 0.7, though float32 holds it as 0.69999999. `dtype` is
    NumPy's or torch's.
    """
    record = getattr(dtype, "metadata", None) or {}
    name = record.get(STORED_TYPE) or str(dtype).removeprefix("torch.")
    if "float" not in name:
        return threshold
    if hasattr(np, name):
        fits = abs(threshold) <= float(np.finfo(name).max)
        return float(np.dtype(name).type(threshold)) if fits else threshold

    import torch  # the scores came from it

    narrow_type = getattr(torch, name)
    if abs(threshold) > torch.finfo(narrow_type).max:
        return threshold
    return float(torch.tensor(threshold, dtype=torch.float64, device="cpu").to(narrow_type))


def reaching_thresholds(scores: np.ndarray, thresholds: Iterable[float]) -> np.ndarray:
    """Scores that were float32, as float64. One that was stored as a threshold still reaches it."""
    widened = scores.astype(np.float64)
    for threshold in sorted(thresholds):
        stored = as_stored(threshold, np.dtype(np.float32))
        if stored < threshold:
            widened[scores == stored] = threshold
    return widened
