"""Mask overlap on run lengths. It runs on the CPU, whatever the device."""

import numpy as np

from evalkit import _native
from evalkit.compute.backend import Array, Backend, NumpyBackend
from evalkit.tasks.detection.data.instances import DetectionData
from evalkit.tasks.detection.geometry.pairs import GroupedRows, Pairs, SweepLine, no_pairs


class MaskIou:
    def __init__(self, data: DetectionData) -> None:
        assert data.detections.masks is not None
        assert data.objects.masks is not None
        assert data.objects.crowd is not None
        self.predicted, self.true = data.detections.masks, data.objects.masks
        self.crowd = data.objects.crowd

    def pairs(
        self, xp: Backend, detections: GroupedRows, objects: GroupedRows, floor: float
    ) -> Pairs:
        if not len(detections.rows) or not len(objects.rows):
            return no_pairs(xp)
        host = xp if isinstance(xp, NumpyBackend) else NumpyBackend(xp.threads)
        detections, objects = (
            GroupedRows(xp.get(s.rows), xp.get(s.group)) for s in (detections, objects)
        )
        if host.native:
            found = _native.kernels.mask_pairs(
                detections, objects, self.predicted, self.true, self.crowd, floor, host.threads
            )
            return Pairs(*map(xp.put, found))
        pairs = self._pairs_by_pycocotools(host, detections, objects, floor)
        return Pairs(xp.put(pairs.detection), xp.put(pairs.object), xp.put(pairs.similarity))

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
        """For pairs of rows: what their bounds and areas leave room for."""
        ours, theirs = self.predicted.bounds[detection], self.true.bounds[obj]
        shared = np.minimum(ours[:, 2:], theirs[:, 2:]) - np.maximum(ours[:, :2], theirs[:, :2])
        own, other = self.predicted.area[detection], self.true.area[obj]
        common = np.minimum(shared.clip(0).prod(axis=1), np.minimum(own, other))
        return common / np.maximum(np.where(self.crowd[obj], own, own + other - common), 1)
