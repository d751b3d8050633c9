"""Distances between the surfaces of two structures, in images and volumes."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from evalkit.compute.cropping import bounding_slices

# A header holds 0.8 as 0.80000001, and one voxel must still be within a tolerance of 0.8.
TOLERANCE_SLACK = 1 + 1e-6


class SurfaceDistances(NamedTuple):
    """The measures of one structure, defined as in MONAI."""

    hd: float  # the Hausdorff distance
    hd95: float  # its 95th percentile, in the worse direction
    assd: float  # the average symmetric surface distance
    nsd: float  # the normalised surface Dice


def surface_points(mask: np.ndarray) -> np.ndarray:
    """The coordinates of each voxel that shares a face with the outside or the image's edge."""
    box = bounding_slices(mask)
    assert box is not None
    cropped = mask[box]
    middle = (slice(1, -1),) * mask.ndim
    is_inner = cropped[middle].copy()
    for axis in range(mask.ndim):
        for neighbours in (slice(None, -2), slice(2, None)):
            is_inner &= cropped[(*middle[:axis], neighbours, *middle[axis + 1 :])]
    surface = cropped.copy()
    surface[middle] &= ~is_inner
    points = np.stack(np.unravel_index(np.flatnonzero(surface), surface.shape), axis=1)
    corner = [side.start for side in box]
    return points + corner


def surface_distances(
    true: np.ndarray, predicted: np.ndarray, spacing: np.ndarray, tolerance: float, threads: int
) -> SurfaceDistances:
    """The measures of two masks that are not empty. A `tolerance` of NaN gives no surface Dice."""
    true_points = surface_points(true)
    pred_points = surface_points(predicted)
    from_truth = _distances_to_nearest(true_points, pred_points, spacing, threads)
    from_preds = _distances_to_nearest(pred_points, true_points, spacing, threads)
    both = np.concatenate([from_truth, from_preds])
    within = (both <= tolerance * TOLERANCE_SLACK).mean() if tolerance >= 0 else np.nan
    hd95 = max(np.percentile(from_truth, 95), np.percentile(from_preds, 95))
    return SurfaceDistances(float(both.max()), float(hd95), float(both.mean()), float(within))


def _distances_to_nearest(
    points: np.ndarray, others: np.ndarray, spacing: np.ndarray, threads: int
) -> np.ndarray:
    tree = KDTree(others * spacing, leafsize=32, balanced_tree=False)
    _, nearest = tree.query(points * spacing, workers=threads)
    return np.linalg.norm((points - others[nearest]) * spacing, axis=1)
