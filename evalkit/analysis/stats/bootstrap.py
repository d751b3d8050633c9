"""Metrics under seeded random weights of the samples. Nothing is matched or decided again."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evalkit.analysis.metric import Trials
from evalkit.analysis.metric_ref import MetricRef
from evalkit.analysis.result import TaskResult
from evalkit.compute.arrays import even_blocks
from evalkit.compute.runtime import Runtime
from evalkit.report.data import Column
from evalkit.report.statistics import Value

RESAMPLES_PER_TASK = 10


class Estimate(NamedTuple):
    """One metric of one model, with all that a paired test needs of it."""

    value: float
    column: Column
    hits: Value  # the true positives behind it; for a share of samples, its successes
    trials: Trials | None
    involved: np.ndarray  # the independent samples, or groups, that it depends on
    draws: np.ndarray | None  # None where McNemar's test applies


class Bootstrap:
    """Seeded resamples. Every model on one ground truth gets the same ones, so tests are paired.

    Where the samples come in groups, whole groups are drawn.
    """

    def __init__(self, result: TaskResult, resamples: int, runtime: Runtime) -> None:
        assert result.samples is not None
        self.report, self.samples = result.report, result.samples
        self.resamples, self.runtime = resamples, runtime
        self.groups = (
            None if result.groups is None else np.unique(result.groups, return_inverse=True)[1]
        )
        self._drawn: dict[MetricRef, np.ndarray] = {}

    def draws(self, refs: Sequence[MetricRef]) -> list[np.ndarray]:
        """(resamples,) for each metric; NaN where a resample lacks what it is about."""
        if missing := [ref for ref in refs if ref not in self._drawn]:
            self._draw(missing)
        return [self._drawn[ref] for ref in refs]

    def involved(self, ref: MetricRef) -> np.ndarray:
        samples = self.samples.involved(*ref)
        return samples if self.groups is None else np.unique(self.groups[samples])

    def estimates(self, refs: Sequence[MetricRef]) -> list[Estimate]:
        """For metrics that are defined."""
        trials = {ref: self.samples.trials(*ref) if self.groups is None else None for ref in refs}
        others = [ref for ref, own in trials.items() if own is None or not own.paired]
        draws = dict(zip(others, self.draws(others), strict=True))
        return [
            Estimate(
                ref.value(self.report) or 0,
                ref.declared(self.report),
                self._hits(ref, trials[ref]),
                trials[ref],
                self.involved(ref),
                draws.get(ref),
            )
            for ref in refs
        ]

    def _hits(self, ref: MetricRef, trials: Trials | None) -> Value:
        trials = trials or self.samples.trials(*ref)
        if trials is not None and ref.declared(self.report).better == "higher":
            return int(trials.success.sum())
        return ref._replace(metric="tp").value(self.report)

    def _draw(self, refs: list[MetricRef]) -> None:
        overall = sorted({ref.metric for ref in refs if ref.row is None})
        per_class = sorted({ref.metric for ref in refs if ref.row is not None})
        per_class += ["support"] if per_class else []
        has_truth = np.array([row["support"] > 0 for row in self.report.classes])
        groups, classes = self.groups, len(self.report.classes)
        count = self.samples.count if groups is None else int(groups.max()) + 1
        columns = np.array(
            [
                overall.index(metric)
                if row is None
                else len(overall) + per_class.index(metric) * classes + row
                for metric, row in refs
            ]
        )

        def resample(number: int) -> np.ndarray:
            weights = np.bincount(
                np.random.default_rng(number).integers(0, count, count), minlength=count
            )
            weights = weights if groups is None else weights[groups]
            values = self.samples.measure(weights, overall, per_class)
            if per_class:
                # Skip a class that the resample lacks. Its 0/0 = 0 would look like a real result.
                by_class = values[len(overall) :].reshape(len(per_class), classes)
                by_class[:, (by_class[per_class.index("support")] == 0) & has_truth] = np.nan
            return values[columns]

        def work(block: slice) -> np.ndarray:
            return np.stack([resample(number) for number in range(block.start, block.stop)])

        blocks = even_blocks(self.resamples, RESAMPLES_PER_TASK)
        if self.samples.needs_every_rank([*overall, *per_class]):
            parts = list(self.runtime.track("Resampling", map(work, blocks), len(blocks)))
        else:
            parts = self.runtime.map("Resampling", work, blocks)
        drawn = np.concatenate(parts)
        self._drawn.update(zip(refs, drawn.T, strict=True))
