"""Warnings for the faults of pycocotools that `COCOeval` keeps, where they change a number."""

import warnings
from collections.abc import Iterable
from typing import Any

from evalkit.coco.dataset import unread_file

CALLER = 4  # the frame that called a method of COCOeval
CORRECTED = "COCOeval.report() gives the correct numbers."


class QuirkWarning(UserWarning):
    """A number is wrong in the same way as pycocotools' is."""


def warn_of_id_zero() -> None:
    _warn(
        "A detection matches the annotation whose id is 0. As in pycocotools, it counts as a false "
        "positive and the object as missed. Number the annotations from 1."
    )


def loses_id_zero(eval_images: Iterable[Any]) -> bool:
    for entry in eval_images:
        if entry and 0 in (ids := list(entry.get("gtIds", ()))) and "gtMatches" in entry:
            column = ids.index(0)
            if not entry["gtIgnore"][column] and any(row[column] for row in entry["gtMatches"]):
                return True
    return False


def check_repeated_ids(coco: Any) -> None:
    if unread_file(coco) or not hasattr(coco, "imgToAnns"):  # a file with repeats is read at once
        return
    if (repeats := sum(map(len, coco.imgToAnns.values())) - len(coco.anns)) > 0:
        _warn(
            f"Annotation ids are repeated, {repeats:,} in all. As in pycocotools, the last "
            "annotation with an id is scored in place of the others. Give each its own id."
        )


def check_caps(params: Any) -> None:
    cap, affected = (20, "every number") if params.iouType == "keypoints" else (100, "stats[0]")
    if cap not in params.maxDets:
        _warn(
            f"params.maxDets does not hold {cap}. As in pycocotools, {affected} is then -1. "
            "The values are in eval['precision']."
        )


def _warn(message: str) -> None:
    warnings.warn(f"{message} {CORRECTED}", QuirkWarning, stacklevel=CALLER)
