"""Quadrilaterals as (n, 4, 2) corners: their order, their areas and their exact IoU."""

import numpy as np

FLAT = 1e-3  # a cross product this small, relative to the size squared, is only rounding


def from_rotated(boxes: np.ndarray, radians: np.ndarray) -> np.ndarray:
    """From (n, 4) cx, cy, w, h. The angle turns x towards y, which is clockwise on the screen."""
    cos, sin, (x, y, width, height) = np.cos(radians) / 2, np.sin(radians) / 2, boxes.T
    corners = np.empty((len(boxes), 4, 2))
    for axis, (centre, along, across) in enumerate(
        ((x, width * cos, -height * sin), (y, width * sin, height * cos))
    ):
        for corner, offset in enumerate((along + across, across - along)):
            corners[:, corner, axis], corners[:, corner + 2, axis] = (
                centre + offset,
                centre - offset,
            )
    return corners


def _cross(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> np.ndarray:
    """Twice the signed area of triangles."""
    (ax, ay), (bx, by), (cx, cy) = (np.moveaxis(point, -1, 0) for point in (a, b, c))
    return (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)


def areas(corners: np.ndarray) -> np.ndarray:
    """Signed, for polygons of any number of corners."""
    return _cross(corners[:, :1], corners[:, 1:-1], corners[:, 2:]).sum(axis=1) / 2


def extents(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(n, 2) the lowest and the highest x and y."""
    a, b, c, d = corners.swapaxes(0, 1)
    return np.minimum(np.minimum(a, b), np.minimum(c, d)), np.maximum(
        np.maximum(a, b), np.maximum(c, d)
    )


def normalise(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Reorder them in place, so that areas are positive and only a first corner points inward.

    Returns the areas, and which of them cross themselves.
    """
    turns = np.stack([_cross(*(corners[:, (n + k) % 4] for k in (-1, 0, 1))) for n in range(4)])
    area = (turns[1] + turns[3]) / 2
    turns *= np.where(area < 0, -1, 1)
    inward = turns < 0
    concave = np.flatnonzero(inward.any(axis=0))
    first = inward[:, concave].argmax(axis=0)
    corners[concave] = corners[concave[:, None], (first[:, None] + np.arange(4)) % 4]
    clockwise = np.flatnonzero(area < 0)
    corners[clockwise, 1], corners[clockwise, 3] = corners[clockwise, 3], corners[clockwise, 1]
    crossing = inward.sum(axis=0) > 1
    rows = np.flatnonzero(crossing)
    low, high = extents(corners[rows])
    flat = rows[abs(turns[:, rows]).max(axis=0) <= FLAT * ((high - low) ** 2).sum(axis=1)]
    corners[flat, 1], corners[flat, 3] = corners[flat, 0], corners[flat, 2]
    area[flat], crossing[flat] = 0, False
    return abs(area), crossing


def from_leftmost(corners: np.ndarray) -> np.ndarray:
    """Normalised corners, with each convex shape beginning at its leftmost one."""
    first = np.lexsort((corners[..., 1], corners[..., 0]))[:, 0] * ~_is_concave(corners)
    return np.take_along_axis(corners, (first[:, None, None] + np.arange(4)[:, None]) % 4, axis=1)


def _is_concave(corners: np.ndarray) -> np.ndarray:
    return _cross(corners[:, 3], corners[:, 0], corners[:, 1]) < 0


def _area_within(polygon: np.ndarray, window: np.ndarray) -> np.ndarray:
    """Of the part within a convex window, by Sutherland and Hodgman's clipping.

    A corner that is cut off moves onto the cutting line, where it adds no area. So all rows keep
    the same number of corners.
    """
    for side in range(window.shape[1]):
        start, stop = window[:, side, None], window[:, (side + 1) % window.shape[1], None]
        depth = _cross(start, stop, polygon)[..., None]
        following, next_depth = np.roll(polygon, -1, axis=1), np.roll(depth, -1, axis=1)
        crosses = (depth >= 0) != (next_depth >= 0)
        cut = (polygon * next_depth - following * depth) / np.where(crosses, next_depth - depth, 1)
        kept = np.where(depth >= 0, polygon, start)
        polygon = np.stack([kept, np.where(crosses, cut, kept)], axis=2)
        polygon = polygon.reshape(len(window), 2 * polygon.shape[1], 2)
    return areas(polygon)


def quadrilateral_iou(predicted: np.ndarray, true: np.ndarray, crowd: np.ndarray) -> np.ndarray:
    """Row by row, for normalised corners. Against a crowd, the union is the detection alone."""
    within = _area_within(predicted, true)
    concave = _is_concave(true)
    halves = (
        _area_within(predicted[concave], true[concave][:, half]) for half in ([0, 1, 2], [0, 2, 3])
    )
    within[concave] = sum(halves)
    own, other = areas(predicted), areas(true)
    common = np.minimum(within, np.minimum(own, other)).clip(0)
    return common / np.where(common > 0, np.where(crowd, own, own + other - common), 1.0)
