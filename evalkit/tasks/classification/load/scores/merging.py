"""Reordering and merging the columns of scores, for --class-map and --pred-names."""

from collections import defaultdict

import numpy as np

from evalkit.errors import InputError
from evalkit.tasks.classification.load.input_checks import LowAndHigh
from evalkit.tasks.classification.load.scores.kind import kind_of
from evalkit.tasks.classification.options import ClassifyOptions


def mergeable_scores(scores: np.ndarray, options: ClassifyOptions) -> tuple[np.ndarray, np.ufunc]:
    """Return the scores with a column for each class, and the function that merges two columns.

    The probabilities of merged classes add up. Of raw scores, the higher one counts.
    """
    extent = LowAndHigh(scores.min(), scores.max())
    kind = kind_of(scores, extent, options, columns_compete=scores.ndim == 2)
    if scores.ndim == 1:
        if kind == "raw":
            problem = "a single column of raw scores cannot be renumbered."
            raise InputError(problem, fix="Map the labels instead, with --class-map truth:...")
        class_0 = np.zeros(len(scores)) if kind == "logits" else 1.0 - scores
        scores = np.stack([class_0, scores], axis=1)
    if kind == "logits":
        return scores, np.logaddexp
    if kind == "raw":
        return scores, np.maximum
    return scores, np.add


def merged_columns(
    table: np.ndarray, targets: list[int], ids: list[int], merge: np.ufunc
) -> np.ndarray:
    """Return a column for each class in `ids`. `targets` are the classes of the old columns."""
    columns_of = defaultdict(list)
    for column, target in enumerate(targets):
        columns_of[target].append(column)
    if all(len(columns_of[n]) == 1 for n in ids):
        return table[:, [columns_of[n][0] for n in ids]]
    merged = [merge.reduce(table[:, columns_of[n]], axis=1, dtype=float) for n in ids]
    return np.stack(merged, axis=1)
