"""Mask overlap on run lengths. It runs on the CPU, where the codec is, whatever the device."""

from itertools import pairwise

import numpy as np
from pycocotools import mask as codec

from evalkit.core.arrays import even_blocks, order_by, run_flags
from evalkit.core.backend import Array, Backend, NumpyBackend
from evalkit.core.instances import Scenes
from evalkit.core.runtime import Runtime
from evalkit.tasks.instances.pairs import Pairs, Side, Sweep, no_pairs

PAIRS_PER_TASK = 512
OBJECTS_PER_CALL = 4  # a call costs as much as five pairs, and a wider table holds unwanted ones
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
        order = order_by(HOST, (found.object, len(objects.rows)))
        ours, theirs = detections.rows[found.detection[order]], objects.rows[found.object[order]]
        blocks, iou = even_blocks(len(order), PAIRS_PER_TASK), np.empty(len(order))
        parts = self.runtime.map("Comparing masks", lambda b: self._iou(ours[b], theirs[b]), blocks)
        iou[order] = np.concatenate(parts)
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
        """For pairs of rows, in order of object. The codec gives a table for a few at a time."""
        opens = run_flags(HOST, obj)
        starts, owner = np.flatnonzero(opens), np.cumsum(opens) - 1
        predicted, true = self.predicted.encoded(detection), self.true.encoded(obj[starts])
        crowd, iou = self.crowd[obj[starts]].tolist(), np.empty(len(obj))
        for call, (start, stop) in enumerate(pairwise([*starts[::OBJECTS_PER_CALL], len(obj)])):
            few = slice(call * OBJECTS_PER_CALL, (call + 1) * OBJECTS_PER_CALL)
            table = codec.iou(predicted[start:stop], true[few], crowd[few])
            iou[start:stop] = table[np.arange(stop - start), owner[start:stop] - few.start]
        return iou
