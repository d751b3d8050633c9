"""A classifier's results, example by example."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from evalkit.analysis.samples import SampleKeys, SampleResults
from evalkit.compute.backend import NumpyBackend
from evalkit.errors import short_list
from evalkit.tasks.classification import metrics
from evalkit.tasks.classification.data import ClassificationData
from evalkit.tasks.classification.options import ClassifyOptions
from evalkit.tasks.classification.scoring.outcomes import ExampleOutcomes
from evalkit.tasks.classification.scoring.weighted import WeightedExamples


class ExampleSamples(SampleResults[WeightedExamples]):
    """The outcomes of each example, for intervals, comparisons and slices."""

    noun = "example"

    def __init__(
        self, data: ClassificationData, outcomes: ExampleOutcomes, options: ClassifyOptions
    ) -> None:
        self.data = data
        self.outcomes = outcomes
        self.options = options
        self.count = len(outcomes.truth)
        self.overall = metrics.overall_metrics(data.kind, data.positive, options)
        self.per_class = metrics.class_metrics(options)
        self.positions = [n for n in range(len(data.classes)) if n != data.ignored]

    def state(self, weights: np.ndarray | None) -> WeightedExamples:
        return WeightedExamples(NumpyBackend(), self.data, self.outcomes, weights)

    def needs_every_rank(self, names: Sequence[str]) -> bool:
        """Only AUROC and AP read the scores again, and those may be spread over the ranks."""
        keys = self.outcomes.keys
        is_spread = keys is not None and keys.values.ranks.size > 1
        return is_spread and any(metric.name in names for metric in metrics.RANKING_METRICS)

    def mistakes(self) -> np.ndarray:
        is_wrong = self.outcomes.truth != self.outcomes.decisions
        return is_wrong.reshape(self.count, -1).sum(axis=1)

    def describe(self, sample: int) -> tuple[str, str]:
        return f"{self.keys().name(sample)} ({self.truth_text(sample)})", self.decision_text(sample)

    def keys(self) -> SampleKeys:
        return self._keys

    def truth_text(self, sample: int) -> str:
        """Return the names of the example's true classes."""
        return self._class_names(self.outcomes.truth[sample])

    def decision_text(self, sample: int) -> str:
        """Return the names of the example's predicted classes."""
        return self._class_names(self.outcomes.decisions[sample])

    def _class_names(self, row: np.ndarray) -> str:
        labels = np.flatnonzero(row) if row.ndim else [int(row)]
        return short_list([self.data.classes.names[n] for n in labels], 3) or "none"

    @cached_property
    def _keys(self) -> SampleKeys:
        data = self.data
        total = self.count + data.ignored_rows
        row_names = data.ids or data.index
        identity = None
        if row_names:
            from evalkit.io.samples.ids import SampleIds  # it imports pyarrow

            identity = SampleIds.of(row_names).keys()
        all_rows = SampleKeys(np.arange(total), total, ids=data.ids, identity=identity)
        if data.rows is None:
            return all_rows
        return all_rows.select(data.rows)
