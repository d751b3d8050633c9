"""Instance masks. They are compared as run lengths, on the CPU whatever the device."""

from typing import Any

import numpy as np

from evalkit import _native
from evalkit.compute.backend import Array, Backend
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError, counted
from evalkit.tasks.detection.data.instances import DetectionData, Instances
from evalkit.tasks.detection.data.masks import RleMasks
from evalkit.tasks.detection.geometry.base import (
    Drawing,
    Geometry,
    JoinedRows,
    as_corners,
    instance_areas,
)
from evalkit.tasks.detection.geometry.mask_hashes import mask_hash_columns
from evalkit.tasks.detection.geometry.pairs import (
    GroupedRows,
    HostSimilarity,
    Pairs,
    Similarity,
    SweepLine,
)
from evalkit.tasks.detection.geometry.segmentations import read_masks_on_images
from evalkit.warning_codes import make_warning

FEW_WITHOUT_MASK = 0.01  # as a share of the objects
NEEDS_MASKS = "Masks are needed here. To score boxes, run evalkit detect."


class Masks(Geometry):
    """The shapes are `RleMasks`. A detection with an empty mask is a false positive."""

    def measure(
        self, rows: JoinedRows, survey: Any, runtime: Runtime
    ) -> tuple[Instances, np.ndarray]:
        raw = rows.raw
        is_scored = rows.known
        if raw.is_truth:
            masks, _ = read_masks_on_images(rows, is_scored, runtime)
            is_scored = _scored_objects(rows, masks)
        else:
            masks, is_absent = read_masks_on_images(rows, rows.image >= 0, runtime)
            if is_absent.any():
                raise raw.error(int(is_absent.argmax()), "it has no segmentation.", NEEDS_MASKS)
        area = instance_areas(raw, masks, raw.is_sized_by_shapes())
        return rows.instances(area, masks), is_scored

    def similarity(self, data: DetectionData) -> Similarity:
        return self.in_bands(MaskIou(data), data)

    def hash_columns(self, objects: Instances) -> dict[str, list[np.ndarray]]:
        return mask_hash_columns(objects.shapes)

    def draw(self, instances: Instances, row: int) -> Drawing:
        return Drawing(self.box(instances, row), pixels=instances.shapes.pixels(row))

    def box(self, instances: Instances, row: int) -> list[float]:
        return instances.shapes.boxes(np.array([row]))[0].tolist()

    def corners(self, instances: Instances, rows: np.ndarray) -> np.ndarray:
        return as_corners(instances.shapes.boxes(rows))

    def bounds(self, instances: Instances) -> np.ndarray:
        return instances.shapes.bounds

    def are_close(
        self, instances: Instances, rows: np.ndarray, other_rows: np.ndarray, share: float
    ) -> np.ndarray:
        masks: RleMasks = instances.shapes
        iou = masks.iou(rows, masks, other_rows, crowd=np.zeros(len(rows), bool))
        in_only_one = np.rint((masks.area[rows] + masks.area[other_rows]) * (1 - iou) / (1 + iou))
        return in_only_one <= share * masks.area[rows]


def _scored_objects(rows: JoinedRows, masks: RleMasks) -> np.ndarray:
    """A few objects without a mask count as missed. If there are many, the user is asked."""
    path = rows.raw.path
    is_known = rows.known
    is_empty = is_known & (masks.size[:, 0] == 0)
    empty = int(is_empty.sum())
    if not empty:
        return is_known
    if empty == is_known.sum():
        raise InputError("no annotation has a segmentation.", file=path, fix=NEEDS_MASKS)
    message = (
        f"{counted(empty, 'annotation')} of {path} have an empty segmentation (the first is "
        f"[{int(is_empty.argmax())}])."
    )
    if empty < FEW_WITHOUT_MASK * is_known.sum():
        message += " They count as missed."
        rows.warnings.append(make_warning("empty_segmentation", message, suspect=False))
        return is_known
    message += " Leaving them out would flatter the model. Draw their masks."
    rows.warnings.append(make_warning("empty_segmentation", message))
    return is_known & ~is_empty


class MaskIou(HostSimilarity):
    """The `Similarity` of masks."""

    def __init__(self, data: DetectionData) -> None:
        assert data.objects.crowd is not None
        self.preds: RleMasks = data.detections.shapes
        self.truth: RleMasks = data.objects.shapes
        self.crowd = data.objects.crowd

    def host_pairs(
        self, host: Backend, detections: GroupedRows, objects: GroupedRows, floor: float
    ) -> Pairs:
        if not host.native:
            return self._pairs_by_pycocotools(host, detections, objects, floor)
        columns = _native.kernels.mask_pairs(
            detections, objects, self.preds, self.truth, self.crowd, floor, host.threads
        )
        return Pairs(*columns)

    def _pairs_by_pycocotools(
        self, host: Backend, detections: GroupedRows, objects: GroupedRows, floor: float
    ) -> Pairs:
        def bounds(block: slice) -> tuple[Array, Array]:
            """The middles of the first and of the last column of each mask."""
            left, _, right, _ = self.preds.bounds[detections.rows[block]].T
            return left + 0.5, right - 0.5

        def sift(detection: Array, obj: Array) -> Pairs:
            may_match = self._highest_iou(detections.rows[detection], objects.rows[obj]) >= floor
            detection = detection[may_match]
            obj = obj[may_match]
            pred_rows = detections.rows[detection]
            truth_rows = objects.rows[obj]
            iou = self.preds.iou(pred_rows, self.truth, truth_rows, self.crowd[truth_rows])
            return Pairs(detection, obj, iou).select(iou >= floor)

        left, _, right, _ = self.truth.bounds[objects.rows].T.astype(float)
        return SweepLine(host, objects.group, left, right).search(detections.group, bounds, sift)

    def _highest_iou(self, pred_rows: np.ndarray, truth_rows: np.ndarray) -> np.ndarray:
        """An upper bound on the IoU of each pair, from their bounding boxes and areas."""
        pred_bounds = self.preds.bounds[pred_rows]
        truth_bounds = self.truth.bounds[truth_rows]
        low = np.maximum(pred_bounds[:, :2], truth_bounds[:, :2])
        high = np.minimum(pred_bounds[:, 2:], truth_bounds[:, 2:])
        pred_area = self.preds.area[pred_rows]
        truth_area = self.truth.area[truth_rows]
        common = np.minimum((high - low).clip(0).prod(axis=1), np.minimum(pred_area, truth_area))
        union = np.where(self.crowd[truth_rows], pred_area, pred_area + truth_area - common)
        return common / np.maximum(union, 1)
