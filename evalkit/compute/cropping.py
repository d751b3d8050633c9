"""The part of an image or a volume that a mask covers."""

import numpy as np


def bounding_slices(mask: np.ndarray) -> tuple[slice, ...] | None:
    """Return the slices of the smallest box around the mask, or None if the mask is empty."""
    box: tuple[slice, ...] = ()
    for axis in range(mask.ndim):  # each axis searches only what the earlier ones left
        other_axes = tuple(other for other in range(mask.ndim) if other != axis)
        used = np.flatnonzero(mask[box].any(other_axes))
        if not len(used):
            return None
        box += (slice(used[0], used[-1] + 1),)
    return box
