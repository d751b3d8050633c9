"""Instance masks. They are compared as run lengths, on the CPU whatever the device."""

import numpy as np

from evalkit import _native
from evalkit.compute.backend import Array, Backend
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError, counted
from evalkit.tasks.detection.data.instances import DetectionData, Instances
from evalkit.tasks.detection.data.masks import RleMasks
from evalkit.tasks.detection.data.raw import RawAnnotations
from evalkit.tasks.detection.geometry.base import Drawing, Geometry, JoinedRows, instance_areas
from evalkit.tasks.detection.geometry.mask_hashes import mask_hash_columns
from evalkit.tasks.detection.geometry.pairs import (
    GroupedRows,
    HostSimilarity,
    Pairs,
    Similarity,
    SweepLine,
)
from evalkit.tasks.detection.geometry.segmentations import read_masks_on_images
from evalkit.warning_codes import ReportWarning, make_warning

FEW_WITHOUT_MASK = 0.01  # of the objects


class Masks(Geometry):
    def measure(self, rows: JoinedRows, runtime: Runtime) -> tuple[Instances, np.ndarray]:
        raw, keep = rows.raw, rows.known
        wanted = keep if raw.score is None else rows.image >= 0
        masks, absent = read_masks_on_images(raw, rows.image, wanted, rows.images, runtime)
        keep = keep & _usable_masks(raw, masks, absent, keep, rows.warnings)
        return rows.instances(instance_areas(raw, masks, raw.is_sized_by_shapes()), masks), keep

    def similarity(self, data: DetectionData) -> Similarity:
        return MaskIou(data)

    def hash_columns(self, objects: Instances) -> dict[str, list[np.ndarray]]:
        return mask_hash_columns(objects.shapes)

    def draw(self, instances: Instances, row: int) -> Drawing:
        return Drawing(self.box(instances, row), pixels=instances.shapes.pixels(row))

    def box(self, instances: Instances, row: int) -> list[float]:
        return instances.shapes.boxes(np.array([row]))[0].tolist()

    def corners(self, instances: Instances, rows: np.ndarray) -> np.ndarray:
        box = instances.shapes.boxes(rows)
        return np.hstack([box[:, :2], box[:, :2] + box[:, 2:]])

    def bounds(self, instances: Instances) -> np.ndarray:
        return instances.shapes.bounds

    def are_close(
        self, instances: Instances, ours: np.ndarray, theirs: np.ndarray, share: float
    ) -> np.ndarray:
        masks: RleMasks = instances.shapes
        iou = masks.iou(ours, masks, theirs, np.zeros(len(ours), bool))
        in_only_one = np.rint((masks.area[ours] + masks.area[theirs]) * (1 - iou) / (1 + iou))
        return in_only_one <= share * masks.area[ours]


def _usable_masks(
    raw: RawAnnotations,
    masks: RleMasks,
    absent: np.ndarray,
    keep: np.ndarray,
    warnings: list[ReportWarning],
) -> np.ndarray:
    fix = "Masks are needed here. To score boxes, run evalkit detect."
    if raw.score is not None:
        if absent.any():
            raise raw.error(int(absent.argmax()), "it has no segmentation.", fix)
        return keep  # a detection with an empty mask is a false positive
    empty = keep & (masks.size[:, 0] == 0)
    if empty.any() and empty.sum() == keep.sum():
        raise InputError("no annotation has a segmentation.", file=raw.path, fix=fix)
    if not empty.any():
        return keep
    message = (
        f"{counted(int(empty.sum()), 'annotation')} of {raw.path} have an empty segmentation (the "
        f"first is [{int(empty.argmax())}])."
    )
    if empty.sum() < FEW_WITHOUT_MASK * keep.sum():
        warnings.append(
            make_warning("empty_segmentation", f"{message} They count as missed.", False)
        )
        return keep
    message += " Leaving them out would flatter the model. Draw their masks."
    warnings.append(make_warning("empty_segmentation", message))
    return ~empty


class MaskIou(HostSimilarity):
    def __init__(self, data: DetectionData) -> None:
        assert data.objects.crowd is not None
        self.predicted, self.true = data.detections.shapes, data.objects.shapes
        self.crowd = data.objects.crowd

    def host_pairs(
        self, host: Backend, detections: GroupedRows, objects: GroupedRows, floor: float
    ) -> Pairs:
        if not host.native:
            return self._pairs_by_pycocotools(host, detections, objects, floor)
        sides = self.predicted, self.true, self.crowd
        return Pairs(*_native.kernels.mask_pairs(detections, objects, *sides, floor, host.threads))

    def _pairs_by_pycocotools(
        self, host: Backend, detections: GroupedRows, objects: GroupedRows, floor: float
    ) -> Pairs:
        def reach(block: slice) -> tuple[Array, Array]:
            bounds = self.predicted.bounds[detections.rows[block]]
            return bounds[:, 0] + 0.5, bounds[:, 2] - 0.5

        def sift(detection: Array, obj: Array) -> Pairs:
            limit = self._highest_iou(detections.rows[detection], objects.rows[obj])
            detection, obj = detection[limit >= floor], obj[limit >= floor]
            ours, theirs = detections.rows[detection], objects.rows[obj]
            iou = self.predicted.iou(ours, self.true, theirs, self.crowd[theirs])
            return Pairs(detection, obj, iou).select(iou >= floor)

        left, _, right, _ = self.true.bounds[objects.rows].T.astype(float)
        return SweepLine(host, objects.group, left, right).search(detections.group, reach, sift)

    def _highest_iou(self, detection: np.ndarray, obj: np.ndarray) -> np.ndarray:
        """An upper bound on the IoU of each pair, from their bounding boxes and areas."""
        ours, theirs = self.predicted.bounds[detection], self.true.bounds[obj]
        shared = np.minimum(ours[:, 2:], theirs[:, 2:]) - np.maximum(ours[:, :2], theirs[:, :2])
        own, other = self.predicted.area[detection], self.true.area[obj]
        common = np.minimum(shared.clip(0).prod(axis=1), np.minimum(own, other))
        return common / np.maximum(np.where(self.crowd[obj], own, own + other - common), 1)
