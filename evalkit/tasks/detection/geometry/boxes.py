"""Upright boxes. IoU is computed in pycocotools' order, so borderline cases agree."""

from collections.abc import Iterator

import numpy as np

from evalkit import _native
from evalkit.compute.backend import Array, Backend
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError, counted
from evalkit.tasks.detection.data.instances import DetectionData, Instances
from evalkit.tasks.detection.data.masks import RleMasks
from evalkit.tasks.detection.data.raw import RawAnnotations
from evalkit.tasks.detection.geometry.base import Geometry, JoinedRows, instance_areas
from evalkit.tasks.detection.geometry.pairs import (
    GroupedRows,
    Pairs,
    Similarity,
    SweepLine,
    no_pairs,
)
from evalkit.warning_codes import ReportWarning, make_warning

LAST_PIXEL = (0, 0, 1, 1)  # what a box grows by, where its far edge belongs to it
ROUNDING_ROOM = 0.99


class Boxes(Geometry):
    """A missing box or area is taken from the segmentation, where there is one."""

    def survey(self, rows: JoinedRows) -> int:
        """How many rows have no box."""
        return int(rows.raw.boxless().sum())

    def measure(
        self, rows: JoinedRows, survey: int, runtime: Runtime
    ) -> tuple[Instances, np.ndarray]:
        raw = rows.raw
        lacks_boxes = survey > 0
        masks = None
        if raw.segmentations is None:
            is_boxless = raw.boxless()
            if is_boxless.any():
                raise raw.error(int(is_boxless.argmax()), "it has no box.", "Add one.")
        elif raw.is_truth or lacks_boxes:
            masks = _masks_to_measure(rows, lacks_boxes, runtime)
        by_mask = raw.is_sized_by_shapes()  # asked before the missing boxes are filled in
        if masks is not None:
            _fill_boxes(raw, masks, np.flatnonzero(raw.boxless() & rows.known))
        return rows.instances(instance_areas(raw, masks, by_mask)), rows.known

    def similarity(self, data: DetectionData) -> Similarity:
        return self.in_bands(BoxIou(data, self.options.rules.inclusive_pixels), data)

    def tally(self, data: DetectionData) -> int:
        """How many predicted boxes cover no pixel."""
        box = data.detections.box
        empty_side = -1 if self.options.rules.inclusive_pixels else 0
        return int(((box[:, 2] <= empty_side) | (box[:, 3] <= empty_side)).sum())

    def warnings(self, data: DetectionData, tally: int) -> Iterator[ReportWarning]:
        if not tally:
            return
        message = (
            f"{counted(tally, 'predicted box')} without a positive width and height can match "
            "nothing. Precision counts them as false positives."
        )
        if not self.options.rules.inclusive_pixels:
            message += " As in pycocotools, AP leaves out those of negative area."
        yield make_warning("empty_boxes", message)


def _masks_to_measure(rows: JoinedRows, lacks_boxes: bool, runtime: Runtime) -> RleMasks | None:
    """The masks that stand in for boxes and areas. If only areas are missing, they may fail."""
    from evalkit.tasks.detection.geometry.segmentations import read_masks_on_images

    raw = rows.raw
    if raw.area is None:
        is_needed = rows.image >= 0
    else:
        is_needed = rows.known & (raw.boxless() | np.isnan(raw.area))
    try:
        masks, _ = read_masks_on_images(rows, is_needed, runtime)
    except InputError as error:
        if lacks_boxes:
            raise
        message = (
            "Missing areas were taken from the boxes, since the masks cannot be used: "
            f"{error.located}"
        )
        rows.warnings.append(make_warning("area_from_boxes", message))
        return None
    return masks


def _fill_boxes(raw: RawAnnotations, masks: RleMasks, rows: np.ndarray) -> None:
    """Give these rows the boxes around their masks."""
    maskless = rows[masks.size[rows, 0] == 0]
    if len(maskless):
        problem = "it has neither a bbox nor a segmentation."
        fix = (
            "Add 'bbox': [x, y, width, height]; or pass --oriented or --keypoints for those shapes."
        )
        raise raw.error(int(maskless[0]), problem, fix)
    raw.box[rows] = masks.boxes(rows)
    with_empty_runs = rows[masks.has_empty_runs[rows]]
    for row, counts in zip(with_empty_runs, masks.counts_as_read(with_empty_runs), strict=True):
        from pycocotools.mask import toBbox

        # An empty run can widen pycocotools' box, and stored fingerprints hash that box.
        raw.box[row] = toBbox({"size": masks.size[row].tolist(), "counts": counts})


class BoxIou:
    """The `Similarity` of upright boxes."""

    def __init__(self, data: DetectionData, inclusive_pixels: bool = False) -> None:
        assert data.objects.crowd is not None
        self.preds = data.detections.box
        self.truth = data.objects.box
        self.crowd = data.objects.crowd
        if inclusive_pixels:
            self.preds = self.preds + LAST_PIXEL
            self.truth = self.truth + LAST_PIXEL

    def pairs(
        self, xp: Backend, detections: GroupedRows, objects: GroupedRows, floor: float
    ) -> Pairs:
        if not len(detections.rows) or not len(objects.rows):
            return no_pairs(xp)
        if xp.native:
            columns = _native.kernels.box_pairs(
                detections, objects, self.preds, self.truth, self.crowd, floor, xp.threads
            )
            return Pairs(*columns)
        preds = xp.put(self.preds)
        truth = xp.take(xp.put(self.truth), objects.rows)
        crowd = xp.put(self.crowd)[objects.rows]

        def bounds(block: slice) -> tuple[Array, Array]:
            # An IoU of t needs at least t of the detection's width in common.
            box = xp.take(preds, detections.rows[block])
            needed = box[:, 2] * (floor * ROUNDING_ROOM)
            return box[:, 0] + needed, box[:, 0] + box[:, 2] - needed

        def sift(detection: Array, obj: Array) -> Pairs:
            pred_boxes = xp.take(preds, detections.rows[detection])
            iou = _box_iou(xp, pred_boxes, xp.take(truth, obj), crowd[obj])
            return Pairs(detection, obj, iou).select(xp.nonzero(iou >= floor))

        sweep = SweepLine(xp, objects.group, truth[:, 0], truth[:, 0] + truth[:, 2])
        return sweep.search(detections.group, bounds, sift)


def _box_iou(xp: Backend, preds: Array, truth: Array, crowd: Array) -> Array:
    """Row by row, for (n, 4) xywh boxes. Against a crowd, the union is the detection alone."""

    def common_length(axis: int) -> Array:
        start = xp.maximum(preds[:, axis], truth[:, axis])
        stop = xp.minimum(preds[:, axis] + preds[:, axis + 2], truth[:, axis] + truth[:, axis + 2])
        return xp.clip(stop - start, 0, None)

    intersection = common_length(0) * common_length(1)
    pred_area = preds[:, 2] * preds[:, 3]
    union = xp.where(crowd, pred_area, pred_area + truth[:, 2] * truth[:, 3] - intersection)
    return intersection / xp.where(intersection > 0, union, 1.0)
