"""Mask overlap on run lengths. It runs on the CPU whatever the device: see docs/benchmarks.md."""

import numpy as np
from pycocotools import mask as codec

from evalkit.core.arrays import even_blocks, run_flags
from evalkit.core.backend import Array, Backend, NumpyBackend
from evalkit.core.instances import Scenes
from evalkit.core.runtime import Runtime
from evalkit.tasks.instances.pairs import Pairs, Side, Sweep, no_pairs

PAIRS_PER_TASK = 1024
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
        group = detections.group[found.detection]

        def overlap(block: slice) -> np.ndarray:
            return self._iou(ours[block], theirs[block], group[block])

        blocks = even_blocks(len(ours), PAIRS_PER_TASK)
        with self.runtime.start("Comparing masks", overlap, blocks) as job:
            iou = np.concatenate(job.results())
        keep = iou >= floor
        return Pairs(*(xp.put(column[keep]) for column in (found.detection, found.object, iou)))

    def _candidates(self, detections: Side, objects: Side, floor: float) -> Pairs:
        """The pairs whose columns and areas leave room for an IoU of `floor`, with that bound."""
        left, right = self.true.columns[objects.rows].T.astype(float)
        area, crowd = self.true.area[objects.rows], self.crowd[objects.rows]

        def bounds(block: slice) -> tuple[Array, Array]:
            columns = self.predicted.columns.take(detections.rows[block], axis=0)
            return columns[:, 0] + 0.5, columns[:, 1] - 0.5

        def sift(detection: Array, obj: Array) -> Pairs:
            own = self.predicted.area[detections.rows[detection]]
            union = np.where(crowd[obj], own, np.maximum(own, area[obj]))
            most = np.minimum(own, area[obj]) / np.maximum(union, 1)
            return Pairs(detection, obj, most).select(most >= floor)

        return Sweep(HOST, objects.group, left, right).search(detections.group, bounds, sift)

    def _iou(self, detection_row: Array, object_row: Array, group: Array) -> np.ndarray:
        """For pairs in order of group: one call of the codec a group, so a mask is read once."""
        opens = run_flags(HOST, group)
        table = np.cumsum(opens) - 1
        (_, ours, row), (_, theirs, column) = (
            np.unique(table << 40 | rows, return_index=True, return_inverse=True)
            for rows in (detection_row, object_row)
        )
        predicted, true = (
            self.predicted.encoded(detection_row[ours]),
            self.true.encoded(object_row[theirs]),
        )
        crowd = self.crowd[object_row[theirs]].tolist()
        rows = np.append(group[ours].searchsorted(group[opens]), len(ours))
        columns = np.append(group[theirs].searchsorted(group[opens]), len(theirs))
        edges = np.stack([rows[:-1], rows[1:], columns[:-1], columns[1:]], axis=1).tolist()
        tables = [codec.iou(predicted[a:b], true[c:d], crowd[c:d]).ravel() for a, b, c, d in edges]

        width = np.diff(columns)
        start = np.cumsum([0, *map(len, tables)])[table]
        cell = start + (row - rows[table]) * width[table] + column - columns[table]
        return np.concatenate([np.zeros(0), *tables])[cell]
