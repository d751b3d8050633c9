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
    outcomes, point = cache.outcomes, cache.point
    objects, detections = outcomes.objects, outcomes.detections
    true = np.flatnonzero(objects.image == image)
    predicted = np.flatnonzero((detections.image == image) & outcomes.confident())
    truth = _panel(
        TRUTH,
        geometry,
        data.objects,
        objects.row[true],
        [classes.names[n] for n in objects.label[true]],
        np.isin(true, point.found),
        np.isin(true, point.missed),
    )
    guesses = _panel(
        PREDICTION,
        geometry,
        data.detections,
        detections.row[predicted],
        [f"{classes.names[detections.label[n]]} {detections.score[n]:.2f}" for n in predicted],
        cache.status.object[predicted] >= 0,
        cache.status.false[predicted],
    )
    height, width = data.images.size[image].tolist()
    return Overlay([truth, guesses], (height, width))


def _panel(
    title: str,
    geometry: Geometry,
    instances: Instances,
    rows: np.ndarray,
    labels: list[str],
    right: np.ndarray,
    wrong: np.ndarray,
) -> OverlayPanel:
    """What is wrong comes last, to be drawn on top."""
    shapes: list[OverlayShape] = []
    regions = None
    for n in np.argsort(right + 2 * wrong, kind="stable").tolist():
        box, points, pixels, outline = geometry.draw(instances, rows[n])
        if pixels is not None:
            regions = np.full(pixels.shape, -1, np.int16) if regions is None else regions
            regions[pixels] = len(shapes)
        shapes.append(
            OverlayShape(
                labels[n], status_of(right[n], wrong[n], title == TRUTH), box, points, outline
            )
        )
    return OverlayPanel(title, shapes, regions)
