"""Checks on the shapes and values of predictions and labels, each with its likely cause."""

import numpy as np

from evalkit.compute.score_kinds import is_whole
from evalkit.compute.spread_rows import Matrix, SpreadRows, whole
from evalkit.errors import InputError, counted
from evalkit.tasks.classification.load.values import AlignedExamples

SWAPPED = "The predictions come first, then the labels: are the arguments swapped?"
LARGEST_INDEX = 1 << 53


def tidy(array: np.ndarray, file: str) -> np.ndarray:
    """As (examples,) or (examples, two or more columns)."""
    shape = array.shape
    if not array.ndim or not array.size:
        raise InputError(
            f"it holds no examples: its shape is {shape}.",
            file=file,
            fix="Check the step that wrote it.",
        )
    array = np.asarray(array).reshape(len(array), *(side for side in shape[1:] if side != 1))
    if array.ndim > 2:
        raise InputError(
            f"its shape is {shape}, and a classifier's is (examples,) or (examples, classes).",
            file=file,
            fix="Join stacked batches with torch.cat. For label maps, run evalkit segment.",
        )
    return array


def as_matrix(array: Matrix) -> SpreadRows:
    return SpreadRows.of(array if array.ndim == 2 else whole(array)[:, None])


def finite_range(array: Matrix, file: str) -> tuple[float, float]:
    """The smallest and the largest value. NaN and infinity are refused."""
    matrix = as_matrix(array)
    low, high = matrix.extent()
    if np.isfinite([low, high]).all():
        return low, high
    own = matrix.host
    (first,) = matrix.for_all_rows(own[np.arange(len(own)), np.isfinite(own).argmin(axis=1)])
    rows = np.flatnonzero(~np.isfinite(first))
    raise InputError(
        f"it holds {first[rows[0]]}, which is not a finite number "
        f"({counted(len(rows), 'such row')}).",
        file=file,
        record=f"row [{rows[0]}]",
        fix="Mask a class with a large negative number, not -inf. Otherwise find where it arises: "
        "float16 overflows at 65,504. Dropping the rows would flatter the model.",
    )


def check_lengths(predictions: Matrix, labels: np.ndarray, examples: AlignedExamples) -> None:
    if len(predictions) == len(labels):
        return
    fix = "Both need one row per example, in the same order. Did the loader drop its last batch?"
    if predictions.ndim == 2 and predictions.shape[1] == len(labels):
        fix = "The predictions look transposed: save them as (examples, classes)."
    raise InputError(
        f"the lengths differ: {examples.predictions_file} has {counted(len(predictions), 'row')} "
        f"(shape {predictions.shape}) and {examples.labels_file} has {len(labels):,}.",
        fix=fix,
    )


def refuse_signs(predictions: Matrix, labels: np.ndarray, examples: AlignedExamples) -> None:
    """Refuse classes written as 1 and -1, with the --class-map that fits the data.

    An SVM writes 1 for the positive class. An outlier detector writes -1 for it.
    """
    sides = {"": predictions, "truth:": labels}
    signed = [prefix for prefix, side in sides.items() if _holds_signs(side)]
    if not signed or labels.max() > 1:
        return
    flag = "both:-1=0" if len(signed) == 2 else f"{signed[0]}-1=0"
    if len(signed) == 1 and predictions.ndim == 1:
        # Which sign goes with class 1 of the other side.
        signs, other = (
            (whole(predictions), labels) if signed == [""] else (labels, whole(predictions))
        )
        if other[signs == -1].mean() > other[signs == 1].mean():
            flag = f"{signed[0]}1=0,-1=1"
    raise InputError(
        "its classes are 1 and -1, and classes count from 0.",
        file=examples.predictions_file if signed[0] == "" else examples.labels_file,
        fix=f"By the data, the map that fits is --class-map {flag}. If -1 marks unlabelled rows, "
        "pass --ignore-index -1.",
    )


def _holds_signs(values: Matrix) -> bool:
    if isinstance(values, SpreadRows) or values.ndim != 1 or values.min() != -1:
        return False
    return bool(values.max() == 1 and (np.abs(values) == 1).all())


def as_indices(array: np.ndarray, file: str, ignored: int | None, fix: str) -> np.ndarray:
    """A vector of class indices, as int64; `fix` is for values that are not whole."""
    values = array.astype(np.float64)
    for wrong, advice in (
        (values != np.floor(values), fix),
        (np.abs(values) >= LARGEST_INDEX, "Number the classes from 0."),
        (
            (values < 0) & (values != ignored),
            "Classes count from 0: write a negative class as 0. If it marks unlabelled rows, "
            f"pass --ignore-index {values.min():.0f}.",
        ),
    ):
        if wrong.any():
            row = int(wrong.argmax())
            problem = f"{array[row]} is not a class index."
            raise InputError(problem, file=file, record=f"row [{row}]", fix=advice)
    return values.astype(np.int64)


def as_indicators(labels: np.ndarray, file: str) -> np.ndarray:
    """One-hot or multi-label rows, as booleans."""
    wrong = (labels != 0) & (labels != 1)
    if wrong.any():
        row, column = np.unravel_index(wrong.argmax(), wrong.shape)
        raise InputError(
            f"labels with a column for each class are 0 or 1, and this is {labels[row, column]}.",
            file=file,
            record=f"row [{row}], column [{column}]",
            fix=_advice_on_entry(labels, float(labels[row, column])),
        )
    return labels != 0


def _advice_on_entry(labels: np.ndarray, value: float) -> str:
    if not is_whole(labels):
        return f"Round soft labels to 0 or 1. {SWAPPED}"
    return (
        "Give each entry as 0 or 1. If it marks unknown entries or padding, pass --ignore-index "
        f"{value:g}."
    )


def check_label_range(
    labels: np.ndarray, kept: np.ndarray, classes: int, examples: AlignedExamples
) -> None:
    beyond = kept & (labels >= classes)
    if not beyond.any():
        return
    row = int(beyond.argmax())
    fix = f"If it marks unlabelled rows, pass --ignore-index {labels[row]}."
    if labels[kept].min() >= 1 and labels[kept].max() == classes:
        fix = "The labels look 1-based: pass --class-map truth:-1."
    elif examples.predictions.ndim == 1 and labels[row] < len(np.unique(labels[kept])) + 1:
        fix = (
            "One score for each example is for two classes. Save the class too (in timm, with "
            "--include-index), or a score for each class."
        )
    raise InputError(
        f"label {labels[row]} has no column in the scores of {examples.predictions_file}, which "
        f"are for classes 0 to {classes - 1} ({counted(int(beyond.sum()), 'such row')}).",
        file=examples.labels_file,
        record=f"row [{row}]",
        fix=fix,
    )
