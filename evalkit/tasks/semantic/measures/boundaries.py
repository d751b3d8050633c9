"""The Boundary IoU (Cheng et al., 2021) of label maps."""

from typing import Any

import numpy as np

from evalkit.analysis.metric import Metric
from evalkit.compute.backend import Backend
from evalkit.compute.rates import ratio
from evalkit.errors import InputError
from evalkit.report.data import MetricView
from evalkit.tasks.semantic.measures.base import MeasureLayout, StructureMeasure
from evalkit.tasks.semantic.metrics import MapMetric, PixelTotals, over_classes, true_or_predicted
from evalkit.tasks.semantic.structures import Spacing, StructureMasks, Structures


def _boundary_iou(totals: PixelTotals) -> np.ndarray:
    bands = totals.measure(BoundaryMeasure)
    in_both = bands.structures.by_class(bands.in_both, totals.weights)
    return ratio(in_both, bands.structures.by_class(bands.in_either, totals.weights))


BOUNDARY_IOU: MapMetric = Metric(
    "boundary_iou",
    "Boundary IoU",
    _boundary_iou,
    involved=true_or_predicted,
    meaning="The IoU of the bands along the outlines",
)


class BoundaryMeasure(StructureMeasure[tuple[int, int]]):
    """It counts the pixels in both of a structure's bands, and in either."""

    switches = ("boundary",)
    overall = (over_classes(BOUNDARY_IOU),)
    per_class = (BOUNDARY_IOU,)

    def __init__(self, structures: Structures, xp: Backend, threads: int) -> None:
        super().__init__(structures, xp, threads)
        if structures.maps.volumes:
            fix = "Pass --per-case --tolerance."
            raise InputError("--boundary is for images, not volumes.", fix=fix)

    def measure(self, masks: StructureMasks, spacing: Spacing) -> tuple[int, int]:
        from evalkit.compute.boundaries import boundary

        true_band = boundary(masks.true, self.options.boundary_ratio)
        pred_band = boundary(masks.predicted, self.options.boundary_ratio)
        in_both = int(np.count_nonzero(true_band & pred_band))
        in_either = int(np.count_nonzero(true_band | pred_band))
        return in_both, in_either

    def collect(self, results: list[tuple[int, int]], spacings: list[Spacing]) -> None:
        self.in_both, self.in_either = np.array(results).reshape(-1, 2).T

    def settings(self) -> dict[str, Any]:
        return {"boundary_ratio": self.options.boundary_ratio}

    def layout(self) -> MeasureLayout:
        names = [BOUNDARY_IOU.name]
        return MeasureLayout([MetricView("", names)], compared=names, beside_pixels=names)
