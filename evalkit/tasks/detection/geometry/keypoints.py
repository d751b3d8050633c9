"""Object keypoint similarity (OKS), in the operations of pycocotools."""

import numpy as np

from evalkit.compute.backend import Array, Backend
from evalkit.errors import InputError
from evalkit.tasks.detection.data.instances import DetectionData
from evalkit.tasks.detection.geometry.pairs import GroupedRows, Pairs, SweepLine, no_pairs


class Oks:
    def __init__(self, data: DetectionData, sigmas: tuple[float, ...]) -> None:
        assert data.objects.keypoints is not None
        assert data.detections.keypoints is not None
        self.objects, self.true = data.objects, data.objects.keypoints
        self.predicted = data.detections.keypoints
        if len(sigmas) not in (1, points := self.true.shape[1]):
            raise InputError(
                f"the truth has {points} keypoints to an object, and there are {len(sigmas)} "
                "sigmas.",
                fix="Pass --sigmas with one for each keypoint, or one for all. The default is "
                "that of COCO's person.",
            )
        self.variance = (np.array(sigmas) * 2) ** 2

    def pairs(
        self, xp: Backend, detections: GroupedRows, objects: GroupedRows, floor: float
    ) -> Pairs:
        if not len(detections.rows) or not len(objects.rows):
            return no_pairs(xp)
        predicted, variance = xp.put(self.predicted), xp.put(self.variance)
        true, box, area = (
            xp.put(column)[objects.rows]
            for column in (self.true, self.objects.box, self.objects.area)
        )

        def sift(detection: Array, obj: Array) -> Pairs:
            ours, theirs = predicted[detections.rows[detection]], true[obj]
            labelled = theirs[:, :, 2] > 0
            blank = (xp.sum(labelled, 1) == 0)[:, None]

            def offset(axis: int) -> Array:
                """Without any labelled point: to the object's box, widened by its size each way."""
                at, start, side = (
                    ours[:, :, axis],
                    box[obj][:, axis, None],
                    box[obj][:, axis + 2, None],
                )
                outside = xp.clip(start - side - at, 0, None) + xp.clip(
                    at - (start + side * 2), 0, None
                )
                return xp.where(blank, outside, at - theirs[:, :, axis])

            error = (offset(0) ** 2 + offset(1) ** 2) / variance
            closeness = xp.exp(-(error / (area[obj][:, None] + float(np.spacing(1))) / 2))
            used = labelled | blank
            oks = xp.sum(closeness * used, 1) / xp.floats(xp.sum(used, 1))
            return Pairs(detection, obj, oks).select(xp.nonzero(oks >= floor))

        def anywhere(block: slice) -> tuple[Array, Array]:
            """A few right points suffice, so no bound rules a pair out."""
            origin = xp.zeros(block.stop - block.start, "float64")
            return origin, origin

        origin = xp.zeros(len(objects.rows), "float64")
        return SweepLine(xp, objects.group, origin, origin).search(detections.group, anywhere, sift)
