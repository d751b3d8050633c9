"""Whether the predictions are class indices rather than scores."""

import numpy as np

from evalkit.compute.score_kinds import is_whole
from evalkit.compute.spread_rows import Matrix, SpreadRows
from evalkit.errors import InputError, short_list
from evalkit.tasks.classification.load.input_checks import LowAndHigh
from evalkit.tasks.classification.options import ClassifyOptions
from evalkit.warning_codes import ReportWarning, make_warning

MOST_STRAY = 0.5  # the share of the predictions that may be classes without any label


def holds_indices(
    preds: Matrix, extent: LowAndHigh, truth: np.ndarray, file: str, options: ClassifyOptions
) -> bool:
    """Whether the predictions in `file` are class indices, by --scores or else by their values."""
    if options.scores == "indices" and preds.ndim == 2:
        raise InputError(
            f"there must be one class index for each example, but its shape is {preds.shape}.",
            file=file,
            fix="Keep the first column of a top-k list, or leave --scores out.",
        )
    if options.negate_scores:
        return False
    if options.scores:
        return options.scores == "indices"
    if isinstance(preds, SpreadRows) or preds.ndim == 2:
        return False
    if preds.dtype.kind != "f":
        return True

    # Floats can be indices too, unless they read as a binary task's logits or probabilities.
    if not is_whole(preds):
        return False
    if truth.max() > 1:
        return True
    could_be_indices = extent.low >= 0 or extent.low == options.ignore_index
    are_mostly_binary = np.isin(preds, (0, 1)).mean() >= 0.5
    return bool(extent.high > 1 and could_be_indices and are_mostly_binary)


def stray_index_warnings(preds: np.ndarray, truth: np.ndarray, file: str) -> list[ReportWarning]:
    """Warn if most of the predicted indices never occur in the truth."""
    is_stray = ~np.isin(preds, truth)
    if is_stray.mean() <= MOST_STRAY:
        return []
    message = (
        f"{file} was read as class indices, and {is_stray.mean():.0%} of them "
        f"({short_list(np.unique(preds[is_stray]).tolist(), 3)}) never occur among the labels. "
        "Check that both files number the classes in the same way. If these are scores, pass "
        "--scores logits or raw."
    )
    return [make_warning("stray_predictions", message)]
