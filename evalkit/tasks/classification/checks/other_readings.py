"""Signs that the predictions were saved by another convention than they are read by."""

import numpy as np

from evalkit.analysis.misnumbering import (
    KEPT_SHARE,
    LEAST_SAMPLES,
    ConfusionCells,
    is_beyond_chance,
    is_much_better,
    numbering_warnings,
)
from evalkit.compute.rates import ratio
from evalkit.compute.spread_rows import SpreadRows, whole
from evalkit.tasks.classification.data import ClassificationData
from evalkit.tasks.classification.options import ClassifyOptions
from evalkit.tasks.classification.scoring.weighted import WeightedExamples
from evalkit.warning_codes import ReportWarning, make_warning

LOW_ACCURACY = 0.25  # above it, the lowest score cannot be much better than the highest
LEAST_TRANSPOSED = 5  # rows and columns of a square matrix, for its transpose to be tried
NEGATE_ADVICE = "If low scores mean yes, as distances do, pass --negate-scores."

# Multi-label columns are checked only if two classes with some support have a weak F1.
LEAST_SUPPORT = 5
WEAK_F1 = 0.5
MOST_ROWS = 5000  # that are correlated
MOST_COLUMNS = 500
UNEXPLAINED_PARTS = 3  # each is too small to be taken for a class's usual answer


def other_reading_warnings(
    state: WeightedExamples, cells: np.ndarray | None, options: ClassifyOptions
) -> list[ReportWarning]:
    """Return at most one warning. `cells` are those of the confusion matrix, if there is one."""
    data = state.data
    if options.class_map or options.pred_names is not None or options.negate_scores:
        return []  # the user has said how to read them
    if warnings := _inverted_ranking_warnings(state):
        return warnings
    if data.kind == "multilabel" and data.decides and not data.is_joined_by_name:
        return _misplaced_column_warnings(state)
    if cells is None:
        return []

    truth, decisions, count = cells.T
    accuracy = count[truth == decisions].sum() / state.total
    if data.preds.ndim == 2:
        warnings = _lowest_score_warnings(data, accuracy) or _transposed_warnings(data, accuracy)
    if warnings or data.is_joined_by_name:
        return warnings
    ids = np.array(data.classes.ids)
    by_id = ConfusionCells(ids[truth], ids[decisions], count)
    return numbering_warnings(by_id, "examples", data.classes.by_id, data.score_kind != "indices")


def _inverted_ranking_warnings(state: WeightedExamples) -> list[ReportWarning]:
    """Warn if the score of each label, or of the positive class, falls where it should rise."""
    if state.data.kind == "multiclass" or state.ranking is None:
        return []
    smaller_side = np.minimum(state.support, state.negatives)
    aurocs = state.auroc()[smaller_side >= LEAST_SAMPLES]
    if not len(aurocs) or not aurocs.mean() < KEPT_SHARE:
        return []
    message = f"The scores rank the examples the wrong way round: AUROC is {aurocs.mean():.3f}. "
    if state.data.kind == "binary":
        message += "If they are for the other class, pass --class-map 0=1,1=0. "
    return [make_warning("scores_inverted", message + NEGATE_ADVICE)]


def _misplaced_column_warnings(state: WeightedExamples) -> list[ReportWarning]:
    """Warn if the labels of a multi-label task go with other columns than their own."""
    f1 = state.counts.f_score()[state.support >= LEAST_SUPPORT]
    if (f1 < WEAK_F1).sum() < 2 or state.class_count > MOST_COLUMNS:
        return []
    truth = state.outcomes.truth[:MOST_ROWS]
    decisions = state.outcomes.decisions[:MOST_ROWS]
    cells = _cells_by_correlation(truth, decisions)
    return numbering_warnings(cells, "labels", state.data.classes.by_id, True)


def _cells_by_correlation(truth: np.ndarray, decisions: np.ndarray) -> ConfusionCells:
    """Make a stand-in for the confusion matrix, which a multi-label task does not have.

    A label's examples are shared out by correlation: to the column that fits it best, to its own
    column, and the rest to negative ids, which are no class's.
    """
    correlation = _correlations(truth, decisions).clip(0, 1)
    cells = []
    for label in np.flatnonzero(truth.any(axis=0)).tolist():
        support = int(truth[:, label].sum())
        best = int(correlation[label].argmax())
        best_share = correlation[label, best]
        cells.append((label, best, best_share * support))
        kept_share = 0 if best == label else min(correlation[label, label], 1 - best_share)
        if kept_share:
            cells.append((label, label, kept_share * support))
        unexplained = (1 - best_share - kept_share) * support
        for part in range(UNEXPLAINED_PARTS):
            cells.append((label, -1 - part, unexplained / UNEXPLAINED_PARTS))
    truth_ids, pred_ids, sizes = map(np.array, zip(*cells, strict=True))
    return ConfusionCells(truth_ids, pred_ids, sizes)


def _correlations(truth: np.ndarray, decisions: np.ndarray) -> np.ndarray:
    """Return Pearson's correlation of each true column with each predicted one; 0 if undefined."""
    centred_truth = truth - truth.mean(axis=0)
    centred_decisions = decisions - decisions.mean(axis=0)
    truth_norms = np.linalg.norm(centred_truth, axis=0)
    decision_norms = np.linalg.norm(centred_decisions, axis=0)
    return ratio(centred_truth.T @ centred_decisions, np.outer(truth_norms, decision_norms), 0.0)


def _lowest_score_warnings(data: ClassificationData, accuracy: float) -> list[ReportWarning]:
    """Warn if the lowest score is the true class far more often than the highest is."""
    if data.preds.shape[1] <= 2 or accuracy > LOW_ACCURACY:
        return []
    lowest = SpreadRows.of(data.preds).by_row(lambda xp, rows: xp.argmax(-xp.floats(rows), 1))
    better = _much_better_accuracy(data, lowest, accuracy)
    if not better:
        return []
    message = (
        f"If the lowest score decided, accuracy would be {better:.3f} rather than "
        f"{accuracy:.3f}. {NEGATE_ADVICE}"
    )
    return [make_warning("scores_inverted", message)]


def _transposed_warnings(data: ClassificationData, accuracy: float) -> list[ReportWarning]:
    """Warn if a square matrix of scores is far better when it is transposed."""
    rows, columns = data.preds.shape
    if rows != columns or rows < LEAST_TRANSPOSED:
        return []
    better = _much_better_accuracy(data, whole(data.preds).argmax(axis=0), accuracy)
    if not better:
        return []
    message = (
        f"Transposed, the scores have accuracy {better:.3f} rather than {accuracy:.3f}. Save "
        "them as (examples, classes)."
    )
    return [make_warning("transposed", message)]


def _much_better_accuracy(
    data: ClassificationData, decisions: np.ndarray, accuracy: float
) -> float | None:
    """Return the accuracy of other decisions, if it is far above `accuracy` and above chance."""
    examples, classes = data.preds.shape
    support = np.bincount(data.truth, minlength=classes)
    predicted = np.bincount(decisions, minlength=classes)
    chance = int(support @ predicted) / examples**2
    right = int((decisions == data.truth).sum())
    other_accuracy = right / examples
    if is_much_better(other_accuracy, accuracy, chance) and is_beyond_chance(
        right, examples, chance
    ):
        return other_accuracy
    return None
