"""The part of an image or a volume that a mask covers."""

import numpy as np


def bounding_slices(mask: np.ndarray) -> tuple[slice, ...] | None:
    """For each axis, from the mask's first pixel to its last. None if it is empty."""
    box: tuple[slice, ...] = ()
    for axis in range(mask.ndim):  # each axis searches only what the earlier ones left
        used = np.flatnonzero(mask[box].any(tuple(n for n in range(mask.ndim) if n != axis)))
        if not len(used):
            return None
        box += (slice(used[0], used[-1] + 1),)
    return box
