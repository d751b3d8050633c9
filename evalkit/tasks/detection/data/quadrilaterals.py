"""Quadrilaterals as (n, 4, 2) corners: their order, their areas and their exact IoU."""

import numpy as np

FLAT = 1e-3  # a cross product this small, relative to the size squared, is only rounding


def from_rotated(boxes: np.ndarray, radians: np.ndarray) -> np.ndarray:
    """From (n, 4) cx, cy, w, h. The angle turns x towards y, which is clockwise on the screen."""
    x, y, width, height = boxes.T
    half_cos = np.cos(radians) / 2
    half_sin = np.sin(radians) / 2
    corners = np.empty((len(boxes), 4, 2))

    def fill_axis(axis: int, centre: np.ndarray, along: np.ndarray, across: np.ndarray) -> None:
        """`along` and `across` are the parts of half the width and half the height on this axis."""
        for corner, offset in enumerate((along + across, across - along)):
            corners[:, corner, axis] = centre + offset
            corners[:, corner + 2, axis] = centre - offset

    fill_axis(0, x, along=width * half_cos, across=-height * half_sin)
    fill_axis(1, y, along=width * half_sin, across=height * half_cos)
    return corners


def areas(corners: np.ndarray) -> np.ndarray:
    """The signed areas of polygons with any number of corners, as a fan of triangles."""
    return _cross(corners[:, :1], corners[:, 1:-1], corners[:, 2:]).sum(axis=1) / 2


def extents(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(n, 2) the lowest x and y, and (n, 2) the highest."""
    a, b, c, d = corners.swapaxes(0, 1)
    low = np.minimum(np.minimum(a, b), np.minimum(c, d))
    high = np.maximum(np.maximum(a, b), np.maximum(c, d))
    return low, high


def normalise(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Reorder corners in place, so that areas are positive and only a first corner points inward.

    This returns the areas, and whether each shape crosses itself.
    """
    turns = np.stack(
        [_cross(corners[:, n - 1], corners[:, n], corners[:, (n + 1) % 4]) for n in range(4)]
    )
    area = (turns[1] + turns[3]) / 2
    turns *= np.where(area < 0, -1, 1)
    is_inward = turns < 0

    concave = np.flatnonzero(is_inward.any(axis=0))
    first = is_inward[:, concave].argmax(axis=0)
    corners[concave] = corners[concave[:, None], (first[:, None] + np.arange(4)) % 4]
    backwards = np.flatnonzero(area < 0)
    corners[backwards[:, None], [1, 3]] = corners[backwards[:, None], [3, 1]]

    # Corners that lie on one line may seem to cross by rounding. Such a shape becomes that line.
    is_crossing = is_inward.sum(axis=0) > 1
    crossing = np.flatnonzero(is_crossing)
    low, high = extents(corners[crossing])
    size_squared = ((high - low) ** 2).sum(axis=1)
    flat = crossing[abs(turns[:, crossing]).max(axis=0) <= FLAT * size_squared]
    corners[flat, 1] = corners[flat, 0]
    corners[flat, 3] = corners[flat, 2]
    area[flat] = 0
    is_crossing[flat] = False
    return abs(area), is_crossing


def from_leftmost(corners: np.ndarray) -> np.ndarray:
    """Normalised corners, with each convex shape beginning at its leftmost one."""
    first = np.lexsort((corners[..., 1], corners[..., 0]))[:, 0]
    first[_is_concave(corners)] = 0
    order = (first[:, None] + np.arange(4)) % 4
    return np.take_along_axis(corners, order[:, :, None], axis=1)


def quadrilateral_iou(preds: np.ndarray, truth: np.ndarray, crowd: np.ndarray) -> np.ndarray:
    """Row by row, for normalised corners. Against a crowd, the union is the detection alone."""
    within = _area_within(preds, truth)
    # Clipping needs a convex window, so a concave one is cut in two at its inward corner.
    is_concave = _is_concave(truth)
    within[is_concave] = sum(
        _area_within(preds[is_concave], truth[is_concave][:, triangle])
        for triangle in ([0, 1, 2], [0, 2, 3])
    )
    pred_area = areas(preds)
    truth_area = areas(truth)
    common = np.minimum(within, np.minimum(pred_area, truth_area)).clip(0)
    union = np.where(crowd, pred_area, pred_area + truth_area - common)
    return common / np.where(common > 0, union, 1.0)


def _cross(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> np.ndarray:
    """Twice the signed area of the triangles a, b, c."""
    ax, ay = np.moveaxis(a, -1, 0)
    bx, by = np.moveaxis(b, -1, 0)
    cx, cy = np.moveaxis(c, -1, 0)
    return (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)


def _is_concave(corners: np.ndarray) -> np.ndarray:
    return _cross(corners[:, 3], corners[:, 0], corners[:, 1]) < 0


def _area_within(polygon: np.ndarray, window: np.ndarray) -> np.ndarray:
    """The area of the part within a convex window, by Sutherland and Hodgman's clipping.

    The steps are those of the native core, in their order, so that both give the same bits. Each
    row is padded with copies of its last corner, which add no area.
    """
    rows = np.arange(len(polygon))[:, None]
    is_corner = np.ones(polygon.shape[:2], bool)  # and not padding
    sides = window.shape[1]
    for side in range(sides):
        start = window[:, side, None]
        stop = window[:, (side + 1) % sides, None]
        depth = _cross(start, stop, polygon)  # negative outside this side
        previous = np.roll(polygon, 1, axis=1)
        previous_depth = np.roll(depth, 1, axis=1)
        crosses = (depth >= 0) != (previous_depth >= 0)
        span = np.where(crosses, depth - previous_depth, 1)[..., None]
        cut = (previous * depth[..., None] - polygon * previous_depth[..., None]) / span
        width = 2 * polygon.shape[1]
        candidates = np.stack([cut, polygon], axis=2).reshape(len(rows), width, 2)
        is_kept = np.stack([crosses, is_corner & (depth >= 0)], axis=2).reshape(len(rows), width)
        count = is_kept.sum(axis=1, keepdims=True)
        slots = np.arange(count.max(initial=1))
        kept_first = np.argsort(~is_kept, axis=1, kind="stable")
        polygon = candidates[rows, kept_first[rows, np.minimum(slots, (count - 1).clip(0))]]
        is_corner = slots < count
    twice = np.zeros(len(polygon))
    for corner in range(2, polygon.shape[1]):
        twice += _cross(polygon[:, 0], polygon[:, corner - 1], polygon[:, corner])
    return twice / 2
