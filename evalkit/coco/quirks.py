"""Warnings for the faults of pycocotools that `COCOeval` keeps, where they change a number."""

import warnings
from collections.abc import Iterable
from typing import Any

from evalkit.coco.dataset import unread_file

CALLER_STACK_LEVEL = 4  # the frame that called a method of COCOeval
CORRECTED = "COCOeval.report() gives the correct numbers."
# pycocotools' summary looks for these values in `params.maxDets`, whatever that holds.
SUMMARY_CAP = 100
KEYPOINT_SUMMARY_CAP = 20


class QuirkWarning(UserWarning):
    """A number is wrong in the same way as pycocotools' is."""


def warn_of_id_zero() -> None:
    """Warn that a match with the annotation whose id is 0 was not counted."""
    _warn(
        "A detection matches the annotation whose id is 0. As in pycocotools, it counts as a false "
        "positive and the object as missed. Number the annotations from 1."
    )


def loses_id_zero(eval_images: Iterable[Any]) -> bool:
    """Whether these `evalImgs` match a detection to an object whose id is 0, and which counts."""
    for entry in eval_images:
        if not entry or "gtMatches" not in entry:
            continue
        object_ids = list(entry.get("gtIds", ()))
        if 0 not in object_ids:
            continue
        column = object_ids.index(0)
        if not entry["gtIgnore"][column] and any(row[column] for row in entry["gtMatches"]):
            return True
    return False


def check_repeated_ids(coco: Any) -> None:
    """Warn if several annotations have the same id."""
    # A file with repeated ids is indexed as soon as it is opened, so an unread one has none.
    if unread_file(coco) or not hasattr(coco, "imgToAnns"):
        return
    annotations = sum(map(len, coco.imgToAnns.values()))
    repeats = annotations - len(coco.anns)
    if repeats > 0:
        _warn(
            f"Annotation ids are repeated, {repeats:,} in all. As in pycocotools, the last "
            "annotation with an id is scored in place of the others. Give each its own id."
        )


def check_caps(params: Any) -> None:
    """Warn if `params.maxDets` lacks the cap on detections that the summary looks for."""
    if params.iouType == "keypoints":
        cap = KEYPOINT_SUMMARY_CAP
        affected = "every number"
    else:
        cap = SUMMARY_CAP
        affected = "stats[0]"
    if cap not in params.maxDets:
        _warn(
            f"params.maxDets does not hold {cap}. As in pycocotools, {affected} is then -1. "
            "The values are in eval['precision']."
        )


def _warn(message: str) -> None:
    warnings.warn(f"{message} {CORRECTED}", QuirkWarning, stacklevel=CALLER_STACK_LEVEL)
