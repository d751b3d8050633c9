"""Distances between the surfaces of two structures, in images and volumes."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from evalkit.compute.arrays import even_blocks
from evalkit.compute.cropping import bounding_slices
from evalkit.compute.threads import map_on_threads

# A header holds 0.8 as 0.80000001, and one voxel must still be within a tolerance of 0.8.
TOLERANCE_SLACK = 1 + 1e-6
NEAR = 6  # voxels
POINTS_AT_ONCE = 1 << 14  # so that an interrupt is noticed soon
VOXELS_FOR_ONE_SEARCH = 200  # a transform covers this many in the time of a search from afar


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
    """A tree finds a near point quickly. From deep inside a surface, it must try most of them."""
    tree = KDTree(others * spacing, leafsize=32, balanced_tree=False)

    def search(points: np.ndarray, reach: float) -> np.ndarray:
        distances = np.full(len(points), np.inf)
        for block in even_blocks(len(points), POINTS_AT_ONCE):
            _, nearest = tree.query(
                points[block] * spacing, distance_upper_bound=reach, workers=threads
            )
            is_found = nearest < len(others)
            offsets = points[block][is_found] - others[nearest[is_found]]
            distances[block][is_found] = np.linalg.norm(offsets * spacing, axis=1)
        return distances

    distances = search(points, NEAR * spacing.max())
    is_far = np.isinf(distances)
    far = points[is_far]
    if len(far):
        low = np.minimum(far.min(axis=0), others.min(axis=0))
        shape = np.maximum(far.max(axis=0), others.max(axis=0)) - low + 1
        if len(far) * VOXELS_FOR_ONE_SEARCH > shape.prod():
            distances[is_far] = _by_transform(far - low, others - low, shape, spacing, threads)
        else:
            distances[is_far] = search(far, np.inf)
    return distances


def _by_transform(
    points: np.ndarray, others: np.ndarray, shape: np.ndarray, spacing: np.ndarray, threads: int
) -> np.ndarray:
    """The distances by a distance transform of each slice, which needs little memory."""
    from scipy.ndimage import distance_transform_edt

    if len(shape) == 2:  # an image is a volume of one slice
        points, others = (np.insert(side, 0, 0, axis=1) for side in (points, others))
        shape = np.insert(shape, 0, 1)
        spacing = np.insert(spacing, 0, 1)
    axes = np.argsort(shape, kind="stable")  # so that there are few slices
    points = points[:, axes]
    others = others[:, axes]
    depth, *plane = shape[axes]
    spacing = spacing[axes]
    place_in_plane = np.ravel_multi_index((points[:, 1], points[:, 2]), plane)
    slice_of_point = points[:, 0].copy()
    others = others[np.argsort(others[:, 0], kind="stable")]
    slice_starts = others[:, 0].searchsorted(np.arange(depth + 1))

    def squares_to_slice(number: int) -> np.ndarray:
        is_apart = np.ones(plane, bool)
        _, row, column = others[slice_starts[number] : slice_starts[number + 1]].T
        is_apart[row, column] = False
        nearest = distance_transform_edt(
            is_apart, spacing[1:], return_distances=False, return_indices=True
        )
        in_plane = (((nearest - np.indices(plane)) * spacing[1:, None, None]) ** 2).sum(axis=0)
        across = ((np.arange(depth) - number) * spacing[0]) ** 2
        return in_plane.take(place_in_plane) + across.take(slice_of_point)

    least = np.full(len(points), np.inf)
    filled_slices = np.flatnonzero(np.diff(slice_starts)).tolist()
    for squares in map_on_threads(squares_to_slice, filled_slices, threads):
        np.minimum(least, squares, out=least)
    return np.sqrt(least)
