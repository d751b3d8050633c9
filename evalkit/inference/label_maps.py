"""A segmenter's answer for one picture, as a PNG of that picture's size."""

import io

import numpy as np
import torch
from PIL import Image

from evalkit.compute.resize import resized_labels, resized_scores
from evalkit.compute.score_kinds import within_unit_range
from evalkit.inference.predictions import (
    LabelMapFile,
    UnusualAnswer,
    check_class_count,
    check_labels,
)
from evalkit.inference.regions import InputRegion

STRIDES = (1, 2, 4, 7, 8, 14, 16, 32)  # by which a network's map may be coarser than its input
MOST_VALUES = 1 << 25  # of scores that are scaled up at once
HIGHEST_LABEL = (1 << 16) - 1  # that a PNG can hold
PNG_EFFORT = 1  # of 9. Label maps shrink well with the least


def label_map_of(answer: torch.Tensor, region: InputRegion, names: dict[int, str]) -> LabelMapFile:
    """Read scores (classes, H, W), the score of one class (H, W), or whole-number labels (H, W)."""
    maps = answer[None] if answer.ndim == 2 else answer
    if maps.ndim != 3 or not _covers(maps.shape[1:], region.input_size):
        height, width = region.input_size
        raise UnusualAnswer(
            f"has the shape {tuple(answer.shape)}, which is neither a score for each class nor a "
            f"map of its input of {width} x {height}."
        )
    if len(maps) == 1 and not maps.is_floating_point():
        labels = resized_labels(maps[0].cpu().long().numpy(), region.input_size)
        labels = resized_labels(region.without_padding(labels), region.picture_size)
        check_labels(labels, names)
    else:
        check_class_count(len(maps), names)
        labels = _top_classes(maps, region).cpu().numpy()
    if not 0 <= labels.min() <= labels.max() <= HIGHEST_LABEL:
        raise UnusualAnswer(f"has labels outside 0 to {HIGHEST_LABEL:,}.")
    file = io.BytesIO()
    pixels = labels.astype(np.min_scalar_type(labels.max()))
    Image.fromarray(pixels).save(file, "PNG", compress_level=PNG_EFFORT)
    return LabelMapFile(file.getvalue())


def _covers(map_size: tuple[int, ...], input_size: tuple[int, int]) -> bool:
    """Whether a map is the whole input at some stride. Unpadded convolutions lose its edges."""
    sides = list(zip(map_size, input_size, strict=True))
    return any(
        all(abs(input_side / stride - map_side) < 1 for map_side, input_side in sides)
        for stride in STRIDES
    )


def _top_classes(scores: torch.Tensor, region: InputRegion) -> torch.Tensor:
    """Scale the scores to the picture, a few classes at a time, and take the best at each pixel."""
    if len(scores) == 1:
        are_probabilities = within_unit_range(float(scores.min()), float(scores.max()))
        threshold = 0.5 if are_probabilities else 0
        return (_on_picture(scores, region)[0] > threshold).long()
    height, width = region.picture_size
    classes_at_once = max(MOST_VALUES // (height * width), 1)
    best, labels = _on_picture(scores[:classes_at_once], region).max(dim=0)
    for first in range(classes_at_once, len(scores), classes_at_once):
        highest, classes = _on_picture(scores[first : first + classes_at_once], region).max(dim=0)
        labels = torch.where(highest > best, classes + first, labels)
        best = torch.maximum(best, highest)
    return labels


def _on_picture(scores: torch.Tensor, region: InputRegion) -> torch.Tensor:
    if not region.fills_input:
        scores = region.without_padding(resized_scores(scores, region.input_size))
    return resized_scores(scores, region.picture_size)
