"""A detector's answer for one picture, put into that picture's pixels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from evalkit.compute.resize import resized_scores
from evalkit.compute.score_kinds import is_whole, within_unit_range
from evalkit.errors import short_list
from evalkit.inference.predictions import FoundObjects, UnusualAnswer, check_labels
from evalkit.inference.regions import InputRegion
from evalkit.tasks.detection.data.dense_masks import INSIDE_ABOVE, encoded_masks
from evalkit.tasks.detection.settings.box_conventions import to_xywh

OBJECT_KEYS = ("boxes", "scores", "labels")


def found_objects(
    answer: Mapping[str, Any], region: InputRegion, names: dict[int, str]
) -> FoundObjects:
    """Read a dict as torchvision's detectors give it. Every object is kept, whatever its score."""
    missing = [key for key in OBJECT_KEYS if key not in answer]
    if missing:
        raise UnusualAnswer(f"is a dict without {short_list(missing)}.")
    scores = _numbers(answer, "scores")
    if scores.ndim != 1:
        raise UnusualAnswer(f"has scores of shape {scores.shape}, and not one for each object.")
    count = len(scores)
    labels = _numbers(answer, "labels", (count,))
    if not is_whole(labels):
        raise UnusualAnswer("has labels that are not whole numbers.")
    labels = labels.astype(np.int64)
    check_labels(labels, names)

    box_corners = region.points_on_picture(_numbers(answer, "boxes", (count, 2, 2)))
    shapes: dict[str, Any] = {"bbox": to_xywh(box_corners.reshape(count, 4), "xyxy")}
    if count and "corners" in answer:
        corners = region.points_on_picture(_numbers(answer, "corners", (count, 4, 2)))
        shapes["poly"] = corners.reshape(count, 8)
    if count and "keypoints" in answer:
        shapes["keypoints"] = _keypoints(_numbers(answer, "keypoints"), count, region)
    if count and "masks" in answer:
        shapes["segmentation"] = _segmentations(torch.as_tensor(answer["masks"]), count, region)
    return FoundObjects(region.picture_size, labels, scores, shapes)


def _numbers(answer: Mapping[str, Any], key: str, shape: tuple[int, ...] = ()) -> np.ndarray:
    """An entry as float64, in this shape if one is given."""
    try:
        numbers = torch.as_tensor(answer[key]).cpu().double().numpy()
        if shape:
            numbers = numbers.reshape(shape)
    except (TypeError, ValueError, RuntimeError):
        raise UnusualAnswer(f"has {key} that are not numbers for each of its objects.") from None
    if not np.isfinite(numbers).all():
        raise UnusualAnswer.not_finite()
    return numbers.copy()  # the model may use its tensor again


def _keypoints(points: np.ndarray, count: int, region: InputRegion) -> np.ndarray:
    """COCO's x, y and visibility of each point, in one row for each object."""
    if points.ndim != 3 or len(points) != count or points.shape[2] not in (2, 3):
        raise UnusualAnswer(f"has keypoints of shape {points.shape}, and not (objects, points, 3).")
    keypoints = np.ones((*points.shape[:2], 3))
    keypoints[:, :, :2] = region.points_on_picture(points[:, :, :2])
    if points.shape[2] == 3:
        keypoints[:, :, 2] = points[:, :, 2]
    return keypoints.reshape(count, -1)


def _segmentations(masks: torch.Tensor, count: int, region: InputRegion) -> list[dict[str, Any]]:
    """The run lengths of each mask. Only one at a time has the picture's size."""
    if masks.shape[-2:] != region.input_size or masks.shape[:-2] not in ((count,), (count, 1)):
        height, width = region.input_size
        problem = f"has masks of shape {tuple(masks.shape)}, and not ({count}, {height}, {width})."
        raise UnusualAnswer(problem)
    if not masks.is_floating_point():
        masks = masks > 0
    elif not within_unit_range(float(masks.min()), float(masks.max())):
        raise UnusualAnswer("has masks that are not probabilities or booleans.")
    segmentations = []
    for mask in masks.reshape(count, 1, *region.input_size):
        pixels = region.without_padding(mask)
        if pixels.shape[1:] != region.picture_size:
            pixels = resized_scores(pixels, region.picture_size)
        segmentations += encoded_masks((pixels > INSIDE_ABOVE).cpu().numpy())
    return segmentations
