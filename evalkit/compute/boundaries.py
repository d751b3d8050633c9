"""The boundary of a mask, as boundary IoU defines it (Cheng and others, 2021)."""

import math

import numpy as np
from scipy import ndimage

from evalkit.compute.cropping import bounding_slices


def boundary(mask: np.ndarray, ratio: float) -> np.ndarray:
    """Return the mask minus its erosion by a square. Outside the image is background.

    The width of the boundary is `ratio` times the image's diagonal.
    """
    height, width = mask.shape
    reach = max(1, round(ratio * math.sqrt(height**2 + width**2)))
    band = mask.copy()
    box = bounding_slices(mask)
    if box:
        band[box] &= ~ndimage.minimum_filter(mask[box], 2 * reach + 1, mode="constant")
    return band
