"""Saying plainly what a good-looking headline leaves out."""

from collections.abc import Iterator

import numpy as np

from evalkit.errors import counted, rounded, short_list
from evalkit.tasks.classification.metrics import hamming_loss
from evalkit.tasks.classification.weighted import WeightedExamples
from evalkit.warning_codes import ReportWarning, make_warning

GOOD_HEADLINE = 0.7
FAILING_RECALL = 0.5
FAILING_PRECISION = 0.25


def result_warnings(m: WeightedExamples) -> Iterator[ReportWarning]:
    if m.exclusive:
        headline, accuracy = "Accuracy", m.mean(m.right)
    else:
        headline, accuracy = "Per-label accuracy", 1 - hamming_loss(m)
    if accuracy >= GOOD_HEADLINE:
        yield from _hidden_classes(m, f"{headline} {rounded(accuracy)}")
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


def _hidden_classes(m: WeightedExamples, headline: str) -> Iterator[ReportWarning]:
    counts, names = m.counts, m.problem.classes.names
    recall, precision = counts.recall(), counts.precision()
    missed = (m.support > 0) & (recall <= FAILING_RECALL)
    cried_wolf = (m.support > 0) & ~missed & (precision <= FAILING_PRECISION)
    parts = [
        f"{names[n]} is missed in {counts.fn[n]:,} of {m.support[n]:,} (recall {recall[n]:.3f})"
        for n in np.lexsort((-counts.fn, recall))
        if missed[n]
    ] + [
        f"{names[n]} is a false alarm in {counts.fp[n]:,} of {counts.fp[n] + counts.tp[n]:,} "
        f"(precision {precision[n]:.3f})"
        for n in np.flatnonzero(cried_wolf)
    ]
    if parts:
        advice = "Judge this model by its per-class metrics"
        if m.outcomes.keys is not None:
            advice += "; --threshold CLASS=VALUE trades misses for false alarms"
        message = (
            f"{headline} hides {counted(len(parts), 'failing class')}: {short_list(parts, 3)}. "
            f"{advice}."
        )
        yield make_warning("hidden_class", message)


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
