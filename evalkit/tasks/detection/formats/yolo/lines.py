"""The lines of YOLO's label files: a class, a box or polygon, and what Ultralytics adds to them."""

from typing import NamedTuple

import numpy as np

from evalkit.errors import TRUTH_FIRST
from evalkit.io.entries import MOST_CATEGORIES
from evalkit.io.lines.lines import Lines
from evalkit.tasks.detection.data.raw import IdColumn, NumberLists, id_column
from evalkit.tasks.detection.fields.columns import boxes_around, used_ids
from evalkit.tasks.detection.formats.label_files import BOX_NUMBERS, NEEDS_SCORES
from evalkit.tasks.detection.settings.box_conventions import to_xywh

SLACK = 1.5  # a YOLO box may reach outside its image
BEFORE_POINTS = 5  # the class and the box
AFTER_POINTS = 2  # at most: a score and a track id
POSE = "For pose lines, give the ground truth as a data.yaml with kpt_shape."
FORM = "A line is 'class cx cy w h' or 'class x y x y x y...'"


class YoloLines(NamedTuple):
    """What the lines hold, in fractions of the image. Keypoints and track ids are passed over."""

    category: IdColumn
    coordinates: NumberLists  # a centre and a size, or a polygon
    score: np.ndarray | None

    def in_pixels(self, size: np.ndarray) -> tuple[np.ndarray, NumberLists | None]:
        """The xywh boxes, and the polygons if any line has one. `size` is (lines, 2).

        The boxes may take the place of the `coordinates`, which must not be used after this.
        """
        values, length = self.coordinates
        is_box = length == BOX_NUMBERS
        if is_box.all():
            box = values.reshape(-1, BOX_NUMBERS)
            for axis in (0, 1):
                box[:, axis + 2] *= size[:, axis]
                box[:, axis] *= size[:, axis]
                box[:, axis] -= box[:, axis + 2] / 2
            return box, None
        pixels = (values.reshape(-1, 2) * size.repeat(length // 2, axis=0)).ravel()
        in_box = is_box.repeat(length)
        box = boxes_around(NumberLists(pixels, length))
        box[is_box] = to_xywh(pixels[in_box].reshape(-1, 4), "cxcywh")
        return box, NumberLists(pixels[~in_box], np.where(is_box, 0, length))


def read_lines(lines: Lines, is_truth: bool, point_values: int) -> YoloLines:
    """`point_values` is how many numbers a pose line has after its box."""
    form = f"{FORM}." if is_truth else f"{FORM}, then the score."
    is_label = lines.are_numbers() & (lines.count >= BEFORE_POINTS)
    lines.refuse(~is_label, "{line} is not a YOLO label.", form)
    count = lines.count - _keypoint_values(lines, is_truth, point_values)
    has_track_id = _track_ids(lines, count, is_truth)
    count -= has_track_id
    _refuse_other_counts(lines, count, is_truth, form)

    length = count - 1
    score = None
    if not is_truth:
        length -= 1
        score = lines.value(lines.count - 1 - has_track_id)
    coordinates = NumberLists(lines.ragged_values(1, length), length)
    is_fraction = _are_fractions(coordinates) & (lines.value(0) >= 0)
    if score is not None:
        is_fraction &= _are_fractions(NumberLists.of_rows(score[:, None]))
    fix = f"{form} Divide by the width and height."
    lines.refuse(~is_fraction, "{line} is not in fractions of the image.", fix)
    return YoloLines(_classes(lines, form), coordinates, score)


def _keypoint_values(lines: Lines, is_truth: bool, point_values: int) -> np.ndarray | int:
    """How many of each line's numbers are keypoints. A line may also be a box alone."""
    if not point_values:
        return 0
    after_points = lines.count - BEFORE_POINTS - point_values
    has_points = lines.count > BEFORE_POINTS + AFTER_POINTS
    if is_truth:
        has_points |= after_points == 0  # with one keypoint
    most_after = 1 if is_truth else AFTER_POINTS  # in the truth, a score is refused as such
    is_misfit = has_points & ((after_points < 0) | (after_points > most_after))
    problem = f"{{line}} does not have {point_values} numbers for its keypoints."
    lines.refuse(is_misfit, problem, "Check kpt_shape.")
    return has_points * point_values


def _track_ids(lines: Lines, count: np.ndarray, is_truth: bool) -> np.ndarray:
    """Whether each line has a track id after its score. One in place of the score is refused."""
    last = lines.value(-1)
    ends_in_id = lines.is_digits(-1) & (last >= 1)
    if not ends_in_id.any():
        return ends_in_id
    is_even = (count & 1) == 0
    fix = "Delete that column." if is_truth else NEEDS_SCORES
    lines.refuse(ends_in_id & is_even & (last > 1), "{line} ends in a track id.", fix)
    return ends_in_id & ~is_even & (count > BEFORE_POINTS) & (not is_truth)


def _refuse_other_counts(lines: Lines, count: np.ndarray, is_truth: bool, form: str) -> None:
    """Coordinates come in pairs, so a score makes the count even."""
    is_even = (count & 1) == 0
    is_wrong = is_even if is_truth else ~is_even
    if not is_wrong.any():
        return
    row = is_wrong.argmax()
    if is_truth:
        ends_in_score = 0 < lines.value(-1)[row] < 1
        fix = f"{form} {TRUTH_FIRST}" if ends_in_score else form
        lines.refuse(is_wrong, "{line} has one number too many.", fix)
    fix = f"{form} {NEEDS_SCORES}"
    if count[row] > BEFORE_POINTS + AFTER_POINTS:
        fix += f" {POSE}"
    lines.refuse(is_wrong, "{line} has no score, or one number too many.", fix)


def _are_fractions(numbers: NumberLists) -> np.ndarray:
    """Whether all the numbers of each line are near the range from 0 to 1. NaN is not."""
    is_near = (numbers.values >= -SLACK) & (numbers.values <= SLACK + 0.5)
    if is_near.all():
        return np.ones(len(numbers.length), bool)
    return np.logical_and.reduceat(is_near, numbers.length.cumsum() - numbers.length)


def _classes(lines: Lines, form: str) -> IdColumn:
    values = lines.value(0)
    if lines.is_digits(0).all() and values.max(initial=0) < MOST_CATEGORIES:
        codes = values.astype(np.int64)
        return used_ids(codes, range(codes.max(initial=0) + 1), "class")
    written, codes = lines.phrases(0, 1)
    numbers = list(map(float, written))
    is_whole = np.array([number.is_integer() for number in numbers], bool)
    if not is_whole.all():
        lines.refuse(~is_whole[codes], "the class of {line} is not a whole number.", form)
    return id_column(codes, numbers, "class")


def leaves_image(x: np.ndarray, y: np.ndarray, width: np.ndarray, height: np.ndarray) -> np.ndarray:
    """Whether each box, given by its centre and size, reaches clearly outside its image."""
    reach = 2 * 0.52  # twice the distance from the middle of the image
    return (2 * np.abs(x - 0.5) + width > reach) | (2 * np.abs(y - 0.5) + height > reach)
