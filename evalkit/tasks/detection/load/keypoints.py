"""Keypoints as (instances, points, 3), and the boxes and areas that they imply."""

import numpy as np

from evalkit.errors import InputError, counted
from evalkit.tasks.detection.box_conventions import BoxConventions
from evalkit.tasks.detection.data.raw import LARGEST_COORDINATE, RawAnnotations
from evalkit.warning_codes import ReportWarning, make_warning

FORM = "Give 'keypoints': [x, y, visibility, x, y, visibility, ...], as many for every instance."


def complete_poses(
    truth: RawAnnotations,
    results: RawAnnotations,
    conventions: BoxConventions,
    warnings: list[ReportWarning],
) -> None:
    """Give both their `keypoints`, and every row a box."""
    assert truth.points is not None
    assert truth.area is not None
    lengths = truth.points.length[truth.points.length > 0]
    if not len(lengths):
        fix = "Leave --keypoints out, or give the file of keypoint annotations."
        raise InputError("no annotation has keypoints.", file=truth.path, fix=fix)
    usual = int(np.bincount(lengths).argmax())
    truth.keypoints, results.keypoints = _table(truth, usual), _table(results, usual)
    labelled = truth.keypoints[:, :, 2] > 0
    stated = truth.points.stated
    truth.marks = truth.marks | {
        "unlabelled": np.where(stated < 0, ~labelled.any(axis=1), stated == 0)
    }
    if len(denied := np.flatnonzero((stated == 0) & labelled.any(axis=1))):
        message = (
            f"{truth.path} says num_keypoints 0 of {counted(len(denied), 'annotation')} with "
            f"labelled points (the first is [{denied[0]}]). As in pycocotools, they need not be "
            "found. Correct num_keypoints, or leave it out."
        )
        warnings.append(make_warning("keypoints_not_counted", message))
    if unsized := int(np.isnan(truth.area).sum()):
        message = (
            f"{truth.path} gives no area for {counted(unsized, 'annotation')}, so OKS is scaled by "
            "the box's. That is more lenient than a mask's area, which COCO uses."
        )
        warnings.append(make_warning("area_from_boxes", message))
    boxless = np.isnan(truth.box[:, 0])
    truth.box[boxless] = _extent(truth.keypoints[boxless], labelled[boxless])
    # As in pycocotools, results are sized by their boxes if the first comes with one.
    boxless = np.isnan(results.box[:, 0]) | np.isnan(results.box[:1, 0]).any()
    results.box[boxless] = conventions.as_written(_extent(results.keypoints[boxless], True))


def _table(raw: RawAnnotations, usual: int) -> np.ndarray:
    assert raw.points is not None
    values, length, _ = raw.points
    may_lack = raw.score is None
    if (wrong := (length % 3 != 0) | ((length != usual) & ~(may_lack & (length == 0)))).any():
        row = int(wrong.argmax())
        problem = f"its keypoints are {length[row]} numbers, and most of the truth's are {usual}."
        raise raw.error(row, problem, FORM)
    table = np.zeros((len(length), usual // 3, 3))
    table[length > 0] = values.reshape(-1, usual // 3, 3)
    if (huge := (np.abs(table) > LARGEST_COORDINATE).any(axis=(1, 2))).any():
        raise raw.error(int(huge.argmax()), "a keypoint is beyond any image.", FORM)
    return table


def _extent(points: np.ndarray, used: np.ndarray | bool) -> np.ndarray:
    where = np.broadcast_to(used, points.shape[:2])[..., None]
    low = points[..., :2].min(axis=1, where=where, initial=np.inf)
    high = points[..., :2].max(axis=1, where=where, initial=-np.inf)
    return np.nan_to_num(np.hstack([low, high - low]), posinf=0, neginf=0)
