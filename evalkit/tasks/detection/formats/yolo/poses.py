"""The keypoints on YOLO's pose lines, and telling such lines from polygons."""

import numpy as np

from evalkit.errors import InputError
from evalkit.io.lines.lines import Lines
from evalkit.tasks.detection.data.raw import NumberLists
from evalkit.tasks.detection.formats.yolo.dataset import Skeleton
from evalkit.tasks.detection.formats.yolo.lines import AFTER_POINTS, BEFORE_POINTS, SLACK
from evalkit.tasks.detection.protocols import PERSON_SIGMAS

BODY_SHARE = 0.53  # the share of its box that a body covers; Ultralytics scales OKS by that area
PERSON = Skeleton(len(PERSON_SIGMAS), 3)
LEAST_POINTS = 3  # with fewer, their places do not tell keypoints from corners
MOST_POINTS = 0.8  # the share of keypoints that lie in their box, at least
CONFIDENT = 0.5  # a model puts the points that it does not see anywhere


def true_skeleton(declared: Skeleton, lines: Lines, path: str) -> Skeleton:
    """The skeleton of the data.yaml, or else COCO's if the lines have its length."""
    if declared.points:
        return declared
    if len(lines) and (lines.count == BEFORE_POINTS + PERSON.length).all():
        return PERSON
    fix = "Give the ground truth as a data.yaml with kpt_shape, such as [17, 3]."
    raise InputError("it does not say how many keypoints an object has.", file=path, fix=fix)


def predicted_skeleton(true: Skeleton, lines: Lines) -> Skeleton:
    """A model may write two or three values a point, whatever the ground truth has."""
    other_values = 2 if true.values == 3 else 3
    for values in (true.values, other_values):
        after_points = lines.count - BEFORE_POINTS - true.points * values
        if ((after_points > 0) & (after_points <= AFTER_POINTS)).all():
            return true._replace(values=values)
    return true


def keypoints(lines: Lines, skeleton: Skeleton, size: np.ndarray, is_truth: bool) -> NumberLists:
    """Each line's x, y and visibility of every point, in pixels. `size` is (lines, 2)."""
    least_count = BEFORE_POINTS + skeleton.length + (0 if is_truth else 1)
    lines.refuse(
        lines.count < least_count,
        f"it does not have {skeleton.length} numbers for its keypoints.",
        "Give the predictions of a pose model, and check kpt_shape.",
    )
    written = lines.values(BEFORE_POINTS, skeleton.length)
    written = written.reshape(len(lines), skeleton.points, skeleton.values)
    place = written[..., :2]
    visibility = written[..., 2] if skeleton.values == 3 else (place >= 0).all(axis=2)
    is_far = (visibility > 0) & (np.abs(place) > 2 * SLACK).any(axis=2)
    lines.refuse(
        is_far.any(axis=1) | ~np.isfinite(written).all(axis=(1, 2)),
        "its keypoints are not in fractions of the image.",
        "Divide by the width and height.",
    )
    points = np.dstack([place * size[:, None], visibility])
    return NumberLists.of_rows(points.reshape(len(lines), 3 * skeleton.points))


def pose_values(lines: Lines, is_truth: bool) -> int:
    """How many numbers follow the box, if these are pose lines and not polygons; else 0."""
    if not len(lines) or np.ptp(lines.count) or not lines.are_numbers().all():
        return 0
    rows = lines.values(0, int(lines.count[0]))
    if not is_truth:
        has_track_ids = lines.is_digits(-1).all() and rows[:, -1].max() > 1
        rows = rows[:, : -2 if has_track_ids else -1]
    box = rows[:, 1:BEFORE_POINTS]
    rest = rows[:, BEFORE_POINTS:]
    for step in (3, 2):
        if rest.size and rest.shape[1] % step == 0:
            points = rest.reshape(len(rows), -1, step)
            if _have_flags(points) or _lie_in_boxes(points, box):
                return rest.shape[1]
    return 0


def _have_flags(points: np.ndarray) -> bool:
    """Whether the third value of each point is COCO's visibility."""
    flags = points[..., 2:]
    return bool(((flags == 0) | (flags == 1) | (flags == 2)).all() and (flags == 2).any())


def _lie_in_boxes(points: np.ndarray, box: np.ndarray) -> bool:
    """Whether the first four numbers are a box around the points, and not two of their corners.

    Two corners of a polygon lie near each other, and on its outline. A box's centre lies amid its
    keypoints, and its size, read as a point, lies anywhere.
    """
    place = points[..., :2]
    is_seen = np.any(place, axis=2) & np.all(points[..., 2:] >= CONFIDENT, axis=2)
    if points.shape[1] < LEAST_POINTS or not is_seen.any():
        return False
    centre = box[:, :2]
    reach = 0.6 * box[:, 2:]
    is_inside = (np.abs(place - centre[:, None]) <= reach[:, None]).all(axis=2)
    if is_inside[is_seen].mean() < MOST_POINTS:
        return False
    size_is_apart = (np.abs(box[:, 2:] - centre) > reach).any(axis=1)
    low = place.min(axis=1, where=is_seen[..., None], initial=SLACK)
    high = place.max(axis=1, where=is_seen[..., None], initial=-SLACK)
    centre_is_amid = (np.abs(centre - (low + high) / 2) <= 0.25 * (high - low)).all(axis=1)
    return bool((size_is_apart | centre_is_amid).mean() > 0.5)
