"""Box overlap, in the very operations of pycocotools so that a boundary case falls the same way."""

from evalkit import _native
from evalkit.compute.backend import Array, Backend
from evalkit.tasks.detection.data.instances import DetectionData
from evalkit.tasks.detection.geometry.pairs import GroupedRows, Pairs, SweepLine, no_pairs

LAST_PIXEL = (0, 0, 1, 1)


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
