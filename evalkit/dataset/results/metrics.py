"""The metrics of a data set. One that could not be checked is undefined, and so fails its gate."""

import math
import re
from collections.abc import Callable, Sequence, Sized
from functools import partial
from typing import Any

import numpy as np

from evalkit.analysis.metric import Metric
from evalkit.dataset.findings.check import Findings
from evalkit.dataset.findings.sample_size import examples_for, margin_of
from evalkit.dataset.split import Split

DataMetric = Metric[Findings]


def _faults(name: str, label: str, count: Callable[[Findings], Any], meaning: str) -> DataMetric:
    return Metric(name, label, count, "count", "lower", meaning=meaning)


def _of_pictures(findings: Findings, found: Sized) -> float:
    return len(found) if findings.has_pictures else math.nan


def _of_boxes(findings: Findings, found: Sized) -> float:
    return len(found) if findings.pool.has_boxes else math.nan


def _leaked_images(findings: Findings) -> float:
    """Without the pictures, only names and groups can show a leak, and nothing can show none."""
    leaks = findings.repeats.leaks
    is_checked = not findings.pictures.unchecked_splits
    return len(leaks) if findings.can_leak and (is_checked or leaks) else math.nan


def _overlapping_images(findings: Findings) -> float:
    held_out = np.unique(findings.pool.split[~findings.pool.is_training])
    return _of_pictures(findings, findings.repeats.overlaps) if len(held_out) > 1 else math.nan


def _unreadable_images(findings: Findings) -> float:
    return _of_pictures(findings, [*findings.pictures.missing, *findings.pictures.damaged])


def _missing_classes(findings: Findings) -> float:
    if len(findings.labelled_splits) < 2:
        return math.nan
    return len({n for split in findings.labelled_splits for n in findings.missing_classes(split)})


IMAGES: list[DataMetric] = [
    Metric(
        "images",
        "All",
        lambda findings: len(findings.pool),
        "count",
        meaning="The images of all splits",
    ),
    _faults(
        "leaked_images",
        "Leaked",
        _leaked_images,
        "Validation or test images that also occur in training, or whose group does",
    ),
    _faults(
        "overlapping_images",
        "In val and test",
        _overlapping_images,
        "Images that also occur in an earlier split that is not for training",
    ),
    _faults(
        "duplicate_images",
        "Duplicates",
        lambda findings: _of_pictures(findings, findings.repeats.duplicates),
        "Copies of an earlier image of the same split. Three copies count as two",
    ),
    _faults(
        "unreadable_images",
        "Unreadable",
        _unreadable_images,
        "Images whose picture is missing, or cannot be decoded",
    ),
    _faults(
        "wrong_size_images",
        "Wrong size",
        lambda findings: _of_pictures(findings, findings.pictures.wrong_size),
        "Pictures that have another size than the ground truth states",
    ),
]
LABELS: list[DataMetric] = [
    _faults(
        "conflicting_images",
        "Copies labelled otherwise",
        lambda findings: _of_pictures(findings, findings.repeats.conflicts),
        "Copies with other classes than their original, or with boxes in other places",
    ),
    _faults(
        "missing_classes",
        "Missing classes",
        _missing_classes,
        "Classes that one split has, and another lacks",
    ),
]
BOXES: list[DataMetric] = [
    _faults(
        "empty_boxes",
        "Empty",
        lambda findings: _of_boxes(findings, findings.boxes.empty),
        "Boxes without a positive width and height",
    ),
    _faults(
        "repeated_boxes",
        "Repeated",
        lambda findings: _of_boxes(findings, findings.boxes.repeated),
        "Boxes that repeat another of their class on the same image",
    ),
    _faults(
        "outside_boxes",
        "Outside their picture",
        lambda findings: _of_boxes(findings, findings.boxes.outside),
        "Boxes that pass the edge of their picture by over a pixel",
    ),
]
OVERALL = [*IMAGES, *LABELS, *BOXES]


def _least_examples(findings: Findings) -> np.ndarray:
    """For each class, its images or groups in the held-out split that has fewest."""
    return findings.independent_counts[findings.scored_splits].min(axis=0)


def _margins(findings: Findings) -> np.ndarray:
    recall = findings.options.expected_recall
    return np.array([margin_of(count, recall) for count in _least_examples(findings).tolist()])


def _more_needed(findings: Findings) -> np.ndarray:
    needed = examples_for(findings.options.margin, findings.options.expected_recall)
    return np.maximum(needed - _least_examples(findings), 0)


SUPPORT: DataMetric = Metric(
    "support",
    "Labels",
    lambda findings: findings.label_counts.sum(axis=0),
    "count",
    meaning="The class's labels in all splits. `support_val` has those of one split, and so on",
)
SAMPLE_SIZE: list[DataMetric] = [
    Metric(
        "margin",
        "Margin",
        _margins,
        better="lower",
        meaning="Half the width of the 95% interval that its recall will have, in the held-out "
        "split where it is rarest",
    ),
    _faults(
        "more_needed",
        "More needed",
        _more_needed,
        "The further images of the class, or groups, that this split needs to reach `--margin`",
    ),
]


def support_metrics(splits: Sequence[Split]) -> list[DataMetric]:
    """A metric for each split, which counts the labels of each class in it."""
    metrics: list[DataMetric] = []
    for position, split in enumerate(splits):
        name = "support_" + re.sub(r"[^a-z0-9]", "_", split.name.lower())
        if any(metric.name == name for metric in metrics):
            name += f"_{position}"
        metrics.append(Metric(name, split.name, partial(_support_in, position), "count"))
    return metrics


def _support_in(split: int, findings: Findings) -> np.ndarray:
    return findings.label_counts[split]


def class_metrics(splits: Sequence[Split]) -> list[DataMetric]:
    """The metrics that each class has."""
    return [SUPPORT, *support_metrics(splits), *SAMPLE_SIZE]
