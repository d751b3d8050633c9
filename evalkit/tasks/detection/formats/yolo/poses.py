"""The keypoints on YOLO's pose lines."""

from collections.abc import Sequence
from typing import Any

from evalkit.errors import InputError
from evalkit.io.fields import FieldError
from evalkit.tasks.detection.formats.yolo.dataset import Skeleton
from evalkit.tasks.detection.formats.yolo.lines import SLACK
from evalkit.tasks.detection.protocols import PERSON_SIGMAS
from evalkit.tasks.detection.settings.box_conventions import Size

BODY_SHARE = 0.53  # the share of its box that a body covers; Ultralytics scales OKS by that area
BEFORE_POINTS = 5  # the class and the box
PERSON = Skeleton(len(PERSON_SIGMAS), 3)


def true_skeleton(declared: Skeleton, lines: Sequence[list[str]], path: str) -> Skeleton:
    if declared.points:
        return declared
    if {len(words) for words in lines} == {BEFORE_POINTS + PERSON.length}:
        return PERSON
    fix = "Give the ground truth as a data.yaml with kpt_shape, such as [17, 3]."
    raise InputError("it does not say how many keypoints an object has.", file=path, fix=fix)


def predicted_skeleton(true: Skeleton, lines: Sequence[list[str]]) -> Skeleton:
    """A model may write two or three values a point, whatever the ground truth has."""
    for values in (true.values, 5 - true.values):
        # After the points come the score and perhaps a track id.
        if all(0 < len(words) - BEFORE_POINTS - true.points * values <= 2 for words in lines):
            return true._replace(values=values)
    return true


def pose_fields(
    words: list[str], skeleton: Skeleton, size: Size, box: list[float], truth: bool
) -> dict[str, Any]:
    """COCO's fields, for a line whose box has been read."""
    count, step = skeleton.length, skeleton.values
    values = list(map(float, words[BEFORE_POINTS : BEFORE_POINTS + count]))
    if len(words) < BEFORE_POINTS + count + (not truth):
        raise FieldError(
            f"it does not have {count} numbers for its keypoints.",
            "Give the predictions of a pose model, and check kpt_shape.",
        )
    keypoints: list[float] = []
    for x, y, *more in (values[n : n + step] for n in range(0, count, step)):
        visibility = more[0] if more else min(x, y) >= 0
        if visibility > 0 and max(abs(x), abs(y)) > 2 * SLACK:
            problem = "its keypoints are not in fractions of the image."
            raise FieldError(problem, "Divide by the width and height.")
        keypoints += [x * size[0], y * size[1], float(visibility)]
    return {"keypoints": keypoints, "area": BODY_SHARE * box[2] * box[3]}
