"""Checks on the shapes and values of the predictions and the truth, each with its likely cause."""

from typing import NamedTuple

import numpy as np

from evalkit.compute.score_kinds import is_whole
from evalkit.compute.spread_rows import Matrix, SpreadRows, whole
from evalkit.errors import InputError, counted
from evalkit.tasks.classification.load.values import AlignedExamples
from evalkit.tasks.classification.options import LABEL_LIMIT

SWAPPED = "The predictions come first, then the labels: are the arguments swapped?"


class LowAndHigh(NamedTuple):
    """The lowest and the highest of some values."""

    low: float
    high: float


def tidy(array: np.ndarray, file: str) -> np.ndarray:
    """Return the array as (examples,) or (examples, two or more columns), or refuse it."""
    shape = array.shape
    if not array.ndim or not array.size:
        raise InputError(
            f"it holds no examples: its shape is {shape}.",
            file=file,
            fix="Check the step that wrote it.",
        )
    row_shape = [length for length in shape[1:] if length != 1]
    if len(row_shape) > 1:
        raise InputError(
            f"its shape is {shape}, and a classifier's is (examples,) or (examples, classes).",
            file=file,
            fix="Join stacked batches with torch.cat. For label maps, run evalkit segment.",
        )
    return np.asarray(array).reshape(len(array), *row_shape)


def as_matrix(array: Matrix) -> SpreadRows:
    """Return the values with two dimensions. A vector becomes one column."""
    if array.ndim == 2:
        return SpreadRows.of(array)
    return SpreadRows.of(whole(array)[:, None])


def finite_range(array: Matrix, file: str) -> LowAndHigh:
    """Return the lowest and the highest value. NaN and infinity are refused."""
    matrix = as_matrix(array)
    extent = LowAndHigh(*matrix.extent())
    if np.isfinite(extent).all():
        return extent
    # For each row, the first value that is not finite; or any value, if all are.
    held = matrix.host
    column = np.isfinite(held).argmin(axis=1)
    (worst,) = matrix.for_all_rows(held[np.arange(len(held)), column])
    rows = np.flatnonzero(~np.isfinite(worst))
    raise InputError(
        f"it holds {worst[rows[0]]}, which is not a finite number "
        f"({counted(len(rows), 'such row')}).",
        file=file,
        record=f"row [{rows[0]}]",
        fix="Mask a class with a large negative number, not -inf. Otherwise find where it arises: "
        "float16 overflows at 65,504. Dropping the rows would flatter the model.",
    )


def check_lengths(preds: Matrix, truth: np.ndarray, examples: AlignedExamples) -> None:
    """Refuse sides with different numbers of rows."""
    if len(preds) == len(truth):
        return
    fix = "Both need one row per example, in the same order. Did the loader drop its last batch?"
    if preds.ndim == 2 and preds.shape[1] == len(truth):
        fix = "The predictions look transposed: save them as (examples, classes)."
    raise InputError(
        f"the lengths differ: {examples.preds_file} has {counted(len(preds), 'row')} "
        f"(shape {preds.shape}) and {examples.truth_file} has {len(truth):,}.",
        fix=fix,
    )


def check_widths(preds: Matrix, truth: np.ndarray, examples: AlignedExamples) -> None:
    """Refuse sides that both have a column for each class, but not equally many."""
    if preds.ndim == 2 and preds.shape != truth.shape:
        raise InputError(
            f"the columns differ: {examples.preds_file} has {preds.shape[1]} and "
            f"{examples.truth_file} has {truth.shape[1]}.",
            fix="Both need one column for each class, in the same order.",
        )


def refuse_signs(preds: Matrix, truth: np.ndarray, examples: AlignedExamples) -> None:
    """Refuse classes written as 1 and -1, and suggest the --class-map that fits the data."""
    preds_are_signs = _holds_signs(preds)
    truth_is_signs = _holds_signs(truth)
    if not (preds_are_signs or truth_is_signs) or truth.max() > 1:
        return
    if preds_are_signs and truth_is_signs:
        class_map = "both:-1=0"
    elif preds_are_signs:
        class_map = _map_of_signs(whole(preds), truth)
    elif preds.ndim == 1:
        class_map = f"truth:{_map_of_signs(truth, whole(preds))}"
    else:
        class_map = "truth:-1=0"
    raise InputError(
        "its classes are 1 and -1, and classes count from 0.",
        file=examples.preds_file if preds_are_signs else examples.truth_file,
        fix=f"By the data, the map that fits is --class-map {class_map}. If -1 marks unlabelled "
        "rows, pass --ignore-index -1.",
    )


def _holds_signs(values: Matrix) -> bool:
    if isinstance(values, SpreadRows) or values.ndim != 1 or values.min() != -1:
        return False
    return bool(values.max() == 1 and (np.abs(values) == 1).all())


def _map_of_signs(signs: np.ndarray, other_side: np.ndarray) -> str:
    """Return the map that makes class 1 of the sign that goes with the other side's class 1.

    An SVM writes 1 for the positive class. An outlier detector writes -1 for it.
    """
    if other_side[signs == -1].mean() > other_side[signs == 1].mean():
        return "1=0,-1=1"
    return "-1=0"


def as_indices(array: np.ndarray, file: str, ignored: int | None, fix: str) -> np.ndarray:
    """Return a vector of class indices as int64, or refuse it. `fix` is advice on fractions."""
    if array.dtype.kind in "iu" and array.size and 0 <= array.min() <= array.max() < LABEL_LIMIT:
        return array.astype(np.int64)
    values = array.astype(np.float64)

    def refuse_any(is_wrong: np.ndarray, advice: str) -> None:
        if is_wrong.any():
            row = int(is_wrong.argmax())
            problem = f"{array[row]} is not a class index."
            raise InputError(problem, file=file, record=f"row [{row}]", fix=advice)

    refuse_any(values != np.floor(values), fix)
    refuse_any(np.abs(values) >= LABEL_LIMIT, "Number the classes from 0.")
    refuse_any(
        (values < 0) & (values != ignored),
        "Classes count from 0: write a negative class as 0. If it marks unlabelled rows, "
        f"pass --ignore-index {values.min():.0f}.",
    )
    return values.astype(np.int64)


def as_indicators(truth: np.ndarray, file: str) -> np.ndarray:
    """Return one-hot or multi-label rows as booleans. Values other than 0 and 1 are refused."""
    is_wrong = (truth != 0) & (truth != 1)
    if not is_wrong.any():
        return truth != 0
    row, column = np.unravel_index(is_wrong.argmax(), is_wrong.shape)
    if is_whole(truth):
        fix = (
            "Give each entry as 0 or 1. If it marks unknown entries or padding, pass "
            f"--ignore-index {float(truth[row, column]):g}."
        )
    else:
        fix = f"Round soft labels to 0 or 1. {SWAPPED}"
    raise InputError(
        f"labels with a column for each class are 0 or 1, and this is {truth[row, column]}.",
        file=file,
        record=f"row [{row}], column [{column}]",
        fix=fix,
    )


def is_one_hot(indicators: np.ndarray) -> bool:
    """Whether every row of 0 and 1 has exactly one 1."""
    return bool((indicators.sum(axis=1) == 1).all())


def check_label_range(
    truth: np.ndarray, kept: np.ndarray, columns: int, examples: AlignedExamples
) -> None:
    """Refuse a label in the `kept` rows that is beyond the `columns` of the scores."""
    is_beyond = kept & (truth >= columns)
    if not is_beyond.any():
        return
    row = int(is_beyond.argmax())
    labels = truth[kept]
    if labels.min() >= 1 and labels.max() == columns:
        fix = "The labels look 1-based: pass --class-map truth:-1."
    elif examples.preds.ndim == 1 and truth[row] <= len(np.unique(labels)):
        fix = (
            "One score for each example is for two classes. Save the class too (in timm, with "
            "--include-index), or a score for each class."
        )
    else:
        fix = f"If it marks unlabelled rows, pass --ignore-index {truth[row]}."
    raise InputError(
        f"label {truth[row]} has no column in the scores of {examples.preds_file}, which "
        f"are for classes 0 to {columns - 1} ({counted(int(is_beyond.sum()), 'such row')}).",
        file=examples.truth_file,
        record=f"row [{row}]",
        fix=fix,
    )
