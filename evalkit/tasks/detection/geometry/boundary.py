"""Instance masks, compared by the lesser of their IoU and that of their boundaries."""

from functools import lru_cache
from typing import Any

import numpy as np
from msgspec.structs import replace

from evalkit import _native
from evalkit.compute.backend import Backend
from evalkit.tasks.detection.data.instances import DetectionData
from evalkit.tasks.detection.geometry.masks import MaskIou, Masks
from evalkit.tasks.detection.geometry.pairs import GroupedRows, Pairs, Similarity

BOUNDARIES_KEPT = 16


class Boundaries(Masks):
    def similarity(self, data: DetectionData) -> Similarity:
        return BoundaryIou(data, self.options.boundary_ratio)

    def settings(self) -> dict[str, Any]:
        return {"boundary_ratio": self.options.boundary_ratio}


class BoundaryIou(MaskIou):
    """Against a crowd, only the masks' overlap counts."""

    def __init__(self, data: DetectionData, ratio: float) -> None:
        super().__init__(data)
        self.ratio = ratio

    def host_pairs(
        self, host: Backend, detections: GroupedRows, objects: GroupedRows, floor: float
    ) -> Pairs:
        if host.native:
            sides = self.predicted, self.true, self.crowd
            return Pairs(
                *_native.kernels.mask_pairs(
                    detections, objects, *sides, floor, host.threads, self.ratio
                )
            )
        from evalkit.compute.boundaries import boundary

        @lru_cache(BOUNDARIES_KEPT)
        def band(is_true: bool, row: int) -> np.ndarray:
            return boundary((self.true if is_true else self.predicted).pixels(row), self.ratio)

        pairs = super().host_pairs(host, detections, objects, floor)
        ours, theirs, iou = (
            detections.rows[pairs.detection],
            objects.rows[pairs.object],
            pairs.similarity,
        )
        for n in np.flatnonzero(~self.crowd[theirs]).tolist():
            one, other = band(False, int(ours[n])), band(True, int(theirs[n]))
            iou[n] = min(iou[n], np.count_nonzero(one & other) / np.count_nonzero(one | other))
        return replace(pairs, similarity=iou).select(iou >= floor)
