"""A classifier's outcomes, as statistics see them."""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from evalkit.analysis.metric import flat_values
from evalkit.analysis.samples import SampleKeys, Trials
from evalkit.compute.backend import NumpyBackend
from evalkit.errors import short_list
from evalkit.io.names import sample_keys
from evalkit.tasks.classification import metrics
from evalkit.tasks.classification.data import ClassificationData
from evalkit.tasks.classification.options import ClassifyOptions
from evalkit.tasks.classification.outcomes import ExampleOutcomes

RESTS_ON_POSITIVES = ("recall", "auroc", "average_precision", "tp", "fn", "support")


class ExampleSamples:
    noun = "example"

    def __init__(
        self, problem: ClassificationData, outcomes: ExampleOutcomes, options: ClassifyOptions
    ) -> None:
        self.problem, self.outcomes, self.samples = problem, outcomes, len(outcomes.labels)
        self._overall = metrics.overall_metrics(problem, options)
        self._per_class = metrics.class_metrics(options)
        self._positions = [n for n in range(len(problem.classes)) if n != problem.ignored]

    def measure(
        self, weights: np.ndarray, overall: Sequence[str], per_class: Sequence[str]
    ) -> np.ndarray:
        measured = metrics.WeightedExamples(NumpyBackend(), self.problem, self.outcomes, weights)
        by_class = [v[self._positions] for v in flat_values(self._per_class, per_class, measured)]
        return np.concatenate([*flat_values(self._overall, overall, measured), *by_class])

    def subset(self, members: np.ndarray) -> None:
        return None

    def _class_of(self, metric: str, row: int | None) -> int | None:
        """A binary task's overall precision, recall and so on are its positive class's."""
        if row is not None:
            return self._positions[row]
        lifted = self.problem.kind == "binary" and any(
            f.metric.name == metric for f in self._per_class
        )
        return self.problem.positive if lifted else None

    def _one_vs_rest(self, label: int) -> tuple[np.ndarray, np.ndarray]:
        labels, predicted = self.outcomes.labels, self.outcomes.predicted
        if labels.ndim == 2:
            return labels[:, label], predicted[:, label]
        return labels == label, self.outcomes.flagged.get(label, predicted == label)

    def trials(self, metric: str, row: int | None) -> Trials | None:
        label, everyone = self._class_of(metric, row), np.arange(self.samples)
        if metric in ("accuracy", "subset_accuracy"):
            return Trials(everyone, self.mistakes() == 0)
        if (top := re.fullmatch(r"top_(\d+)_accuracy", metric)) and self.outcomes.place is not None:
            return Trials(everyone, self.outcomes.place < int(top[1]))
        if label is None or metric not in ("recall", "precision", "specificity"):
            return None
        true, guessed = self._one_vs_rest(label)
        among = np.flatnonzero({"recall": true, "precision": guessed, "specificity": ~true}[metric])
        return Trials(among, true[among] == guessed[among])

    def involved(self, metric: str, row: int | None) -> np.ndarray:
        if (label := self._class_of(metric, row)) is None:
            return np.arange(self.samples)
        true, guessed = self._one_vs_rest(label)
        return np.flatnonzero(true if metric in RESTS_ON_POSITIVES else true | guessed)

    def mistakes(self) -> np.ndarray:
        wrong = self.outcomes.labels != self.outcomes.predicted
        return wrong.reshape(self.samples, -1).sum(axis=1)

    def named(self, entry: np.ndarray) -> str:
        """A row of labels or decisions."""
        labels = np.flatnonzero(entry) if entry.ndim else [int(entry)]
        return short_list([self.problem.classes.names[n] for n in labels], 3) or "none"

    def describe(self, sample: int) -> tuple[str, str]:
        true, predicted = self.outcomes.labels[sample], self.outcomes.predicted[sample]
        return f"{self.keys().name(sample)} ({self.named(true)})", self.named(predicted)

    def keys(self) -> SampleKeys:
        return self._keys

    @cached_property
    def _keys(self) -> SampleKeys:
        total = self.samples + self.problem.ignored_rows
        named = self.problem.ids or self.problem.index
        every = SampleKeys(
            np.arange(total), total, self.problem.ids, None, named and sample_keys(named)
        )
        return every if self.problem.rows is None else every.select(self.problem.rows)
