"""A classifier's worst examples, and its scores for thresholds and calibration."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np

from evalkit.analysis.explainer import (
    TRUSTED_RECALL,
    Candidates,
    Confidences,
    ErrorAnalysis,
    ListedRows,
    RankedScores,
    by_class_table,
    example_table,
    mistake_tables,
    place_in_class,
    ranked,
)
from evalkit.compute.arrays import even_blocks
from evalkit.compute.backend import NumpyBackend
from evalkit.compute.rates import ratio
from evalkit.compute.spread_rows import whole
from evalkit.errors import InputError
from evalkit.report.data import Column, Table, count_column, text_column
from evalkit.report.overlays import PREDICTION, TRUTH, Overlay, OverlayPanel
from evalkit.report.statistics import ClassId
from evalkit.tasks.classification.load.input_checks import as_matrix
from evalkit.tasks.classification.outcomes import class_thresholds
from evalkit.tasks.classification.ranking import SortKeys
from evalkit.tasks.classification.samples import ExampleSamples
from evalkit.warning_codes import ReportWarning

COLUMNS_AT_ONCE = 16

COLUMNS = [
    text_column("example", "Example"),
    text_column("truth", "Truth"),
    text_column("predicted", "Predicted"),
]
SCORE_COLUMNS = [
    Column("score", "Its probability", better=None),
    Column("true_score", "The truth's", better=None),
]
SUSPECT_NOTE = (
    "The model is as confident here as in its correct predictions, and it usually gets both "
    "classes right. Look at them before changing any label."
)


class ExampleExplainer:
    threshold_flag = "--threshold"

    def __init__(self, samples: ExampleSamples) -> None:
        self.samples, self.problem, self.outcomes = (
            samples,
            samples.problem,
            samples.outcomes,
        )

    def _keys(self, wanted: str) -> SortKeys:
        if self.outcomes.keys is None:
            problem = f"{wanted} scores, and the predictions are class indices."
            raise InputError(problem, fix="Save the logits.")
        return self.outcomes.keys

    def errors(self) -> ErrorAnalysis:
        if self.outcomes.keys is None:
            wrong = np.flatnonzero(self.samples.mistakes())
            true = self.outcomes.labels[wrong]
            wrong = wrong[np.lexsort((-np.bincount(true)[true], place_in_class(true)))]
            table = example_table(
                "confident_mistakes",
                "Mistakes",
                COLUMNS,
                ListedRows.of(wrong, self._exclusive_row),
                "There are no scores to rank by, so examples of each class are listed in turn, "
                "starting with the class that has the most mistakes.",
            )
            by_class = self._by_class(COLUMNS, wrong, self._exclusive_row)
            return ErrorAnalysis([table], wrong.tolist(), by_class)
        if self.outcomes.keys.is_raw:
            return self._raw_errors(self.outcomes.keys)
        return self._label_errors() if self.problem.kind == "multilabel" else self._class_errors()

    def _raw_errors(self, keys: SortKeys) -> ErrorAnalysis:
        """By how far the scores lie on the wrong side."""
        if not self.problem.decides:
            note = "With raw scores, pass --threshold to list the mistakes."
            table = Table("confident_mistakes", "Mistakes", COLUMNS, [], note, role="examples")
            return ErrorAnalysis([table], [])
        labels, predicted = self.outcomes.labels, self.outcomes.predicted
        thresholds = class_thresholds(self.problem, self.samples.options)
        everyone, is_single = np.arange(len(labels)), keys.scale == "signed_raw"
        if is_single:
            margin = abs(whole(keys.values)[:, 1] - max(thresholds.values()))
        elif labels.ndim == 2:
            gaps = abs(whole(keys.values) - np.array(list(thresholds.values())))
            margin = np.where(labels != predicted, gaps, 0).max(axis=1)
        else:
            margin = keys.at(everyone, predicted) - keys.at(everyone, labels)
        wrong = ranked(margin, np.flatnonzero(self.samples.mistakes()))

        def row(n: int) -> dict[str, Any]:
            return {
                "example": self.samples.keys().name(n),
                "truth": self.samples.named(labels[n]),
                "predicted": self.samples.named(predicted[n]),
                "margin": float(margin[n]),
            }

        columns = [*COLUMNS, Column("margin", "Off by", "measure", "lower")]
        table = example_table(
            "confident_mistakes", "Most confident mistakes", columns, ListedRows.of(wrong, row)
        )
        by_class = self._by_class(columns, wrong, row) if labels.ndim == 1 else None
        return ErrorAnalysis([table], wrong.tolist(), by_class)

    def _by_class(
        self, columns: list[Column], wrong: np.ndarray, row: Callable[[int], dict[str, Any]]
    ) -> Table:
        sides = self.outcomes.labels, self.outcomes.predicted
        return by_class_table(columns, self.problem.classes.ids, wrong, sides, row)

    def _exclusive_row(self, sample: int) -> dict[str, Any]:
        names = self.problem.classes.names
        return {
            "example": self.samples.keys().name(sample),
            "truth": names[self.outcomes.labels[sample]],
            "predicted": names[self.outcomes.predicted[sample]],
        }

    def _class_errors(self) -> ErrorAnalysis:
        keys, labels, predicted = self._keys(""), self.outcomes.labels, self.outcomes.predicted
        everyone, classes = np.arange(len(labels)), len(self.problem.classes)
        guess_key, true_key = keys.at(everyone, predicted), keys.at(everyone, labels)
        guess, true = keys.probability(guess_key, predicted), keys.probability(true_key, labels)
        right = labels == predicted
        hits = np.bincount(labels[right], minlength=classes)
        usual = ratio(np.bincount(labels[right], guess[right], classes), hits, np.inf)
        trusted = hits >= TRUSTED_RECALL * np.bincount(labels, minlength=classes)
        wrong = ranked(
            guess - true if keys.scale == "signed" else guess_key, np.flatnonzero(~right)
        )
        suspect = wrong[((guess >= usual[predicted]) & trusted[labels] & trusted[predicted])[wrong]]

        def row(sample: int) -> dict[str, Any]:
            scores = {"score": float(guess[sample]), "true_score": float(true[sample])}
            return self._exclusive_row(sample) | scores

        by_class = self._by_class(COLUMNS + SCORE_COLUMNS, wrong, row)
        return ErrorAnalysis(_tables(wrong, suspect, row), wrong.tolist(), by_class)

    def _label_errors(self) -> ErrorAnalysis:
        labels, predicted = self.outcomes.labels, self.outcomes.predicted
        sample, label = np.nonzero(labels != predicted)
        present = self._probabilities[sample, label]
        said = predicted[sample, label]
        sureness = np.where(said, present, 1 - present)
        wrong = ranked(sureness, np.arange(len(sample)))
        usual, trusted = np.empty((2, 2, labels.shape[1]))
        for answer, sure in enumerate((1 - self._probabilities, self._probabilities)):
            due = (labels == answer) & self._known
            right = due & (predicted == answer)
            usual[answer] = ratio((sure * right).sum(axis=0), right.sum(axis=0), np.inf)
            trusted[answer] = ratio(right.sum(axis=0), due.sum(axis=0), 0.0)
        doubtful = (sureness >= usual[said * 1, label]) & (
            trusted.min(axis=0)[label] >= TRUSTED_RECALL
        )

        def row(entry: int) -> dict[str, Any]:
            name = self.problem.classes.names[label[entry]]
            truth, guess = (f"no {name}", name) if said[entry] else (name, f"no {name}")
            return {
                "example": self.samples.keys().name(int(sample[entry])),
                "truth": truth,
                "predicted": guess,
                "score": float(sureness[entry]),
                "true_score": float(1 - sureness[entry]),
            }

        mistakes = self.samples.mistakes()
        worst = ranked(np.bincount(sample, sureness, len(labels)), np.flatnonzero(mistakes))

        def example(n: int) -> dict[str, Any]:
            return {
                "example": self.samples.keys().name(n),
                "truth": self.samples.named(labels[n]),
                "predicted": self.samples.named(predicted[n]),
                "mistakes": int(mistakes[n]),
            }

        table = example_table(
            "worst_examples",
            "Worst examples",
            [*COLUMNS, count_column("mistakes", "Wrong labels")],
            ListedRows.of(worst, example),
        )
        tables = [*_tables(wrong, wrong[doubtful[wrong]], row), table]
        ids = self.problem.classes.ids
        by_class = by_class_table(COLUMNS + SCORE_COLUMNS, ids, wrong, [label], row)
        return ErrorAnalysis(tables, worst.tolist(), by_class)

    @cached_property
    def _probabilities(self) -> np.ndarray:
        """(examples, classes) of a multi-label task."""
        keys = self._keys("")
        return np.where(
            self._known, keys.probability(whole(keys.values).astype(np.float64), 0), 0.0
        )

    @cached_property
    def _known(self) -> np.ndarray:
        """Which of the labels are known."""
        unknown = self.problem.unknown
        return np.ones(self.outcomes.labels.shape, bool) if unknown is None else ~unknown

    def ranked_scores(self) -> Iterator[RankedScores]:
        keys, problem, labels = self._keys("Thresholds need"), self.problem, self.outcomes.labels
        if problem.kind == "multilabel":
            known = self._known
            entries = whole(keys.values)[known].astype(np.float64)
            yield _ranked_scores(keys, None, 0, entries, labels[known], np.nonzero(known)[0])
        for block in even_blocks(len(problem.classes), COLUMNS_AT_ONCE):
            for label, key in enumerate(keys.columns(block), block.start):
                if problem.kind != "binary" or problem.positive in (label, None):
                    hit = labels[:, label] if labels.ndim == 2 else labels == label
                    rows = self._known[:, label] if labels.ndim == 2 else self._known
                    yield _ranked_scores(
                        keys,
                        problem.classes.ids[label],
                        label,
                        key[rows],
                        hit[rows],
                        np.flatnonzero(rows),
                    )

    def candidates(self) -> Candidates | None:
        keys, problem = self.outcomes.keys, self.problem
        if keys is None:
            return None
        matrix, is_binary = keys.values, problem.kind == "binary" and problem.positive is not None
        labels, support = matrix.own_part(problem.labels), self.samples.state(None).support

        def each_class() -> Iterator[RankedScores]:
            for block in even_blocks(len(problem.classes), COLUMNS_AT_ONCE):
                for label, key in enumerate(keys.own_columns(NumpyBackend(), block), block.start):
                    if label == problem.positive if is_binary else label != problem.ignored:
                        hit = labels[:, label] if labels.ndim == 2 else labels == label
                        cutoff = partial(keys.cutoff, label=label)
                        class_id = problem.classes.ids[label]
                        yield RankedScores(class_id, key, hit, int(support[label]), cutoff)

        applied = self.samples.options.threshold.overall
        return Candidates(
            each_class(),
            as_matrix(problem.predictions).extent() if keys.is_raw else None,
            0.5
            if applied is None and not keys.is_raw and problem.kind != "multiclass"
            else applied,
            by_class=not is_binary,
            pooled=problem.kind == "multilabel",
            ranks=matrix.ranks,
        )

    def confidences(self) -> Confidences:
        if self._keys("Calibration needs").is_raw:
            raise InputError(
                "raw scores are not probabilities, so calibration does not apply.",
                fix="Leave it out.",
            )
        confidence, right = self.outcomes.confidence, self.outcomes.top_is_right
        if confidence is not None and right is not None:
            return Confidences(confidence, right, "each example's top class")
        entries = self._probabilities[self._known], self.outcomes.labels[self._known]
        return Confidences(*entries, "every label of every example")

    def score_warnings(self) -> list[ReportWarning]:
        return []

    def overlay(self, sample: int) -> Overlay:
        true, predicted = (
            self.samples.named(side[sample])
            for side in (self.outcomes.labels, self.outcomes.predicted)
        )
        panel = OverlayPanel(f"{TRUTH}: {true}. {PREDICTION}: {predicted}", [])
        return Overlay([panel], caption=self.samples.keys().name(sample))


def _tables(
    wrong: np.ndarray, suspect: np.ndarray, row: Callable[[int], dict[str, Any]]
) -> list[Table]:
    title = "Most confident mistakes"
    listed = ListedRows.of(wrong, row), ListedRows.of(suspect, row)
    return mistake_tables(title, COLUMNS + SCORE_COLUMNS, *listed, SUSPECT_NOTE)


def _ranked_scores(
    keys: SortKeys,
    class_id: ClassId,
    label: int,
    key: np.ndarray,
    hit: np.ndarray,
    sample: np.ndarray,
) -> RankedScores:
    order = np.argsort(-key)
    return RankedScores(
        class_id,
        key[order],
        hit[order],
        int(hit.sum()),
        partial(keys.cutoff, label=label),
        partial(keys.threshold, label=label),
        (sample[order], sample[hit]),
    )
