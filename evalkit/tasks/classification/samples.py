"""A classifier's results, example by example."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from evalkit.analysis.samples import SampleKeys, SampleResults
from evalkit.compute.backend import NumpyBackend
from evalkit.errors import short_list
from evalkit.io.names import sample_keys
from evalkit.tasks.classification import metrics
from evalkit.tasks.classification.data import ClassificationData
from evalkit.tasks.classification.options import ClassifyOptions
from evalkit.tasks.classification.outcomes import ExampleOutcomes
from evalkit.tasks.classification.weighted import WeightedExamples


class ExampleSamples(SampleResults[WeightedExamples]):
    noun = "example"

    def __init__(
        self, problem: ClassificationData, outcomes: ExampleOutcomes, options: ClassifyOptions
    ) -> None:
        self.problem, self.outcomes, self.count = problem, outcomes, len(outcomes.labels)
        self.options = options
        self.overall = metrics.overall_metrics(problem.kind, problem.positive, options)
        self.per_class = metrics.class_metrics(options)
        self.positions = [n for n in range(len(problem.classes)) if n != problem.ignored]

    def state(self, weights: np.ndarray | None) -> WeightedExamples:
        return WeightedExamples(NumpyBackend(), self.problem, self.outcomes, weights)

    def needs_every_rank(self, names: Sequence[str]) -> bool:
        """Only the ranking reads the scores again."""
        keys = self.outcomes.keys
        is_shared = keys is not None and keys.values.ranks.size > 1
        return is_shared and any(metric.name in names for metric in metrics.RANKING_METRICS)

    def mistakes(self) -> np.ndarray:
        wrong = self.outcomes.labels != self.outcomes.predicted
        return wrong.reshape(self.count, -1).sum(axis=1)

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
        total = self.count + self.problem.ignored_rows
        named = self.problem.ids or self.problem.index
        every = SampleKeys(
            np.arange(total), total, self.problem.ids, None, named and sample_keys(named)
        )
        return every if self.problem.rows is None else every.select(self.problem.rows)
