"""One image's objects and confident detections, each marked right, wrong or ignored."""

import numpy as np

from evalkit.io.classes.table import Classes
from evalkit.report.overlays import (
    PREDICTION,
    TRUTH,
    Overlay,
    OverlayPanel,
    OverlayShape,
    status_of,
)
from evalkit.tasks.detection.data.instances import DetectionData, Instances
from evalkit.tasks.detection.geometry.base import Geometry
from evalkit.tasks.detection.matching.weighted import MatchCache


def image_overlay(
    data: DetectionData, geometry: Geometry, classes: Classes, cache: MatchCache, image: int
) -> Overlay:
    """A panel for the truth and one for the predictions, on an image that this rank owns."""
    objects = cache.outcomes.objects
    truth = np.flatnonzero(objects.image == image)
    truth_panel = _panel(
        TRUTH,
        geometry,
        data.objects,
        rows=objects.row[truth],
        labels=[classes.names[label] for label in objects.label[truth]],
        is_right=np.isin(truth, cache.point.matched),
        is_wrong=np.isin(truth, cache.point.missed),
    )
    detections = cache.outcomes.detections
    preds = np.flatnonzero((detections.image == image) & cache.outcomes.confident())
    pred_panel = _panel(
        PREDICTION,
        geometry,
        data.detections,
        rows=detections.row[preds],
        labels=[f"{classes.names[detections.label[n]]} {detections.score[n]:.2f}" for n in preds],
        is_right=cache.status.object[preds] >= 0,
        is_wrong=cache.status.false[preds],
    )
    height, width = data.images.size[image].tolist()
    return Overlay([truth_panel, pred_panel], (height, width))


def _panel(
    title: str,
    geometry: Geometry,
    instances: Instances,
    rows: np.ndarray,
    labels: list[str],
    is_right: np.ndarray,
    is_wrong: np.ndarray,
) -> OverlayPanel:
    """What is ignored comes first and what is wrong comes last, to be drawn on top."""
    shapes: list[OverlayShape] = []
    regions = None  # for each pixel, the position of the shape that covers it
    for n in np.argsort(is_right + 2 * is_wrong, kind="stable").tolist():
        box, points, pixels, outline = geometry.draw(instances, rows[n])
        if pixels is not None:
            if regions is None:
                regions = np.full(pixels.shape, -1, np.int16)
            regions[pixels] = len(shapes)
        status = status_of(is_right[n], is_wrong[n], title == TRUTH)
        shapes.append(OverlayShape(labels[n], status, box, points, outline))
    return OverlayPanel(title, shapes, regions)
