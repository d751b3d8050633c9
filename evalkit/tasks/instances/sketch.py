"""One image's objects and confident detections, each marked right, wrong or ignored."""

import numpy as np

from evalkit.core.classes import Classes
from evalkit.core.explanations import Mark, Panel, Sketch, tone_of
from evalkit.core.instances import Instances, Scenes
from evalkit.tasks.instances.metrics import Evaluation


def sketch_image(scenes: Scenes, classes: Classes, evaluation: Evaluation, image: int) -> Sketch:
    outcomes, point = evaluation.outcomes, evaluation.point
    objects, detections = outcomes.objects, outcomes.detections
    true = np.flatnonzero(objects.image == image)
    predicted = np.flatnonzero((detections.image == image) & outcomes.confident())
    truth = _panel(
        "Truth",
        scenes.objects,
        objects.row[true],
        [classes.names[n] for n in objects.label[true]],
        np.isin(true, point.found),
        np.isin(true, point.missed),
    )
    guesses = _panel(
        "Predicted",
        scenes.detections,
        detections.row[predicted],
        [f"{classes.names[detections.label[n]]} {detections.score[n]:.2f}" for n in predicted],
        evaluation.fates.object[predicted] >= 0,
        evaluation.fates.false[predicted],
    )
    height, width = scenes.images.size[image].tolist()
    return Sketch([truth, guesses], (height, width))


def _panel(
    title: str,
    instances: Instances,
    rows: np.ndarray,
    labels: list[str],
    right: np.ndarray,
    wrong: np.ndarray,
) -> Panel:
    """What is wrong comes last, to be drawn on top."""
    marks: list[Mark] = []
    regions = None
    for n in np.argsort(right + 2 * wrong, kind="stable").tolist():
        if instances.masks is not None:
            pixels = instances.masks.pixels(rows[n])
            regions = np.full(pixels.shape, -1, np.int16) if regions is None else regions
            regions[pixels] = len(marks)
        box, points = instances.box_of(rows[n]), []
        if instances.keypoints is not None:
            own = instances.keypoints[rows[n]]
            points = own[(own[:, 2] > 0) | (instances.score is not None), :2].tolist()
        marks.append(Mark(labels[n], tone_of(right[n], wrong[n]), box, points))
    return Panel(title, marks, regions)
