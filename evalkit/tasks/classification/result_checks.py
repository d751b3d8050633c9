"""Saying plainly what a good-looking headline leaves out."""

import math
from collections.abc import Iterator

import numpy as np

from evalkit.analysis.class_warnings import numbering_warnings
from evalkit.compute.spread_rows import whole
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


def mismatch_warnings(m: WeightedExamples, cells: np.ndarray) -> list[ReportWarning]:
    """Signs in the confusion matrix, (cells, 3), that the two files disagree on a convention."""
    true, predicted, count = cells.T
    ids, right = np.array(m.problem.classes.ids), count[true == predicted].sum()
    if shifted := numbering_warnings(ids[true], ids[predicted], count, "examples"):
        return shifted
    scores = m.problem.predictions
    if scores.ndim == 2 and scores.shape[0] == scores.shape[1] > 4:
        turned = int((whole(scores).argmax(axis=0) == m.problem.labels).sum())
        if turned > max(2 * right, m.total / 2):
            message = (
                f"Transposed, the scores have accuracy {turned / m.total:.3f} rather than "
                f"{right / m.total:.3f}. Save them as (examples, classes)."
            )
            return [make_warning("transposed", message)]
    # Pair classes one to one, the largest cells first. By chance that gains little.
    partner: dict[int, int] = {}
    taken, matched = set(), 0
    for row, column, size in (
        cells[np.argsort(-count, kind="stable")].tolist() if right < 0.8 * m.total else ()
    ):
        if (
            row not in partner
            and column not in taken
            and size >= 5
            and 2 * size > m.support[row] + 2 * math.sqrt(m.support[row])
        ):
            partner[row], matched = column, matched + size
            taken.add(column)
    moved = [row for row, column in partner.items() if row != column]
    if len(moved) < 2 or matched < max(right + 0.2 * m.total, 0.6 * m.total):
        return []
    names = m.problem.classes.names
    pairs = [f"{names[row]} is predicted as {names[partner[row]]}" for row in sorted(moved)]
    message = (
        f"With the classes in another order, accuracy would be {matched / m.total:.3f} rather "
        f"than {right / m.total:.3f}: {short_list(pairs, 3)}. Check that the model and the labels "
        "have the classes in the same order, or give the model's order with --pred-names."
    )
    return [make_warning("classes_permuted", message)]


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
