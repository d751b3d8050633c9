"""Lists that can be read in two ways: as batches, or as the rows or sides of one batch."""

from typing import Any

import numpy as np

from evalkit.compute.spread_rows import Matrix, is_spread
from evalkit.errors import InputError
from evalkit.io.tensors import as_array
from evalkit.tasks.classification.load.input_checks import is_one_hot
from evalkit.warning_codes import ReportWarning, make_warning

LEAST_ONE_HOT_ROWS = 5  # fewer batches could each hold a single 1 by chance
LEAST_STANDARD_ERRORS = 6  # by which columns must differ to be taken for classes


def split_pair(loaded: Any, path: str) -> tuple[Any, Any] | None:
    """Return the two sides of (predictions, labels), or of a list of such pairs; or else None."""
    if not isinstance(loaded, list | tuple) or not loaded:
        return None
    if _is_list_of_pairs(loaded, path):
        return [batch[0] for batch in loaded], [batch[1] for batch in loaded]
    if len(loaded) == 2:
        return loaded[0], loaded[1]
    return None


def _is_list_of_pairs(loaded: list | tuple, path: str) -> bool:
    """Whether each entry is one batch's predictions and labels."""
    if not all(map(_is_pair_of_arrays, loaded)):
        return False
    if len(loaded) != 2:
        return True
    # These are two batches of two sides, or two sides of two batches.
    (first_preds, first_truth), (second_preds, second_truth) = loaded
    are_batches = (
        _have_same_kind_of_rows(first_preds, second_preds)
        and _have_same_kind_of_rows(first_truth, second_truth)
        and first_preds.shape[:1] == first_truth.shape[:1]
        and second_preds.shape[:1] == second_truth.shape[:1]
    )
    could_be_sides = (
        _have_same_kind_of_rows(first_preds, first_truth)
        and first_preds.shape[:1] == second_preds.shape[:1]
    )
    if are_batches and could_be_sides:
        raise InputError(
            "it holds two lists of two arrays, which could be predictions and labels, or two "
            "batches.",
            file=path,
            fix="Save a dict with 'preds' and 'labels'.",
        )
    return are_batches


def _is_pair_of_arrays(entry: Any) -> bool:
    is_pair = isinstance(entry, list | tuple) and len(entry) == 2
    return is_pair and all(hasattr(part, "shape") for part in entry)


def _have_same_kind_of_rows(first: Any, second: Any) -> bool:
    return first.dtype == second.dtype and first.shape[1:] == second.shape[1:]


def as_arrays(
    stored_preds: Any, stored_truth: Any, preds_file: str, truth_file: str, multilabel: bool
) -> tuple[Matrix, np.ndarray, list[ReportWarning]]:
    """Turn what the files hold into an array of predictions and one of labels.

    A list of vectors is read as batches, unless only rows fit the other side.
    """
    preds = stored_preds
    if not is_spread(preds):
        preds = as_array(stored_preds, preds_file, text=True)
    truth = as_array(stored_truth, truth_file, text=True)
    pred_vectors = _count_vectors(stored_preds)
    truth_vectors = _count_vectors(stored_truth)

    warnings = []
    if pred_vectors and pred_vectors == truth_vectors and preds.shape == truth.shape:
        rows = truth.reshape(truth_vectors, -1)
        are_indicators = bool(np.isin(rows, (0, 1)).all())
        if multilabel or (are_indicators and len(rows) >= LEAST_ONE_HOT_ROWS and is_one_hot(rows)):
            preds = preds.reshape(pred_vectors, -1)
            truth = rows
        elif are_indicators:
            warnings.append(_rows_or_batches_warning(rows, preds_file))
    elif pred_vectors and truth.shape[:1] == (pred_vectors,):
        preds = preds.reshape(pred_vectors, -1)
    elif truth_vectors and preds.shape[:1] == (truth_vectors,):
        truth = truth.reshape(truth_vectors, -1)
    return preds, truth, warnings


def _count_vectors(stored: Any) -> int:
    """Return the length of a list of equally long vectors, or 0 for anything else."""
    if not isinstance(stored, list | tuple) or len(stored) < 2:
        return 0
    shapes = {tuple(getattr(part, "shape", ())) for part in stored}
    if len(shapes) > 1:
        return 0
    (shape,) = shapes
    return len(stored) if len(shape) == 1 and shape[0] > 1 else 0


def _rows_or_batches_warning(vectors: np.ndarray, file: str) -> ReportWarning:
    count, length = vectors.shape
    message = (
        f"{file} lists {count:,} vectors of {length:,}, which are read as "
        "batches. If each is one example's row, pass --multilabel. If they are batches, "
        "save torch.cat(batches)."
    )
    return make_warning("rows_or_batches", message, suspect=_look_like_rows(vectors))


def _look_like_rows(vectors: np.ndarray) -> bool:
    """Whether vectors of 0 and 1 are unlike batches.

    Batches have a round length, and ones are equally common at each place in them. That is judged
    by Pearson's chi-squared statistic.
    """
    count, length = vectors.shape
    is_power_of_two = length & (length - 1) == 0
    if not (is_power_of_two or length % 8 == 0 or length % 10 == 0):
        return True
    share = vectors.mean()
    if share in (0, 1):
        return False
    chi_squared = count * ((vectors.mean(axis=0) - share) ** 2).sum() / (share * (1 - share))
    return bool(chi_squared > length + LEAST_STANDARD_ERRORS * np.sqrt(2 * length))
