"""--threshold: which classes have one, and what is predicted by them."""

import numpy as np

from evalkit.compute.backend import Array, NumpyBackend
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError
from evalkit.tasks.classification.data import ClassificationData
from evalkit.tasks.classification.options import ClassifyOptions
from evalkit.tasks.classification.scoring.blocks import by_row
from evalkit.tasks.classification.scoring.sort_keys import SortKeys

DEFAULT_THRESHOLD = 0.5

# How a class stands with its threshold. A higher standing wins over any score.
MISSED = 0
HAS_NO_THRESHOLD = 1
REACHED = 2


def class_thresholds(data: ClassificationData, options: ClassifyOptions) -> dict[int, float]:
    """Return the threshold of each class that has one, by its position."""
    overall = options.threshold.overall
    by_class = {
        data.classes.find(name, "--threshold"): value
        for name, value in options.threshold.classes.items()
    }
    if not data.decides:
        return {}
    if data.kind == "multilabel":
        needs_default = overall is None and len(by_class) < len(data.classes)
        if needs_default and data.score_kind == "raw":
            fix = "Add --threshold VALUE for the other classes."
            raise InputError("raw scores have no default threshold.", fix=fix)
        default = DEFAULT_THRESHOLD if overall is None else overall
        return dict.fromkeys(range(len(data.classes)), default) | by_class
    if overall is None:
        return by_class
    if by_class:
        raise InputError("a binary task has one --threshold.", fix="Give VALUE or CLASS=VALUE.")
    if data.positive is None:
        raise InputError(
            f"--threshold is for the positive class, and nothing says whether that is "
            f"{' or '.join(data.classes.names)}.",
            fix="Pass --positive CLASS, or write --threshold CLASS=VALUE.",
        )
    return {data.positive: overall}


def flag_classes(keys: SortKeys, thresholds: dict[int, float]) -> dict[int, np.ndarray]:
    """For each class that has a threshold, return which examples reach it."""
    flagged = {}
    for label, threshold in thresholds.items():
        (column,) = keys.columns(slice(label, label + 1))
        flagged[label] = column >= keys.cutoff(threshold, label)
    return flagged


def decide_by_flags(keys: SortKeys, flagged: dict[int, np.ndarray]) -> np.ndarray:
    """Return one class for each example.

    It is the best of those that reach their threshold; or else the best of those that have none;
    or else the best of all.
    """
    local_flags = {label: keys.values.local_part(flags) for label, flags in flagged.items()}

    def decide(block: slice) -> list[Array]:
        scores = keys.values.host[block].astype(np.float64)
        if keys.scale == "signed":
            scores[:, 0] += 1  # from -p to 1 - p
        standing = np.full(scores.shape, HAS_NO_THRESHOLD, np.int8)
        for label, flags in local_flags.items():
            standing[:, label] = np.where(flags[block], REACHED, MISSED)
        scores[standing < standing.max(axis=1, keepdims=True)] = -np.inf
        return [scores.argmax(axis=1)]

    (decisions,) = by_row(NumpyBackend(), keys.values, decide, Runtime())
    return decisions
