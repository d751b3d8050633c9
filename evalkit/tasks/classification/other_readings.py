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
from evalkit.tasks.classification.options import ClassifyOptions
from evalkit.tasks.classification.weighted import WeightedExamples
from evalkit.warning_codes import ReportWarning, make_warning

LOW_ACCURACY = 0.25  # above it, the lowest score cannot be much better than the highest
MOST_ROWS, MOST_COLUMNS = 5000, 500  # of multi-label data that are correlated
NEGATE_ADVICE = "If low scores mean yes, as distances do, pass --negate-scores."


def other_reading_warnings(
    measured: WeightedExamples, cells: np.ndarray | None, options: ClassifyOptions
) -> list[ReportWarning]:
    """At most one warning. `cells` are those of the confusion matrix, if there is one."""
    problem = measured.problem
    is_settled = options.class_map or options.pred_names is not None or options.negate_scores
    if is_settled:
        return []
    if warnings := _inverted_ranking(measured):
        return warnings
    if problem.kind == "multilabel" and problem.decides and not problem.is_joined_by_name:
        return _misplaced_columns(measured)
    if cells is None:
        return []
    true, predicted, count = cells.T
    accuracy = count[true == predicted].sum() / measured.total
    if problem.predictions.ndim == 2 and (warnings := _other_winners(measured, accuracy)):
        return warnings
    if problem.is_joined_by_name:
        return []
    ids = np.array(problem.classes.ids)
    names = problem.classes.by_id
    by_id = ConfusionCells(ids[true], ids[predicted], count)
    return numbering_warnings(by_id, "examples", names, problem.scores != "indices")


def _inverted_ranking(measured: WeightedExamples) -> list[ReportWarning]:
    """For a score of each label, or of the positive class, that falls where it should rise."""
    problem = measured.problem
    if problem.kind == "multiclass" or measured.ranking is None:
        return []
    smaller_side = np.minimum(measured.support, measured.known - measured.support)
    aurocs = measured.auroc()[smaller_side >= LEAST_SAMPLES]
    if not len(aurocs) or not aurocs.mean() < KEPT_SHARE:
        return []
    message = f"The scores rank the examples the wrong way round: AUROC is {aurocs.mean():.3f}. "
    if problem.kind == "binary":
        message += "If they are for the other class, pass --class-map 0=1,1=0. "
    return [make_warning("scores_inverted", message + NEGATE_ADVICE)]


def _misplaced_columns(measured: WeightedExamples) -> list[ReportWarning]:
    """For a multi-label task, a label's correlation with each column stands in for confusion."""
    labels = measured.outcomes.labels[:MOST_ROWS]
    has_labels = measured.support >= 5
    has_weak_class = (measured.counts.f_score()[has_labels] < 0.5).sum() >= 2
    if not has_weak_class or labels.shape[1] > MOST_COLUMNS:
        return []
    decisions = measured.outcomes.predicted[:MOST_ROWS]
    true = labels - labels.mean(axis=0)
    decided = decisions - decisions.mean(axis=0)
    spread = np.outer(np.linalg.norm(true, axis=0), np.linalg.norm(decided, axis=0))
    correlation = ratio(true.T @ decided, spread, 0.0).clip(0, 1)
    cells = []
    for label in np.flatnonzero(labels.any(axis=0)).tolist():
        support = int(labels[:, label].sum())
        best = int(correlation[label].argmax())
        share = correlation[label, best]
        cells.append((label, best, share * support))
        kept = 0 if best == label else min(correlation[label, label], 1 - share)
        cells += [(label, label, kept * support)] if kept else []
        # The rest is no class's, in parts too small to be taken for its usual answer.
        cells += [(label, -1 - part, (1 - share - kept) * support / 3) for part in range(3)]
    true_ids, predicted_ids, sizes = map(np.array, zip(*cells, strict=True))
    names = measured.problem.classes.by_id
    return numbering_warnings(ConfusionCells(true_ids, predicted_ids, sizes), "labels", names, True)


def _other_winners(measured: WeightedExamples, accuracy: float) -> list[ReportWarning]:
    """Whether the lowest score is the right one far more often, or the highest of each column."""
    scores, labels = measured.problem.predictions, measured.problem.labels

    def better_accuracy(decisions: np.ndarray) -> float | None:
        classes = scores.shape[1]
        pairs = np.bincount(labels, minlength=classes) @ np.bincount(decisions, minlength=classes)
        chance = int(pairs) / len(labels) ** 2
        right = int((decisions == labels).sum())
        if not is_much_better(right / len(labels), accuracy, chance):
            return None
        return right / len(labels) if is_beyond_chance(right, len(labels), chance) else None

    if scores.shape[1] > 2 and accuracy <= LOW_ACCURACY:
        lowest = SpreadRows.of(scores).by_row(lambda xp, rows: xp.argmax(-xp.floats(rows), 1))
        if after := better_accuracy(lowest):
            message = (
                f"If the lowest score decided, accuracy would be {after:.3f} rather than "
                f"{accuracy:.3f}. {NEGATE_ADVICE}"
            )
            return [make_warning("scores_inverted", message)]
    if scores.shape[0] == scores.shape[1] > 4 and (
        after := better_accuracy(whole(scores).argmax(0))
    ):
        message = (
            f"Transposed, the scores have accuracy {after:.3f} rather than {accuracy:.3f}. Save "
            "them as (examples, classes)."
        )
        return [make_warning("transposed", message)]
    return []
