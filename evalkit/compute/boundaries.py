"""The boundary of a mask, as boundary IoU defines it (Cheng and others, 2021)."""

import math

import numpy as np
from scipy import ndimage


def boundary(mask: np.ndarray, ratio: float) -> np.ndarray:
    """The mask less its erosion by a square. Outside the image is background."""
    height, width = mask.shape
    reach = max(1, round(ratio * math.sqrt(height**2 + width**2)))
    rows, columns = (np.flatnonzero(mask.any(axis)) for axis in (1, 0))
    band = mask.copy()
    if len(rows):
        box = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
        band[box] &= ~ndimage.minimum_filter(mask[box], 2 * reach + 1, mode="constant")
    return band
