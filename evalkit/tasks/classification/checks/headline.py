"""Saying plainly what a good-looking headline leaves out."""

import numpy as np

from evalkit.analysis.class_warnings import HiddenClassRule
from evalkit.analysis.scores import Scores
from evalkit.errors import rounded
from evalkit.tasks.classification.metrics import hamming_loss
from evalkit.tasks.classification.scoring.weighted import WeightedExamples
from evalkit.warning_codes import ReportWarning, make_warning

HIDDEN_CLASS = HiddenClassRule({"recall": 0.5, "precision": 0.25}, good_headline=0.7)


def headline_warnings(state: WeightedExamples, scores: Scores) -> list[ReportWarning]:
    """Warn if accuracy hides a weak class, is no better than guessing, or has other decisions."""
    if state.is_exclusive:
        headline = "Accuracy"
        accuracy = state.mean(state.right)
    else:
        headline = "Per-label accuracy"
        accuracy = 1 - hamming_loss(state)
    advice = "Judge this model by its per-class metrics"
    if state.outcomes.keys is not None:
        advice += "; --threshold CLASS=VALUE trades misses for false alarms"
    return [
        *HIDDEN_CLASS.warnings(scores, headline, accuracy, f"{advice}."),
        *_guessing_warnings(state, f"{headline} {rounded(accuracy)}"),
        *_overlap_warnings(state),
    ]


def _guessing_warnings(state: WeightedExamples, headline: str) -> list[ReportWarning]:
    """Warn if the model is right no more often than the commonest answer is."""
    counts = state.decision_counts
    if state.is_exclusive:
        commonest = int(state.support.argmax())
        name = state.data.classes.names[commonest]
        if state.support[commonest] == state.total:
            message = (
                f"Every label is {name}, so this data cannot show whether the model tells the "
                "classes apart."
            )
            return [make_warning("single_class", message)]
        answers = state.total
        right = counts.tp.sum()
        right_by_guessing = state.support[commonest]
        guess = f"the commonest class, {name}"
    else:
        answers = state.known.sum()
        right = answers - (counts.fp + counts.fn).sum()
        right_by_guessing = np.maximum(state.support, state.negatives).sum()
        guess = "each label's commonest answer"
    if right > right_by_guessing:
        return []
    baseline = right_by_guessing / answers
    message = f"{headline} is no better than always guessing {guess} ({baseline:.3f})."
    return [make_warning("no_better_than_guessing", message)]


def _overlap_warnings(state: WeightedExamples) -> list[ReportWarning]:
    """Warn if thresholds make the rows by class count other decisions than accuracy does."""
    by_class = state.counts
    overall = state.decision_counts
    if np.array_equal(by_class.tp, overall.tp) and np.array_equal(by_class.fp, overall.fp):
        return []
    message = (
        "Some examples reach several class thresholds, or none. Each such class's row is "
        "one-vs-rest; accuracy and the confusion matrix take the most probable class."
    )
    return [make_warning("thresholds_overlap", message)]
