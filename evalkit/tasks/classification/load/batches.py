"""Lists that can be read in two ways. The shape of the other input decides."""

from typing import Any

import numpy as np

from evalkit.compute.spread_rows import Matrix, is_spread
from evalkit.errors import InputError
from evalkit.io.tensors import as_array
from evalkit.tasks.classification.load.values import ExampleValues
from evalkit.tasks.classification.options import ClassifyOptions
from evalkit.warning_codes import ReportWarning, make_warning


def split_pair(loaded: Any, path: str) -> tuple[Any, Any] | None:
    """Predictions and labels from (predictions, labels), or from a list of such pairs."""
    if not isinstance(loaded, list | tuple) or not loaded:
        return None
    in_pairs = all(
        isinstance(batch, list | tuple)
        and len(batch) == 2
        and all(hasattr(x, "shape") for x in batch)
        for batch in loaded
    )
    if in_pairs and len(loaded) == 2:  # two pairs, or two sides of two batches each?
        (a, b), (c, d) = ([(x.dtype, x.shape[1:], x.shape[:1]) for x in batch] for batch in loaded)
        in_pairs = a[:2] == c[:2] and b[:2] == d[:2] and a[2] == b[2] and c[2] == d[2]
        if in_pairs and a == b == c == d:
            problem = (
                "it holds two lists of two arrays, which could be predictions and labels, or two "
                "batches."
            )
            raise InputError(problem, file=path, fix="Save a dict with 'preds' and 'labels'.")
    if in_pairs:
        return [batch[0] for batch in loaded], [batch[1] for batch in loaded]
    return (loaded[0], loaded[1]) if len(loaded) == 2 else None


def _rows_in(loaded: Any) -> int | None:
    """How many vectors of one length it lists: they may be batches, or the rows of a matrix."""
    if not isinstance(loaded, list | tuple) or len(loaded) < 2:
        return None
    shapes = {tuple(getattr(part, "shape", ())) for part in loaded}
    shape = shapes.pop()
    return len(loaded) if not shapes and len(shape) == 1 and shape[0] > 1 else None


def as_arrays(
    loaded: tuple[Any, Any], paths: tuple[str, str], multilabel: bool
) -> tuple[Matrix, np.ndarray, list[ReportWarning]]:
    """Predictions and labels. A list of vectors is batches, unless only rows make sense."""
    if is_spread(loaded[0]):
        labels, theirs = as_array(loaded[1], paths[1], True), _rows_in(loaded[1])
        return loaded[0], labels.reshape(theirs, -1) if theirs == len(loaded[0]) else labels, []
    predictions, labels = map(as_array, loaded, paths, (True, True))
    ours, theirs = map(_rows_in, loaded)
    warnings = []
    if ours and ours == theirs and predictions.shape == labels.shape:
        rows = labels.reshape(ours, -1)
        indicators = bool(np.isin(rows, (0, 1)).all())
        if multilabel or (indicators and ours > 4 and (rows.sum(axis=1) == 1).all()):
            return predictions.reshape(ours, -1), rows, []
        if indicators:
            message = (
                f"{paths[0]} lists {ours:,} vectors of {rows.shape[1]:,}, which are read as "
                "batches. If each is one example's row, pass --multilabel. If they are batches, "
                "save torch.cat(batches)."
            )
            warnings.append(make_warning("rows_or_batches", message, _look_like_rows(rows)))
    elif ours and labels.shape[:1] == (ours,):
        predictions = predictions.reshape(ours, -1)
    elif theirs and predictions.shape[:1] == (theirs,):
        labels = labels.reshape(theirs, -1)
    return predictions, labels, warnings


def _look_like_rows(labels: np.ndarray) -> bool:
    """Whether vectors of 0 and 1 are unlike batches, in which each place has as many ones."""
    vectors, length = labels.shape
    is_batch_size = length & (length - 1) == 0 or length % 8 == 0 or length % 10 == 0
    share = labels.mean()
    if not is_batch_size or share in (0, 1):
        return not is_batch_size
    chi_square = vectors * ((labels.mean(axis=0) - share) ** 2).sum() / (share * (1 - share))
    return bool(chi_square > length + 6 * np.sqrt(2 * length))


def flatten_tokens(
    predictions: ExampleValues, labels: ExampleValues, options: ClassifyOptions
) -> bool:
    """If the labels are (sequences, tokens), makes each token an example."""
    scores, true = predictions.values, labels.values
    if (
        true.ndim != 2
        or true.shape[1] < 2
        or options.multilabel
        or labels.columns
        or labels.is_text
    ):
        return False
    if scores.ndim == 3 and scores.shape[:2] != true.shape and scores.shape[::2] == true.shape:
        scores = scores.swapaxes(1, 2)  # the classes come second, as for torch's cross entropy
    are_scores = scores.ndim == 3 and scores.shape[:2] == true.shape and scores.shape[2] > 1
    are_indices = (
        scores.shape == true.shape
        and {scores.dtype.kind, true.dtype.kind} <= {"i", "u"}
        and options.ignore_index is not None
        and (true[true != options.ignore_index] > 1).any()
    )
    if not (are_scores or are_indices):
        return False
    predictions.values, labels.values = scores.reshape(true.size, *scores.shape[2:]), true.ravel()
    for side in (predictions, labels):
        side.ids = side.ids and [f"{key}#{n}" for key in side.ids for n in range(true.shape[1])]
    return True
