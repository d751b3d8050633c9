"""Instance masks, compared by Boundary IoU (Cheng et al., 2021)."""

from functools import lru_cache
from typing import Any

import numpy as np

from evalkit import _native
from evalkit.compute.backend import Backend
from evalkit.tasks.detection.data.instances import DetectionData
from evalkit.tasks.detection.geometry.masks import MaskIou, Masks
from evalkit.tasks.detection.geometry.pairs import GroupedRows, Pairs, Similarity

BOUNDARIES_KEPT = 16  # in a cache, since a mask is often in several pairs


class Boundaries(Masks):
    """Masks that match only if their boundaries do too."""

    def similarity(self, data: DetectionData) -> Similarity:
        return self.in_bands(BoundaryIou(data, self.options.boundary_ratio), data)

    def settings(self) -> dict[str, Any]:
        return {"boundary_ratio": self.options.boundary_ratio}


class BoundaryIou(MaskIou):
    """The lesser of the masks' IoU and their boundaries'. Against a crowd, it is the masks'."""

    def __init__(self, data: DetectionData, ratio: float) -> None:
        super().__init__(data)
        self.ratio = ratio

    def host_pairs(
        self, host: Backend, detections: GroupedRows, objects: GroupedRows, floor: float
    ) -> Pairs:
        if host.native:
            sides = self.preds, self.truth, self.crowd
            columns = _native.kernels.mask_pairs(
                detections, objects, *sides, floor, host.threads, self.ratio
            )
            return Pairs(*columns)
        from evalkit.compute.boundaries import boundary

        @lru_cache(BOUNDARIES_KEPT)
        def boundary_of(row: int, is_truth: bool) -> np.ndarray:
            masks = self.truth if is_truth else self.preds
            return boundary(masks.pixels(row), self.ratio)

        pairs = super().host_pairs(host, detections, objects, floor)
        pred_rows = detections.rows[pairs.detection]
        truth_rows = objects.rows[pairs.object]
        iou = pairs.similarity.copy()
        for n in np.flatnonzero(~self.crowd[truth_rows]).tolist():
            pred_band = boundary_of(int(pred_rows[n]), is_truth=False)
            truth_band = boundary_of(int(truth_rows[n]), is_truth=True)
            common = np.count_nonzero(pred_band & truth_band)
            iou[n] = min(iou[n], common / np.count_nonzero(pred_band | truth_band))
        return Pairs(pairs.detection, pairs.object, iou).select(iou >= floor)
