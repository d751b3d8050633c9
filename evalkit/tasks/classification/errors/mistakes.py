"""A classifier's worst mistakes as tables. Each kind of predictions ranks them in its own way."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from evalkit.analysis.explainer import (
    MOST_REVIEWED,
    TRUSTED_RECALL,
    ErrorAnalysis,
    LabelToReview,
    ListedRows,
    by_class_table,
    example_table,
    mistake_tables,
    place_in_class,
    ranked,
    suspect_table,
)
from evalkit.compute.rates import ratio
from evalkit.compute.spread_rows import whole
from evalkit.report.data import Column, Table, count_column, text_column
from evalkit.report.overlays import Overlay, OverlayPanel
from evalkit.tasks.classification.samples import ExampleSamples
from evalkit.tasks.classification.scoring.sort_keys import SortKeys
from evalkit.tasks.classification.scoring.thresholds import class_thresholds

RowMaker = Callable[[int], dict[str, Any]]

COLUMNS = [
    text_column("example", "Example"),
    text_column("truth", "Truth"),
    text_column("predicted", "Predicted"),
]
SCORED_COLUMNS = [
    *COLUMNS,
    Column("score", "Its probability", better=None),
    Column("true_score", "The truth's", better=None),
]
MOST_CONFIDENT = "Most confident mistakes"
SUSPECT_NOTE = (
    "The model is as confident here as in its correct predictions, and it usually gets both "
    "classes right. Look at them before changing any label."
)


def without_scores(samples: ExampleSamples) -> ErrorAnalysis:
    """List the mistakes of class indices, one of each true class in turn."""
    wrong = np.flatnonzero(samples.mistakes())
    truth = samples.outcomes.truth[wrong]
    mistakes_in_class = np.bincount(truth)[truth]
    wrong = wrong[np.lexsort((-mistakes_in_class, place_in_class(truth)))]
    row = partial(_example_row, samples)
    note = (
        "There are no scores to rank by, so examples of each class are listed in turn, "
        "starting with the class that has the most mistakes."
    )
    listed = ListedRows.of(wrong, row)
    table = example_table("confident_mistakes", "Mistakes", COLUMNS, listed, note)
    return ErrorAnalysis([table], wrong.tolist(), _by_class(samples, COLUMNS, wrong, row))


def by_margin(samples: ExampleSamples, keys: SortKeys) -> ErrorAnalysis:
    """List the mistakes of raw scores, by how far the scores lie on the wrong side."""
    if not samples.data.decides:
        note = "With raw scores, pass --threshold to list the mistakes."
        table = Table("confident_mistakes", "Mistakes", COLUMNS, [], note, role="examples")
        return ErrorAnalysis([table], [])
    margin = _margins(samples, keys)
    wrong = ranked(margin, np.flatnonzero(samples.mistakes()))

    def row(sample: int) -> dict[str, Any]:
        return _example_row(samples, sample) | {"margin": float(margin[sample])}

    columns = [*COLUMNS, Column("margin", "Off by", "measure", "lower")]
    table = example_table("confident_mistakes", MOST_CONFIDENT, columns, ListedRows.of(wrong, row))
    if samples.data.kind == "multilabel":
        return ErrorAnalysis([table], wrong.tolist())
    return ErrorAnalysis([table], wrong.tolist(), _by_class(samples, columns, wrong, row))


def _margins(samples: ExampleSamples, keys: SortKeys) -> np.ndarray:
    """Return how far each example's score is from its threshold, or from the true class's score."""
    truth = samples.outcomes.truth
    decisions = samples.outcomes.decisions
    thresholds = list(class_thresholds(samples.data, samples.options).values())
    if keys.scale == "signed_raw":
        return abs(whole(keys.values)[:, 1] - max(thresholds))
    if truth.ndim == 2:
        gaps = abs(whole(keys.values) - np.array(thresholds))
        return np.where(truth != decisions, gaps, 0).max(axis=1)
    everyone = np.arange(len(truth))
    return keys.at(everyone, decisions) - keys.at(everyone, truth)


def by_confidence(samples: ExampleSamples, keys: SortKeys) -> ErrorAnalysis:
    """List the mistakes of a binary or multi-class task, and the labels that may be wrong."""
    truth = samples.outcomes.truth
    decisions = samples.outcomes.decisions
    everyone = np.arange(len(truth))
    decision_key = keys.at(everyone, decisions)
    confidence = keys.probability(decision_key, decisions)
    true_probability = keys.probability(keys.at(everyone, truth), truth)
    is_right = truth == decisions
    # Signed keys of the two classes cannot be compared with each other.
    severity = confidence - true_probability if keys.scale == "signed" else decision_key
    wrong = ranked(severity, np.flatnonzero(~is_right))

    classes = len(samples.data.classes)
    hits = np.bincount(truth[is_right], minlength=classes)
    summed_confidence = np.bincount(truth[is_right], confidence[is_right], classes)
    usual_confidence = ratio(summed_confidence, hits, np.inf)
    is_trusted = hits >= TRUSTED_RECALL * np.bincount(truth, minlength=classes)
    is_confident = confidence >= usual_confidence[decisions]
    is_suspect = is_confident & is_trusted[truth] & is_trusted[decisions]

    def row(sample: int) -> dict[str, Any]:
        scores = {"score": float(confidence[sample]), "true_score": float(true_probability[sample])}
        return _example_row(samples, sample) | scores

    analysis = _scored_analysis(wrong, is_suspect, row, example=everyone)
    by_class = _by_class(samples, SCORED_COLUMNS, wrong, row)
    return analysis._replace(worst=wrong.tolist(), by_class=by_class)


def by_label_confidence(
    samples: ExampleSamples, probabilities: np.ndarray, is_known: np.ndarray
) -> ErrorAnalysis:
    """List the wrong labels of a multi-label task, those that may be mislabelled, and the examples.

    An entry is one wrong label of one example.
    """
    classes = samples.data.classes
    decisions = samples.outcomes.decisions
    example, label = np.nonzero(samples.outcomes.truth != decisions)
    says_yes = decisions[example, label]
    probability = probabilities[example, label]
    confidence = np.where(says_yes, probability, 1 - probability)
    wrong = ranked(confidence, np.arange(len(example)))

    usual_no, recall_of_no = _record_of_answer(samples, False, 1 - probabilities, is_known)
    usual_yes, recall_of_yes = _record_of_answer(samples, True, probabilities, is_known)
    usual_confidence = np.where(says_yes, usual_yes[label], usual_no[label])
    is_trusted = np.minimum(recall_of_no, recall_of_yes) >= TRUSTED_RECALL
    is_suspect = (confidence >= usual_confidence) & is_trusted[label]

    def row(entry: int) -> dict[str, Any]:
        name = classes.names[label[entry]]
        return {
            "example": samples.keys().name(int(example[entry])),
            "truth": f"no {name}" if says_yes[entry] else name,
            "predicted": name if says_yes[entry] else f"no {name}",
            "score": float(confidence[entry]),
            "true_score": float(1 - confidence[entry]),
        }

    severity = np.bincount(example, confidence, samples.count)
    worst, worst_table = _worst_examples(samples, severity)
    analysis = _scored_analysis(wrong, is_suspect, row, example)
    by_class = by_class_table(SCORED_COLUMNS, classes.ids, wrong, [label], row)
    return analysis._replace(tables=[*analysis.tables, worst_table], worst=worst, by_class=by_class)


def _record_of_answer(
    samples: ExampleSamples, answer: bool, confidence: np.ndarray, is_known: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each label, return the mean confidence where this answer is right, and its recall."""
    is_true_answer = (samples.outcomes.truth == answer) & is_known
    is_hit = is_true_answer & (samples.outcomes.decisions == answer)
    hits = is_hit.sum(axis=0)
    usual_confidence = ratio((confidence * is_hit).sum(axis=0), hits, np.inf)
    recall = ratio(hits, is_true_answer.sum(axis=0), 0.0)
    return usual_confidence, recall


def _worst_examples(samples: ExampleSamples, severity: np.ndarray) -> tuple[list[int], Table]:
    """Return the examples that have wrong labels, the most severe first, and their table."""
    wrong_labels = samples.mistakes()
    worst = ranked(severity, np.flatnonzero(wrong_labels))

    def row(sample: int) -> dict[str, Any]:
        return _example_row(samples, sample) | {"mistakes": int(wrong_labels[sample])}

    columns = [*COLUMNS, count_column("mistakes", "Wrong labels")]
    table = example_table("worst_examples", "Worst examples", columns, ListedRows.of(worst, row))
    return worst.tolist(), table


def _example_row(samples: ExampleSamples, sample: int) -> dict[str, Any]:
    """Return an example's cells for `COLUMNS`."""
    return {
        "example": samples.keys().name(sample),
        "truth": samples.truth_text(sample),
        "predicted": samples.decision_text(sample),
    }


def _scored_analysis(
    wrong: np.ndarray, is_suspect: np.ndarray, row: RowMaker, example: np.ndarray
) -> ErrorAnalysis:
    """List all mistakes, and those that may be wrong labels. `example` is that of each entry."""
    suspects = wrong[is_suspect[wrong]]
    suspect_rows = ListedRows.of(suspects, row)
    all_rows = ListedRows.of(wrong, row)
    tables = mistake_tables(MOST_CONFIDENT, SCORED_COLUMNS, all_rows, suspect_rows, SUSPECT_NOTE)
    shown = zip(example[suspects[:MOST_REVIEWED]].tolist(), suspect_rows.rows, strict=False)
    to_review = [_label_to_review(sample, cells) for sample, cells in shown]

    def whole_tables() -> list[Table]:
        every_row = ListedRows.of(suspects, row, most=None)
        return [suspect_table(SCORED_COLUMNS, every_row, SUSPECT_NOTE)]

    return ErrorAnalysis(tables, [], to_review=to_review, whole_tables=whole_tables)


def _label_to_review(sample: int, cells: dict[str, Any]) -> LabelToReview:
    title = f"Label: {cells['truth']}. Model: {cells['predicted']} {cells['score']:.2f}"
    overlay = Overlay([OverlayPanel(title, [])], caption=f"Wrong class? {cells['example']}")
    return LabelToReview(sample, overlay)


def _by_class(
    samples: ExampleSamples, columns: list[Column], wrong: np.ndarray, row: RowMaker
) -> Table:
    """List each mistake under its true class, and under the predicted one."""
    sides = (samples.outcomes.truth, samples.outcomes.decisions)
    return by_class_table(columns, samples.data.classes.ids, wrong, sides, row)
