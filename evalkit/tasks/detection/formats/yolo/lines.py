"""The lines of YOLO's label files: a class, a box or polygon, and what Ultralytics adds to them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from evalkit.errors import TRUTH_FIRST, short_repr
from evalkit.io.fields import FieldError
from evalkit.tasks.detection.fields.records import polygon_fields
from evalkit.tasks.detection.formats.label_files import NEEDS_SCORES, is_number

SLACK = 1.5  # a YOLO box may reach outside its image
POSE = " For pose lines, give the ground truth as a data.yaml with kpt_shape."
NEARLY_ALL, LEAST_POINTS = 0.9, 3


def line_values(words: list[str], truth: bool, point_values: int) -> list[float]:
    """The class, the coordinates and any score. Keypoints, and a track id, are passed over.

    `point_values` is how many numbers a pose line has after its box.
    """

    def refuse(problem: str, fix: str) -> FieldError:
        return FieldError(f"{short_repr(' '.join(words))} {problem}.", fix)

    form = "A line is 'class cx cy w h' or 'class x y x y x y...'" + (
        "." if truth else ", then the score."
    )
    if not all(map(is_number, words)) or len(words) < 5:
        raise refuse("is not a YOLO label", form)
    values = [float(word) for word in words]
    if point_values and len(values) > 7:
        if not 0 <= len(values) - 5 - point_values <= 2:
            raise refuse(
                f"does not have {point_values} numbers for its keypoints", "Check kpt_shape."
            )
        del values[5 : 5 + point_values]
    elif truth and point_values == 2:  # one keypoint
        del values[5:7]
    ends_in_id = words[-1].isdecimal() and values[-1] >= 1
    if not truth and ends_in_id and len(values) % 2 and len(values) > 5:
        values.pop()
    elif not len(values) % 2 and ends_in_id and values[-1] > 1:
        raise refuse("ends in a track id", "Delete that column." if truth else NEEDS_SCORES)
    if not truth and len(values) % 2:
        raise refuse(
            "has no score, or one number too many",
            f"{form} {NEEDS_SCORES}" + (POSE if len(values) > 7 else ""),
        )
    if truth and not len(values) % 2:
        raise refuse(
            "has one number too many", f"{form} {TRUTH_FIRST if 0 < values[-1] < 1 else ''}".strip()
        )
    if not all(-SLACK <= value <= SLACK + 0.5 for value in values[1:]) or values[0] < 0:
        raise refuse("is not in fractions of the image", f"{form} Divide by the width and height.")
    return values


def pose_values(lines: Sequence[list[str]], truth: bool) -> int:
    """How many numbers follow the box, if these are pose lines and not polygons; else 0."""
    if len({len(words) for words in lines}) != 1 or not all(
        is_number(w) for words in lines for w in words
    ):
        return 0
    rows = np.array(lines, float)
    if not truth and all(words[-1].isdecimal() for words in lines) and rows[:, -1].max() > 1:
        rows = rows[:, :-1]  # track ids
    box, rest = rows[:, 1:5], rows[:, 5:] if truth else rows[:, 5:-1]
    for step in (3, 2):
        if rest.size and rest.shape[1] % step == 0:
            points = rest.reshape(len(rows), -1, step)
            has_flags = (
                step == 3
                and np.isin(points[..., 2], (0, 1, 2)).all()
                and (points[..., 2] == 2).any()
            )
            if has_flags or (
                points.shape[1] >= LEAST_POINTS and _lie_in_boxes(points[..., :2], box)
            ):
                return rest.shape[1]
    return 0


def _lie_in_boxes(points: np.ndarray, box: np.ndarray) -> bool:
    """Whether the points lie in their boxes, as keypoints do and a polygon's corners do not."""
    centre, reach = box[:, None, :2], 0.6 * box[:, None, 2:]
    inside = (np.abs(points - centre) <= reach).all(axis=2)
    labelled = points.any(axis=2)
    size_is_inside = (np.abs(box[:, None, 2:] - centre) <= reach).all(axis=2)
    return bool(
        labelled.any() and inside[labelled].mean() >= NEARLY_ALL and size_is_inside.mean() < 0.5
    )


def coco_shape(pixels: list[float]) -> dict[str, Any]:
    """COCO's fields, from a centre and a size or from a polygon."""
    if len(pixels) == 4:
        x, y, width, height = pixels
        return {"bbox": [x - width / 2, y - height / 2, width, height]}
    return polygon_fields(pixels)


def leaves_image(x: float, y: float, width: float, height: float) -> bool:
    return max(abs(x - 0.5) + width / 2, abs(y - 0.5) + height / 2) > 0.52
