"""A classifier's worst examples, and its scores for thresholds and calibration."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np

from evalkit.core.arrays import even_blocks
from evalkit.core.backend import NumpyBackend
from evalkit.core.errors import InputError
from evalkit.core.explanations import (
    TRUSTED_RECALL,
    Confidences,
    Errors,
    Ladder,
    Panel,
    Sketch,
    example_table,
    mistake_tables,
    ranked,
)
from evalkit.core.rates import ratio
from evalkit.core.report import Metric, Notice, Table, count_column, text_column
from evalkit.core.verdicts import ClassId
from evalkit.tasks.classification.evidence import ExampleEvidence
from evalkit.tasks.classification.ranking import Keys

HOST = NumpyBackend()
COLUMNS_AT_ONCE = 16

COLUMNS = [
    text_column("example", "Example"),
    text_column("truth", "Label"),
    text_column("predicted", "Predicted"),
]
SCORES = [
    Metric("score", "Its probability", better=None),
    Metric("true_score", "The label's", better=None),
]
SUSPECT_NOTE = (
    "The model is as sure of these as of its usual hits, and it mostly gets both classes "
    "right. Look at them before changing any label."
)


class ExampleExplainer:
    threshold_flag = "--threshold"

    def __init__(self, evidence: ExampleEvidence) -> None:
        self.evidence, self.problem, self.outcomes = evidence, evidence.problem, evidence.outcomes

    def _keys(self, wanted: str) -> Keys:
        if self.outcomes.keys is None:
            problem = f"{wanted} scores, and the predictions are class indices."
            raise InputError(problem, fix="Save the logits.")
        return self.outcomes.keys

    def errors(self) -> Errors:
        if self.outcomes.keys is None:
            wrong = np.flatnonzero(self.evidence.mistakes())
            table = example_table(
                "confident_mistakes",
                "Mistakes",
                COLUMNS,
                wrong,
                self._exclusive_row,
                "Without scores they are in the order of the file.",
            )
            return Errors([table], wrong.tolist())
        return self._label_errors() if self.problem.kind == "multilabel" else self._class_errors()

    def _exclusive_row(self, sample: int) -> dict[str, Any]:
        names = self.problem.classes.names
        return {
            "example": self.evidence.keys().name(sample),
            "truth": names[self.outcomes.labels[sample]],
            "predicted": names[self.outcomes.predicted[sample]],
        }

    def _class_errors(self) -> Errors:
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

        return Errors(_tables(wrong, suspect, row), wrong.tolist())

    def _label_errors(self) -> Errors:
        labels, predicted = self.outcomes.labels, self.outcomes.predicted
        sample, label = np.nonzero(labels != predicted)
        present = self._probabilities[sample, label]
        said = predicted[sample, label]
        sureness = np.where(said, present, 1 - present)
        wrong = ranked(sureness, np.arange(len(sample)))
        usual, trusted = np.empty((2, 2, labels.shape[1]))
        for answer, sure in enumerate((1 - self._probabilities, self._probabilities)):
            right = (labels == answer) & (predicted == answer)
            usual[answer] = ratio((sure * right).sum(axis=0), right.sum(axis=0), np.inf)
            trusted[answer] = ratio(right.sum(axis=0), (labels == answer).sum(axis=0), 0.0)
        doubtful = (sureness >= usual[said * 1, label]) & (
            trusted.min(axis=0)[label] >= TRUSTED_RECALL
        )

        def row(entry: int) -> dict[str, Any]:
            name = self.problem.classes.names[label[entry]]
            truth, guess = (f"no {name}", name) if said[entry] else (name, f"no {name}")
            return {
                "example": self.evidence.keys().name(int(sample[entry])),
                "truth": truth,
                "predicted": guess,
                "score": float(sureness[entry]),
                "true_score": float(1 - sureness[entry]),
            }

        mistakes = self.evidence.mistakes()
        worst = ranked(np.bincount(sample, sureness, len(labels)), np.flatnonzero(mistakes))
        table = example_table(
            "worst_examples",
            "Worst examples",
            [*COLUMNS, count_column("mistakes", "Wrong labels")],
            worst,
            lambda n: {
                "example": self.evidence.keys().name(n),
                "truth": self.evidence.named(labels[n]),
                "predicted": self.evidence.named(predicted[n]),
                "mistakes": int(mistakes[n]),
            },
        )
        return Errors([*_tables(wrong, wrong[doubtful[wrong]], row), table], worst.tolist())

    @cached_property
    def _probabilities(self) -> np.ndarray:
        """(examples, classes) of a multi-label task."""
        keys = self._keys("")
        return keys.probability(keys.values.astype(np.float64), 0)

    def ladders(self) -> Iterator[Ladder]:
        keys, problem, labels = self._keys("Thresholds need"), self.problem, self.outcomes.labels
        if problem.kind == "multilabel":
            owner = np.repeat(np.arange(len(labels)), labels.shape[1])
            yield _ladder(
                keys, None, 0, keys.values.astype(np.float64).ravel(), labels.ravel(), owner
            )
        for block in even_blocks(len(problem.classes), COLUMNS_AT_ONCE):
            for label, key in enumerate(keys.columns(HOST, block), block.start):
                if problem.kind != "binary" or label == problem.positive:
                    hit = labels[:, label] if labels.ndim == 2 else labels == label
                    yield _ladder(keys, problem.classes.ids[label], label, key, hit)

    def confidences(self) -> Confidences:
        self._keys("Calibration needs")
        confidence, right = self.outcomes.confidence, self.outcomes.top_is_right
        if confidence is not None and right is not None:
            return Confidences(confidence, right, "each example's top class")
        entries = self._probabilities.ravel(), self.outcomes.labels.ravel()
        return Confidences(*entries, "every label of every example")

    def score_notices(self) -> list[Notice]:
        return []

    def sketch(self, sample: int) -> Sketch:
        return Sketch([Panel("", [])])


def _tables(
    wrong: np.ndarray, suspect: np.ndarray, row: Callable[[int], dict[str, Any]]
) -> list[Table]:
    title = "Most confident mistakes"
    return mistake_tables(title, COLUMNS + SCORES, wrong, suspect, row, SUSPECT_NOTE)


def _ladder(
    keys: Keys,
    class_id: ClassId,
    label: int,
    key: np.ndarray,
    hit: np.ndarray,
    sample: np.ndarray | None = None,
) -> Ladder:
    order = np.argsort(-key)
    return Ladder(
        class_id,
        key[order],
        hit[order],
        int(hit.sum()),
        partial(keys.cutoff, label=label),
        lambda value: min(max(float(keys.probability(np.array(value), label)), 0.0), 1.0),
        None if sample is None else (sample[order], sample[hit]),
    )
