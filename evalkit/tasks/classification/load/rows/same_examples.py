"""Signs that files without ids are several models on the same examples, not shards of one."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from evalkit.compute.spread_rows import Matrix, SpreadRows
from evalkit.errors import short_list
from evalkit.io.samples.shard_names import NumberedFiles
from evalkit.tasks.classification.load.values import ExampleValues
from evalkit.warning_codes import ReportWarning, make_warning

BY_CHANCE = 1e-4  # two shards may have the same labels more often than this
LEAST_STANDARD_ERRORS = 4


def same_examples_warnings(
    predictions: Sequence[ExampleValues], labels: Sequence[ExampleValues]
) -> list[ReportWarning]:
    series = NumberedFiles.of([side.path for side in predictions])
    are_models = series is not None and series.names_models
    alike = defaultdict(list)
    for n, side in enumerate(labels):
        values = np.sort(side.values, axis=0) if are_models else side.values
        alike[values.shape, values.tobytes()].append(n)
    group = max(alike.values(), key=len)
    if len(group) < 2:
        return []
    first, second = group[:2]
    classes = _codes(labels[first].values)
    # Shards of a sorted data set have the same labels too. Then it takes more evidence.
    if series is not None and not are_models and _could_recur(classes):
        outputs = predictions[first].values, predictions[second].values
        if not _rise_and_fall_together(classes, *outputs):
            return []
    message = (
        f"{short_list([labels[n].path for n in group], 3)} have the same labels, so they seem to "
        "be several models or runs on the same examples. Pooled as shards of one model, "
        "their score would be no model's. Pass --models to rank them, or --runs for their mean. "
        "If they are shards, save ids in them."
    )
    return [make_warning("same_examples", message)]


def _codes(values: np.ndarray) -> np.ndarray:
    return np.unique(values, axis=0, return_inverse=True)[1].reshape(-1)


def _could_recur(classes: np.ndarray) -> bool:
    """Whether the labels are grouped by class, cycle through the classes, or are too few."""
    shares = np.bincount(classes) / len(classes)
    kinds = len(shares)
    is_grouped = np.count_nonzero(np.diff(classes)) <= kinds
    is_cyclic = np.array_equal(classes[kinds:], classes[:-kinds])
    return bool(is_grouped or is_cyclic or (shares @ shares) ** len(classes) > BY_CHANCE)


def _rise_and_fall_together(classes: np.ndarray, ours: Matrix, theirs: Matrix) -> bool:
    """Whether the outputs agree row by row beyond what the rows' classes explain."""

    def residuals(values: Matrix) -> np.ndarray:
        if isinstance(values, SpreadRows):
            (values,) = values.for_all_rows(values.host.max(axis=1))
        numbers = _codes(values) if values.dtype.kind == "U" else values
        column = numbers.reshape(len(values), -1).max(axis=1).astype(float)
        return column - (np.bincount(classes, column) / np.bincount(classes))[classes]

    products = residuals(ours) * residuals(theirs)
    return bool(products.sum() > LEAST_STANDARD_ERRORS * np.sqrt(products @ products))
