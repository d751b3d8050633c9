"""Telling class indices, probabilities and logits apart by their values."""

import numpy as np

RANGE_TOLERANCE = 1e-3


def is_whole(array: np.ndarray) -> bool:
    return array.dtype.kind != "f" or bool((array == np.floor(array)).all())


def within_unit_range(low: float, high: float) -> bool:
    return bool(float(low) >= -RANGE_TOLERANCE and float(high) <= 1 + RANGE_TOLERANCE)
