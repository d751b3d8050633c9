"""Signs that files without ids are several models on the same examples, not shards of one."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from evalkit.compute.spread_rows import Matrix, SpreadRows
from evalkit.errors import short_list
from evalkit.io.samples.shard_names import NumberedFiles
from evalkit.tasks.classification.load.values import ExampleValues
from evalkit.warning_codes import ReportWarning, make_warning

BY_CHANCE = 1e-4  # if equal labels are likelier than this, they prove nothing
LEAST_STANDARD_ERRORS = 4  # by which two outputs must correlate


def same_examples_warnings(
    preds: Sequence[ExampleValues], truths: Sequence[ExampleValues]
) -> list[ReportWarning]:
    """Warn if two of the files have the same labels. Both arguments have a side for each file."""
    series = NumberedFiles.of([side.path for side in preds])
    named_as_models = series is not None and series.names_models
    named_as_shards = series is not None and not named_as_models
    alike = _files_with_equal_labels(truths, in_any_order=named_as_models)
    if len(alike) < 2:
        return []
    first, second = alike[:2]
    classes = _codes(truths[first].values)
    # Shards of a sorted data set have the same labels too. Then it takes more evidence.
    needs_evidence = named_as_shards and _could_recur(classes)
    if needs_evidence and not _are_correlated(preds[first].values, preds[second].values, classes):
        return []
    message = (
        f"{short_list([truths[n].path for n in alike], 3)} have the same labels, so they seem to "
        "be several models or runs on the same examples. Pooled as shards of one model, "
        "their score would be no model's. Pass --models to rank them, or --runs for their mean. "
        "If they are shards, save ids in them."
    )
    return [make_warning("same_examples", message)]


def _files_with_equal_labels(truths: Sequence[ExampleValues], in_any_order: bool) -> list[int]:
    """Return the positions of the largest group of files whose labels are equal."""
    groups = defaultdict(list)
    for position, truth in enumerate(truths):
        values = np.sort(truth.values, axis=0) if in_any_order else truth.values
        groups[values.shape, values.tobytes()].append(position)
    return max(groups.values(), key=len)


def _codes(values: np.ndarray) -> np.ndarray:
    """Number the distinct rows from 0."""
    return np.unique(values, axis=0, return_inverse=True)[1].reshape(-1)


def _could_recur(classes: np.ndarray) -> bool:
    """Whether the labels are grouped by class, cycle through the classes, or are too few."""
    shares = np.bincount(classes) / len(classes)
    class_count = len(shares)
    is_grouped = np.count_nonzero(np.diff(classes)) <= class_count
    is_cyclic = np.array_equal(classes[class_count:], classes[:-class_count])
    chance_of_equal_labels = (shares @ shares) ** len(classes)
    return bool(is_grouped or is_cyclic or chance_of_equal_labels > BY_CHANCE)


def _are_correlated(first: Matrix, second: Matrix, classes: np.ndarray) -> bool:
    """Whether two outputs agree row by row, beyond what the rows' classes explain."""
    products = _residuals(first, classes) * _residuals(second, classes)
    return bool(products.sum() > LEAST_STANDARD_ERRORS * np.sqrt(products @ products))


def _residuals(outputs: Matrix, classes: np.ndarray) -> np.ndarray:
    """Return each row's top value, less the mean of that in the row's class."""
    if isinstance(outputs, SpreadRows):
        (numbers,) = outputs.for_all_rows(outputs.host.max(axis=1))
    elif outputs.dtype.kind == "U":
        numbers = _codes(outputs)
    else:
        numbers = outputs
    top = numbers.reshape(len(outputs), -1).max(axis=1).astype(float)
    class_means = np.bincount(classes, top) / np.bincount(classes)
    return top - class_means[classes]
