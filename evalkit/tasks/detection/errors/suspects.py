"""The false positives for which the label may be to blame, and how the page shows them."""

from typing import Any, NamedTuple

import numpy as np

from evalkit.analysis.explainer import LabelToReview
from evalkit.compute.rates import ratio
from evalkit.report.overlays import Overlay, OverlayPanel, OverlayShape
from evalkit.tasks.detection.data.tallies import add_up
from evalkit.tasks.detection.errors import tide
from evalkit.tasks.detection.matching.gathered import gathered_detections
from evalkit.tasks.detection.matching.outcomes import ANY_SIZE
from evalkit.tasks.detection.matching.weighted import MatchCache

WRONG_CLASS = "wrong class"
MISSING_OBJECT = "missing object"
LOOSE_BOX = "loose box"
BOX_KEYS = ("x", "y", "width", "height")
TRUE_BOX_KEYS = tuple(f"truth_{key}" for key in BOX_KEYS)
NEIGHBOUR_IOU = 0.25  # a detection that overlaps an object by less may be of the one beside it


class Suspects(NamedTuple):
    """Columns with an entry for each false positive."""

    fault: np.ndarray  # what may be wrong with the label; "" if it is no suspect
    suspicion: np.ndarray  # which ranks the suspects, the highest first


def find_suspects(cache: MatchCache, errors: tide.ErrorTypes) -> Suspects:
    """A suspect scores as high as a typical true positive of its class.

    A fault that the model often finds in one class is more likely the model's own. So the suspicion
    is the score, times the share of hits among the class's confident hits and such faults.
    """
    outcomes = cache.outcomes
    classes = outcomes.classes
    label = outcomes.detections.label[errors.detection]
    hits = gathered_detections(cache, cache.status.is_hit)
    total_score = np.bincount(hits.label, hits.score, classes)
    usual_score = ratio(total_score, np.bincount(hits.label, minlength=classes), np.inf)
    confident_hits = np.bincount(hits.label, hits.score >= usual_score[hits.label], classes)

    fault = _possible_faults(errors)
    fault[outcomes.detections.score[errors.detection] < usual_score[label]] = ""
    fault[_are_beside_ignored_objects(cache, errors)] = ""
    suspicion = np.zeros(len(fault))
    for name in (WRONG_CLASS, LOOSE_BOX, MISSING_OBJECT):
        has_fault = fault == name
        faults = add_up(outcomes.ranks, name, np.bincount(label[has_fault], minlength=classes))
        suspicion[has_fault] = ratio(confident_hits, confident_hits + faults, 0.0)[label[has_fault]]
    return Suspects(fault, suspicion * outcomes.detections.score[errors.detection])


def _possible_faults(errors: tide.ErrorTypes) -> np.ndarray:
    """A detection must lie on an object that no other finds, or where nothing is labelled."""
    finds_missed_object = np.zeros(len(errors.kind), bool)
    finds_missed_object[errors.mends] = True
    conditions = {  # the first that holds decides
        WRONG_CLASS: finds_missed_object & (errors.kind == tide.WRONG_CLASS),
        LOOSE_BOX: finds_missed_object & (errors.iou >= NEIGHBOUR_IOU),
        MISSING_OBJECT: errors.iou < NEIGHBOUR_IOU,
    }
    return np.select(list(conditions.values()), list(conditions), default="")


def _are_beside_ignored_objects(cache: MatchCache, errors: tide.ErrorTypes) -> np.ndarray:
    """Beside a crowd or a difficult object of its class, a detection may well lie on that."""
    outcomes = cache.outcomes
    objects = outcomes.objects
    detections = outcomes.detections
    ignored_groups = (objects.image * outcomes.classes + objects.label)[~objects.counts[ANY_SIZE]]
    groups = detections.image[errors.detection] * outcomes.classes
    return np.isin(groups + detections.label[errors.detection], ignored_groups)


def label_to_review(row: dict[str, Any], image: int, size: tuple[int, int]) -> LabelToReview:
    """The label beside the model's answer, from a suspect's row. `size` is that of its image."""
    answer = f"{row['predicted']} {row['score']:.2f}"
    model_shapes = [OverlayShape(answer, "model", [row[key] for key in BOX_KEYS])]
    label_panel = OverlayPanel("Label: none", [])
    if row["suspect"] != MISSING_OBJECT:
        label_shape = OverlayShape(row["truth"], "label", [row[key] for key in TRUE_BOX_KEYS])
        label_panel = OverlayPanel(f"Label: {row['truth']}", [label_shape])
    panels = [label_panel, OverlayPanel(f"Model: {answer}", model_shapes)]
    caption = f"{row['suspect'].capitalize()}? {row['image']}"
    return LabelToReview(image, Overlay(panels, size, caption))
