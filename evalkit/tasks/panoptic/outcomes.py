"""What became of every segment, by the rules of Kirillov et al. (2019) as panopticapi has them.

Segments do not overlap, so at most one passes IoU 0.5 with another, and no two compete for a match.
"""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from evalkit.errors import InputError, counted
from evalkit.maps.counting import PixelCounts
from evalkit.tasks.panoptic.data import VOID, PanopticData, Segments
from evalkit.warning_codes import ReportWarning, make_warning

HALF = 0.5


class SegmentStatus(Struct, frozen=True):
    """A row for each segment of one side."""

    area: np.ndarray
    partner: np.ndarray  # the other side's segment with IoU above a half, of any class; or -1
    iou: np.ndarray  # with that
    right: np.ndarray  # the partner has its class
    wrong: np.ndarray  # missed, or false; neither, if ignored


class SegmentOutcomes(Struct, frozen=True):
    data: PanopticData
    true: SegmentStatus
    predicted: SegmentStatus
    warnings: list[ReportWarning]


def find_outcomes(counts: PixelCounts, data: PanopticData) -> SegmentOutcomes:
    image, cell, pixels = counts.entries()
    true_id, predicted_id = counts.values()[:, cell]
    ours, theirs = data.preds.find(image, predicted_id), data.truth.find(image, true_id)

    def totals(segments: Segments, rows: np.ndarray, among: np.ndarray | bool = True) -> np.ndarray:
        return np.bincount(rows + 1, pixels * among, len(segments.id) + 1)[1:]

    own_area, true_area = totals(data.preds, ours), totals(data.truth, theirs)
    _check_predictions(data, image, predicted_id, ours, own_area)
    on_void = totals(data.preds, ours, true_id == VOID)

    both = np.flatnonzero((ours >= 0) & (theirs >= 0))
    guess, target, common = ours[both], theirs[both], pixels[both]
    iou = common / (own_area[guess] + true_area[target] - common - on_void[guess])
    paired = (iou > HALF) & ~data.truth.crowd[target]
    same = data.preds.label[guess] == data.truth.label[target]
    in_crowd = same & _last_crowds(data)[target]
    excused = on_void + np.bincount(guess[in_crowd], common[in_crowd], len(own_area))

    def status(
        area: np.ndarray, rows: np.ndarray, others: np.ndarray, counts: np.ndarray
    ) -> SegmentStatus:
        partner, overlap, right = (
            np.full(len(area), -1),
            np.zeros(len(area)),
            np.zeros(len(area), bool),
        )
        partner[rows[paired]], overlap[rows[paired]] = others[paired], iou[paired]
        right[rows[paired & same]] = True
        return SegmentStatus(area, partner, overlap, right, counts & ~right)

    return SegmentOutcomes(
        data,
        status(true_area, target, guess, ~data.truth.crowd),
        status(own_area, guess, target, excused <= HALF * own_area),
        list(_truth_warnings(data, image[(theirs < 0) & (true_id != VOID)], true_area)),
    )


def _last_crowds(data: PanopticData) -> np.ndarray:
    """Of several crowds of one class in an image, only the last one listed is used."""
    rows = np.flatnonzero(data.truth.crowd)[::-1]
    keys = data.truth.image[rows] * len(data.classes) + data.truth.label[rows]
    return np.isin(np.arange(len(data.truth.id)), rows[np.unique(keys, return_index=True)[1]])


def _check_predictions(
    data: PanopticData, image: np.ndarray, ids: np.ndarray, rows: np.ndarray, area: np.ndarray
) -> None:
    table, unlisted = data.preds, (rows < 0) & (ids != VOID)
    for images, segments, problem in (
        (image[unlisted], ids[unlisted], "is in its PNG, and not in segments_info"),
        (table.image[area == 0], table.id[area == 0], "is in segments_info, and not in its PNG"),
    ):
        if len(images):
            raise InputError(
                f"segment {segments[0]} {problem}.",
                file=table.files[images[0]],
                record=f"image {data.image_ids[images[0]]!r}",
                fix="Write both from one prediction. An id is R + 256 G + 256² B; OpenCV has BGR.",
            )


def _truth_warnings(
    data: PanopticData, unlisted: np.ndarray, area: np.ndarray
) -> Iterator[ReportWarning]:
    table = data.truth
    if len(unlisted):
        message = (
            f"The truth's PNGs of {counted(len(set(unlisted.tolist())), 'image')} (first "
            f"{data.image_ids[unlisted[0]]!r}) hold ids that segments_info lacks. As in "
            "panopticapi, those pixels are not void, so predictions on them would be false. List "
            "them, or paint them 0."
        )
        yield make_warning("unlisted_segments", message)
    if len(rows := np.flatnonzero((area == 0) | (np.abs(table.area - area) >= 1))):
        first = rows[0]
        message = (
            f"The ground truth's PNGs disagree with {counted(len(rows), 'segment')}: "
            f"{table.id[first]} on image {data.image_ids[table.image[first]]!r} has "
            f"{area[first]:,.0f} pixels, and area {table.area[first]:g}. The pixels were used, "
            "where panopticapi uses the area."
        )
        yield make_warning("segment_areas_differ", message)
