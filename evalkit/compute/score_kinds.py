"""Telling class indices, probabilities and logits apart by their values."""

import numpy as np

from evalkit.compute.backend import Array
from evalkit.errors import InputError

RANGE_TOLERANCE = 1e-3
SUM_TOLERANCE = 1e-2  # for a row of probabilities


def is_float(array: Array) -> bool:
    return "float" in str(array.dtype)  # true of NumPy's names and of torch's


def is_whole(array: Array) -> bool:
    return not is_float(array) or bool((array == array.round()).all())


def check_finite(pixels: Array, file: str, record: str) -> None:
    if is_float(pixels) and not np.isfinite([float(pixels.min()), float(pixels.max())]).all():
        fix = "Find where they arise: float16 overflows at 65,504."
        raise InputError("it holds NaN or infinity.", file=file, record=record, fix=fix)


def within_unit_range(low: float, high: float) -> bool:
    return bool(float(low) >= -RANGE_TOLERANCE and float(high) <= 1 + RANGE_TOLERANCE)


def as_stored(threshold: float, dtype: np.dtype) -> float:
    """A stored 0.7 must reach a threshold of 0.7, though float32 holds it as 0.69999999."""
    fits = dtype.kind == "f" and abs(threshold) <= float(np.finfo(dtype).max)
    return float(dtype.type(threshold)) if fits else threshold
