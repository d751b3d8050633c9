"""The nonparametric bootstrap (Efron, 1979), with each resample as a weight for each sample.

Metrics are computed again from the stored outcomes. Nothing is matched or decided again.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evalkit.analysis.metric import Trials
from evalkit.analysis.metric_ref import MetricRef
from evalkit.analysis.result import TaskResult
from evalkit.compute.arrays import even_blocks
from evalkit.compute.runtime import Runtime
from evalkit.report.data import Column, TaskReport
from evalkit.report.statistics import Value

RESAMPLES_PER_TASK = 10


class Estimate(NamedTuple):
    """One metric of one model, with all that a paired test needs of it."""

    value: float
    column: Column
    hits: Value  # the true positives behind it; for a share of samples, its successes
    trials: Trials | None  # if it is a share of independent samples
    involved: np.ndarray  # the independent samples, or groups, that it depends on
    draws: np.ndarray | None  # its value in each resample; None where McNemar's test applies


class Bootstrap:
    """The resamples of one model's result.

    Resample n has the seed n. So every model on one ground truth gets the same resamples, which
    pairs their tests, and the number of threads changes nothing. Where the samples come in
    groups, whole groups are drawn: this is the cluster bootstrap.
    """

    def __init__(self, result: TaskResult, resamples: int, runtime: Runtime) -> None:
        assert result.samples is not None
        self.report = result.report
        self.samples = result.samples
        self.resamples = resamples
        self.runtime = runtime
        self.groups: np.ndarray | None = None  # the group of each sample, numbered from 0
        self._unit_count = self.samples.count  # of the samples or groups that are drawn
        if result.groups is not None:
            distinct, self.groups = np.unique(result.groups, return_inverse=True)
            self._unit_count = len(distinct)
        self._drawn: dict[MetricRef, np.ndarray] = {}

    def draws(self, refs: Sequence[MetricRef]) -> list[np.ndarray]:
        """For each number, its value in every resample. It is NaN where a resample lacks it."""
        missing = [ref for ref in refs if ref not in self._drawn]
        if missing:
            self._draw(missing)
        return [self._drawn[ref] for ref in refs]

    def involved(self, ref: MetricRef) -> np.ndarray:
        """The samples that a number depends on, or their groups if there are groups."""
        samples = self.samples.involved(ref.metric, ref.row)
        if self.groups is None:
            return samples
        return np.unique(self.groups[samples])

    def estimates(self, refs: Sequence[MetricRef]) -> list[Estimate]:
        """An estimate of each number. They must all be defined."""
        trials_of = {ref: self.samples.trials(ref.metric, ref.row) for ref in refs}
        resampled = [ref for ref, trials in trials_of.items() if not self._suits_mcnemar(trials)]
        draws_of = dict(zip(resampled, self.draws(resampled), strict=True))
        estimates = []
        for ref in refs:
            trials = trials_of[ref]
            estimate = Estimate(
                value=ref.value(self.report) or 0,
                column=ref.declared(self.report),
                hits=self._hits(ref, trials),
                trials=trials if self.groups is None else None,
                involved=self.involved(ref),
                draws=draws_of.get(ref),
            )
            estimates.append(estimate)
        return estimates

    def _suits_mcnemar(self, trials: Trials | None) -> bool:
        return self.groups is None and trials is not None and trials.paired

    def _hits(self, ref: MetricRef, trials: Trials | None) -> Value:
        if trials is not None and ref.declared(self.report).better == "higher":
            return int(trials.success.sum())
        hits = self.samples.metric(ref.metric, ref.row).hits
        return MetricRef(hits, ref.row).value(self.report)

    def _weights(self, seed: int) -> np.ndarray:
        """How often one resample holds each sample."""
        count = self._unit_count
        picks = np.random.default_rng(seed).integers(0, count, count)
        weights = np.bincount(picks, minlength=count)
        if self.groups is None:
            return weights
        return weights[self.groups]

    def _draw(self, refs: list[MetricRef]) -> None:
        """Measure these numbers in every resample, and keep the values."""
        layout = _MeasureLayout(refs, self.report)

        def resample(seed: int) -> np.ndarray:
            values = self.samples.measure(self._weights(seed), layout.overall, layout.per_class)
            return layout.pick(values)

        def resample_block(seeds: slice) -> np.ndarray:
            return np.stack([resample(seed) for seed in range(seeds.start, seeds.stop)])

        blocks = even_blocks(self.resamples, RESAMPLES_PER_TASK)
        if self.samples.needs_every_rank([*layout.overall, *layout.per_class]):
            # The ranks must stay in step, so the blocks run in order on this thread.
            in_order = map(resample_block, blocks)
            parts = list(self.runtime.track("Resampling", in_order, len(blocks)))
        else:
            parts = self.runtime.map("Resampling", resample_block, blocks)
        by_resample = np.concatenate(parts)
        self._drawn.update(zip(refs, by_resample.T, strict=True))


class _MeasureLayout:
    """What to ask of `SampleResults.measure` for some numbers, and where its answer has them."""

    def __init__(self, refs: list[MetricRef], report: TaskReport) -> None:
        self.overall = sorted({ref.metric for ref in refs if ref.row is None})
        self.per_class = sorted({ref.metric for ref in refs if ref.row is not None})
        if self.per_class:
            self.per_class.append("support")  # it shows which classes a resample lacks
        self._class_count = len(report.classes)
        self._has_truth = np.array([row["support"] > 0 for row in report.classes])
        self._positions = np.array([self._position(ref) for ref in refs])

    def _position(self, ref: MetricRef) -> int:
        if ref.row is None:
            return self.overall.index(ref.metric)
        return len(self.overall) + self.per_class.index(ref.metric) * self._class_count + ref.row

    def pick(self, values: np.ndarray) -> np.ndarray:
        """The numbers, out of all that was measured in one resample. It changes `values`."""
        if self.per_class:
            # Leave out a class that the resample lacks. Its 0/0 = 0 would look like a real result.
            by_class = values[len(self.overall) :].reshape(len(self.per_class), self._class_count)
            support = by_class[self.per_class.index("support")]
            by_class[:, (support == 0) & self._has_truth] = np.nan
        return values[self._positions]
