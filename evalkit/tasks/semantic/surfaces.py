"""Distances between the surfaces of two structures, in images and volumes."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from evalkit.compute.cropping import bounding_slices


class SurfaceDistances(NamedTuple):
    hd: float
    hd95: float
    assd: float
    nsd: float


def surface_points(mask: np.ndarray) -> np.ndarray:
    """(points, axes) the voxels that share a face with the outside, or with the image's edge."""
    box = bounding_slices(mask)
    assert box is not None
    mask, corner = mask[box], [side.start for side in box]
    middle = (slice(1, -1),) * mask.ndim
    inner = mask[middle].copy()
    for axis in range(mask.ndim):
        for side in (slice(None, -2), slice(2, None)):
            inner &= mask[(*middle[:axis], side, *middle[axis + 1 :])]
    surface = mask.copy()
    surface[middle] &= ~inner
    return np.stack(np.unravel_index(np.flatnonzero(surface), surface.shape), axis=1) + corner


def surface_distances(
    true: np.ndarray, predicted: np.ndarray, spacing: np.ndarray, tolerance: float, threads: int
) -> SurfaceDistances:
    """For two masks that are not empty. A `tolerance` of NaN gives no surface Dice."""
    ours, theirs = surface_points(true), surface_points(predicted)
    there, back = (_nearest(*pair, spacing, threads) for pair in ((ours, theirs), (theirs, ours)))
    both = np.concatenate([there, back])
    # A header holds 0.8 as 0.80000001, and one voxel must still be within a tolerance of 0.8.
    within = (both <= tolerance * (1 + 1e-6)).mean() if tolerance >= 0 else np.nan
    hd95 = max(np.percentile(there, 95), np.percentile(back, 95))
    return SurfaceDistances(float(both.max()), float(hd95), float(both.mean()), float(within))


def _nearest(
    points: np.ndarray, others: np.ndarray, spacing: np.ndarray, threads: int
) -> np.ndarray:
    tree = KDTree(others * spacing, leafsize=32, balanced_tree=False)
    _, nearest = tree.query(points * spacing, workers=threads)
    return np.linalg.norm((points - others[nearest]) * spacing, axis=1)
