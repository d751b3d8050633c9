"""Metrics under seeded random weights of the samples. Nothing is matched or decided again."""

from collections.abc import Sequence

import numpy as np

from evalkit.analysis.metric_ref import MetricRef
from evalkit.analysis.result import TaskResult
from evalkit.compute.arrays import even_blocks
from evalkit.compute.runtime import Runtime

RESAMPLES_PER_TASK = 10


class Bootstrap:
    """Resample n is the same for every model on this truth, which is what pairs them."""

    def __init__(self, result: TaskResult, resamples: int, runtime: Runtime) -> None:
        assert result.samples is not None
        self.report, self.samples = result.report, result.samples
        self.resamples, self.runtime = resamples, runtime
        self._drawn: dict[MetricRef, np.ndarray] = {}

    def draws(self, refs: Sequence[MetricRef]) -> list[np.ndarray]:
        """(resamples,) for each metric; NaN where a resample lacks what it is about."""
        if missing := [ref for ref in refs if ref not in self._drawn]:
            self._draw(missing)
        return [self._drawn[ref] for ref in refs]

    def _draw(self, refs: list[MetricRef]) -> None:
        overall = sorted({ref.metric for ref in refs if ref.row is None})
        per_class = sorted({ref.metric for ref in refs if ref.row is not None})
        per_class += ["support"] if per_class else []
        has_truth = np.array([row["support"] > 0 for row in self.report.classes])
        count, classes = self.samples.count, len(self.report.classes)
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
            values = self.samples.measure(weights, overall, per_class)
            if per_class:
                # A class that was not drawn says nothing; its 0/0 = 0 would pass for a result.
                by_class = values[len(overall) :].reshape(len(per_class), classes)
                by_class[:, (by_class[per_class.index("support")] == 0) & has_truth] = np.nan
            return values[columns]

        def work(block: slice) -> np.ndarray:
            return np.stack([resample(number) for number in range(block.start, block.stop)])

        blocks = even_blocks(self.resamples, RESAMPLES_PER_TASK)
        drawn = np.concatenate(self.runtime.map("Resampling", work, blocks))
        self._drawn.update(zip(refs, drawn.T, strict=True))
