"""What became of every segment, by the rules of Kirillov et al. (2019) as panopticapi has them.

Segments do not overlap, so at most one passes IoU 0.5 with another, and no two compete for a match.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from evalkit.errors import InputError, counted
from evalkit.maps.counting import PixelCounts
from evalkit.tasks.panoptic.data import VOID, PanopticData, Segments
from evalkit.warning_codes import ReportWarning, make_warning

MATCH_IOU = 0.5  # a match has more than this
EXCUSED_SHARE = 0.5  # a prediction is ignored if more than this lies on void or in a crowd


class SegmentStatus(Struct, frozen=True):
    """A row for each segment of one side. A segment that is neither right nor wrong is ignored."""

    area: np.ndarray
    partner: np.ndarray  # the other side's segment with IoU above a half, of any class, or -1
    iou: np.ndarray  # with the partner
    right: np.ndarray  # the partner has the same class
    wrong: np.ndarray  # a true segment is missed, or a predicted one is false


class SegmentOutcomes(Struct, frozen=True):
    """What became of the segments of both sides."""

    data: PanopticData
    truth: SegmentStatus
    preds: SegmentStatus
    warnings: list[ReportWarning]


class _Partners(NamedTuple):
    """The pairs of segments that overlap enough to match, as one side sees them."""

    segment: np.ndarray
    partner: np.ndarray
    iou: np.ndarray
    same_class: np.ndarray


def find_outcomes(counts: PixelCounts, data: PanopticData) -> SegmentOutcomes:
    """Match the segments, from the pixels that each true id shares with each predicted id."""
    truth = data.truth
    preds = data.preds
    image, cell, pixels = counts.entries()
    true_id, pred_id = counts.values()[:, cell]
    true_segment = truth.find(image, true_id)
    pred_segment = preds.find(image, pred_id)
    true_area = _total_by_segment(truth, true_segment, pixels)
    pred_area = _total_by_segment(preds, pred_segment, pixels)
    on_void = _total_by_segment(preds, pred_segment, pixels * (true_id == VOID))

    is_unlisted_pred = (pred_segment < 0) & (pred_id != VOID)
    _check_predictions(data, image[is_unlisted_pred], pred_id[is_unlisted_pred], pred_area)
    is_unlisted_truth = (true_segment < 0) & (true_id != VOID)
    warnings = list(_truth_warnings(data, image[is_unlisted_truth], true_area))

    # From here on, a row is a true and a predicted segment that overlap.
    overlaps = (true_segment >= 0) & (pred_segment >= 0)
    true = true_segment[overlaps]
    predicted = pred_segment[overlaps]
    shared = pixels[overlaps]
    iou = shared / (pred_area[predicted] + true_area[true] - shared - on_void[predicted])
    same_class = preds.label[predicted] == truth.label[true]

    in_crowd = same_class & _is_last_crowd(data)[true]
    excused = on_void + np.bincount(predicted[in_crowd], shared[in_crowd], len(pred_area))
    is_pred_scored = excused <= EXCUSED_SHARE * pred_area

    paired = (iou > MATCH_IOU) & ~truth.crowd[true]
    of_truth = _Partners(true[paired], predicted[paired], iou[paired], same_class[paired])
    of_preds = of_truth._replace(segment=of_truth.partner, partner=of_truth.segment)
    return SegmentOutcomes(
        data,
        truth=_status(true_area, of_truth, is_scored=~truth.crowd),
        preds=_status(pred_area, of_preds, is_scored=is_pred_scored),
        warnings=warnings,
    )


def _total_by_segment(segments: Segments, position: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """The pixels of each segment. Those at position -1 are left out."""
    return np.bincount(position + 1, pixels, len(segments.id) + 1)[1:]


def _status(area: np.ndarray, pairs: _Partners, is_scored: np.ndarray) -> SegmentStatus:
    partner = np.full(len(area), -1)
    partner[pairs.segment] = pairs.partner
    iou = np.zeros(len(area))
    iou[pairs.segment] = pairs.iou
    right = np.zeros(len(area), bool)
    right[pairs.segment[pairs.same_class]] = True
    return SegmentStatus(area, partner, iou, right, wrong=is_scored & ~right)


def _is_last_crowd(data: PanopticData) -> np.ndarray:
    """Of several crowds of one class in an image, only the last one listed is used."""
    truth = data.truth
    crowds = np.flatnonzero(truth.crowd)[::-1]
    keys = truth.image[crowds] * len(data.classes) + truth.label[crowds]
    _, first = np.unique(keys, return_index=True)
    return np.isin(np.arange(len(truth.id)), crowds[first])


def _check_predictions(
    data: PanopticData, unlisted_images: np.ndarray, unlisted_ids: np.ndarray, area: np.ndarray
) -> None:
    """The predictions' PNGs and their lists of segments must hold the same ids."""
    preds = data.preds
    absent = np.flatnonzero(area == 0)
    if len(unlisted_ids):
        image = unlisted_images[0]
        problem = f"segment {unlisted_ids[0]} is in its PNG, and not in segments_info."
    elif len(absent):
        image = preds.image[absent[0]]
        problem = f"segment {preds.id[absent[0]]} is in segments_info, and not in its PNG."
    else:
        return
    raise InputError(
        problem,
        file=preds.files[image],
        record=f"image {data.image_ids[image]!r}",
        fix="Write both from one prediction. An id is R + 256 G + 256² B; OpenCV has BGR.",
    )


def _truth_warnings(
    data: PanopticData, unlisted_images: np.ndarray, area: np.ndarray
) -> Iterator[ReportWarning]:
    """Warnings for a ground truth whose PNGs disagree with its lists of segments."""
    truth = data.truth
    if len(unlisted_images):
        images = counted(len(set(unlisted_images.tolist())), "image")
        message = (
            f"The truth's PNGs of {images} (first {data.image_ids[unlisted_images[0]]!r}) hold "
            "ids that segments_info lacks. As in panopticapi, those pixels are not void, so "
            "predictions on them would be false. List them, or paint them 0."
        )
        yield make_warning("unlisted_segments", message)
    differing = np.flatnonzero((area == 0) | (np.abs(truth.area - area) >= 1))
    if len(differing):
        first = differing[0]
        message = (
            f"The ground truth's PNGs disagree with {counted(len(differing), 'segment')}: "
            f"{truth.id[first]} on image {data.image_ids[truth.image[first]]!r} has "
            f"{area[first]:,.0f} pixels, and area {truth.area[first]:g}. The pixels were used, "
            "where panopticapi uses the area."
        )
        yield make_warning("segment_areas_differ", message)
