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

LAST_PIXEL = (0, 0, 1, 1)


class Boxes(Geometry):
    def measure(self, rows: JoinedRows, runtime: Runtime) -> tuple[Instances, np.ndarray]:
        """A missing box or area is taken from the segmentation, where there is one."""
        raw, keep, masks = rows.raw, rows.known, None
        boxless = np.isnan(raw.box[:, 0])
        if raw.segmentations is None and boxless.any():
            raise raw.error(int(boxless.argmax()), "it has no box.", "Add one.")
        is_truth, lacks_boxes = rows.truth is None, raw.ranks.count("boxless", boxless.sum()) > 0
        if raw.segmentations is not None and (is_truth or lacks_boxes):
            from evalkit.tasks.detection.geometry.segmentations import read_masks_on_images

            wanted = rows.image >= 0 if raw.area is None else keep & (boxless | np.isnan(raw.area))
            try:
                masks, _ = read_masks_on_images(raw, rows.image, wanted, rows.images, runtime)
            except InputError as error:
                if lacks_boxes:
                    raise
                message = (
                    "Missing areas were taken from the boxes, since the masks cannot be used: "
                    f"{error.located}"
                )
                rows.warnings.append(make_warning("area_from_boxes", message))
        by_mask = raw.is_sized_by_shapes()
        if masks is not None:
            _fill_boxes(raw, masks, boxless & keep)
        return rows.instances(instance_areas(raw, masks, by_mask)), keep

    def similarity(self, data: DetectionData) -> Similarity:
        return BoxIou(data, self.options.rules.inclusive_pixels)

    def warnings(self, data: DetectionData) -> Iterator[ReportWarning]:
        box, least = data.detections.box, -1 if self.options.rules.inclusive_pixels else 0
        if flat := data.ranks.count("flat", ((box[:, 2] <= least) | (box[:, 3] <= least)).sum()):
            boxes = counted(flat, "predicted box")
            message = (
                f"{boxes} without a positive width and height can match nothing. Precision counts "
                "them as false positives."
            )
            if not least:
                message += " As in pycocotools, AP leaves out those of negative area."
            yield make_warning("empty_boxes", message)


def _fill_boxes(raw: RawAnnotations, masks: RleMasks, boxless: np.ndarray) -> None:
    rows = np.flatnonzero(boxless)
    if len(nothing := rows[masks.size[rows, 0] == 0]):
        problem = "it has neither a bbox nor a segmentation."
        raise raw.error(
            int(nothing[0]),
            problem,
            "Add 'bbox': [x, y, width, height]; or pass --oriented or --keypoints for those "
            "shapes.",
        )
    raw.box[rows] = masks.boxes(rows)
    odd = rows[masks.has_empty_runs[rows]]
    for row, counts in zip(odd, masks.counts_as_read(odd), strict=True):
        from pycocotools.mask import toBbox

        # An empty run can widen pycocotools' box, and stored fingerprints hash that box.
        raw.box[row] = toBbox({"size": masks.size[row].tolist(), "counts": counts})


class BoxIou:
    def __init__(self, data: DetectionData, inclusive_pixels: bool = False) -> None:
        assert data.objects.crowd is not None
        self.predicted, self.true, self.crowd = (
            data.detections.box,
            data.objects.box,
            data.objects.crowd,
        )
        if inclusive_pixels:
            self.predicted, self.true = self.predicted + LAST_PIXEL, self.true + LAST_PIXEL

    def pairs(
        self, xp: Backend, detections: GroupedRows, objects: GroupedRows, floor: float
    ) -> Pairs:
        if not len(detections.rows) or not len(objects.rows):
            return no_pairs(xp)
        if xp.native:
            found = _native.kernels.box_pairs(
                detections, objects, self.predicted, self.true, self.crowd, floor, xp.threads
            )
            return Pairs(*found)
        predicted = xp.put(self.predicted)
        true = xp.take(xp.put(self.true), objects.rows)
        crowd = xp.put(self.crowd)[objects.rows]

        def bounds(block: slice) -> tuple[Array, Array]:
            # An IoU of t needs at least t of the detection's width in common; 0.99 is for rounding.
            box = xp.take(predicted, detections.rows[block])
            needed = box[:, 2] * (floor * 0.99)
            return box[:, 0] + needed, box[:, 0] + box[:, 2] - needed

        def sift(detection: Array, obj: Array) -> Pairs:
            ours = xp.take(predicted, detections.rows[detection])
            iou = box_iou(xp, ours, xp.take(true, obj), crowd[obj])
            return Pairs(detection, obj, iou).select(xp.nonzero(iou >= floor))

        sweep = SweepLine(xp, objects.group, true[:, 0], true[:, 0] + true[:, 2])
        return sweep.search(detections.group, bounds, sift)


def box_iou(xp: Backend, predicted: Array, true: Array, crowd: Array) -> Array:
    """Row by row, for (n, 4) xywh boxes. Against a crowd, the union is the detection alone."""

    def common(axis: int) -> Array:
        start, other = predicted[:, axis], true[:, axis]
        stop = xp.minimum(start + predicted[:, axis + 2], other + true[:, axis + 2])
        return xp.clip(stop - xp.maximum(start, other), 0, None)

    intersection = common(0) * common(1)
    own = predicted[:, 2] * predicted[:, 3]
    union = xp.where(crowd, own, own + true[:, 2] * true[:, 3] - intersection)
    return intersection / xp.where(intersection > 0, union, 1.0)
