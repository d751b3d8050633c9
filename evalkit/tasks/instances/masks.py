"""Mask overlap on run lengths. It runs on the CPU, whatever the device."""

import numpy as np

from evalkit.core import rle
from evalkit.core.arrays import weighted_blocks
from evalkit.core.backend import Array, Backend, NumpyBackend
from evalkit.core.instances import Scenes
from evalkit.core.runtime import Runtime
from evalkit.tasks.instances.pairs import Pairs, Side, Sweep, no_pairs

BYTES_PER_TASK = 1 << 17  # decoded, they stay in the processor's cache
HOST = NumpyBackend()


class MaskIou:
    def __init__(self, scenes: Scenes, runtime: Runtime) -> None:
        assert scenes.detections.masks is not None
        assert scenes.objects.masks is not None
        assert scenes.objects.crowd is not None
        self.predicted, self.true = scenes.detections.masks, scenes.objects.masks
        self.crowd, self.runtime = scenes.objects.crowd, runtime

    def pairs(self, xp: Backend, detections: Side, objects: Side, floor: float) -> Pairs:
        if not len(detections.rows) or not len(objects.rows):
            return no_pairs(xp)
        detections, objects = (Side(xp.get(s.rows), xp.get(s.group)) for s in (detections, objects))
        found = self._candidates(detections, objects, floor)
        ours, theirs = detections.rows[found.detection], objects.rows[found.object]
        lengths = (
            np.diff(masks.span[:, 1:].take(rows, 0))[:, 0]
            for masks, rows in ((self.predicted, ours), (self.true, theirs))
        )
        blocks = weighted_blocks(np.add(*lengths), BYTES_PER_TASK)
        parts = self.runtime.map("Comparing masks", lambda b: self._iou(ours[b], theirs[b]), blocks)
        iou = np.concatenate(parts)
        keep = iou >= floor
        return Pairs(*(xp.put(column[keep]) for column in (found.detection, found.object, iou)))

    def _candidates(self, detections: Side, objects: Side, floor: float) -> Pairs:
        """The pairs whose bounds and areas leave room for an IoU of `floor`, with that limit."""
        true = self.true.bounds[objects.rows]
        area, crowd = self.true.area[objects.rows], self.crowd[objects.rows]

        def reach(block: slice) -> tuple[Array, Array]:
            bounds = self.predicted.bounds.take(detections.rows[block], axis=0)
            return bounds[:, 0] + 0.5, bounds[:, 2] - 0.5

        def sift(detection: Array, obj: Array) -> Pairs:
            rows = detections.rows[detection]
            ours, theirs = self.predicted.bounds.take(rows, axis=0), true.take(obj, axis=0)
            shared = np.minimum(ours[:, 2:], theirs[:, 2:]) - np.maximum(ours[:, :2], theirs[:, :2])
            shared, own = shared.clip(0), self.predicted.area[rows]
            common = np.minimum(shared[:, 0] * shared[:, 1], np.minimum(own, area[obj]))
            most = common / np.maximum(np.where(crowd[obj], own, own + area[obj] - common), 1)
            return Pairs(detection, obj, most).select(most >= floor)

        sweep = Sweep(HOST, objects.group, true[:, 0].astype(float), true[:, 2].astype(float))
        return sweep.search(detections.group, reach, sift)

    def _iou(self, detection: np.ndarray, obj: np.ndarray) -> np.ndarray:
        """For pairs of rows. Against a crowd, the union is the detection alone."""
        if not len(obj):
            return np.zeros(0)
        ours, theirs = self.predicted.runs(detection), self.true.runs(obj)
        common = (ours.area + theirs.area - rle.unshared(ours, theirs)) // 2
        return common / np.where(self.crowd[obj], ours.area, ours.area + theirs.area - common)
