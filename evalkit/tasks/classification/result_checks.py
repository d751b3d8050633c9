"""Saying plainly what a good-looking headline leaves out."""

from collections.abc import Iterator

import numpy as np

from evalkit.analysis.class_warnings import HiddenClassRule
from evalkit.analysis.scores import Scores
from evalkit.errors import rounded
from evalkit.tasks.classification.metrics import hamming_loss
from evalkit.tasks.classification.weighted import WeightedExamples
from evalkit.warning_codes import ReportWarning, make_warning

HIDDEN_CLASS = HiddenClassRule({"recall": 0.5, "precision": 0.25}, good_headline=0.7)


def result_warnings(m: WeightedExamples, scores: Scores) -> Iterator[ReportWarning]:
    if m.exclusive:
        headline, accuracy = "Accuracy", m.mean(m.right)
    else:
        headline, accuracy = "Per-label accuracy", 1 - hamming_loss(m)
    advice = "Judge this model by its per-class metrics"
    if m.outcomes.keys is not None:
        advice += "; --threshold CLASS=VALUE trades misses for false alarms"
    yield from HIDDEN_CLASS.warnings(scores, headline, accuracy, f"{advice}.")
    yield from _against_guessing(m, f"{headline} {rounded(accuracy)}")
    if (
        m.exclusive
        and (m.counts.fp != m.decisions.fp).any() | (m.counts.tp != m.decisions.tp).any()
    ):
        message = (
            "Some examples reach several class thresholds, or none. Each such class's row is "
            "one-vs-rest; accuracy and the confusion matrix take the most probable class."
        )
        yield make_warning("thresholds_overlap", message)


def _against_guessing(m: WeightedExamples, headline: str) -> Iterator[ReportWarning]:
    if m.exclusive:
        commonest = int(m.support.argmax())
        name = m.problem.classes.names[commonest]
        if m.support[commonest] == m.total:
            message = (
                f"Every label is {name}, so this data cannot show whether the model tells the "
                "classes apart."
            )
            yield make_warning("single_class", message)
            return
        ours, guessed, chances = m.decisions.tp.sum(), m.support[commonest], m.total
        guess = f"the commonest class, {name}"
    else:
        chances = m.known.sum()
        ours = chances - (m.decisions.fp + m.decisions.fn).sum()
        guessed = np.maximum(m.support, m.known - m.support).sum()
        guess = "each label's commonest answer"
    if ours <= guessed:
        message = f"{headline} is no better than always guessing {guess} ({guessed / chances:.3f})."
        yield make_warning("no_better_than_guessing", message)
