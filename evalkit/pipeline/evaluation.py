"""Reading and evaluating the models of a job, one at a time."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError
from evalkit.io.samples.shard_names import missing_shard_warnings
from evalkit.options.declaration import SAMPLES
from evalkit.pipeline.baseline import Baseline, baseline_predictions, saved_baseline
from evalkit.pipeline.job import Job
from evalkit.pipeline.steps import Computed, check_gates, evaluate
from evalkit.tasks.base import Inputs
from evalkit.warning_codes import ReportWarning


class Evaluation:
    """Evaluates the models of a job and its baseline, and reads the ground truth only once.

    `baseline` is ready once the first model has been evaluated.
    """

    def __init__(self, job: Job, runtime: Runtime) -> None:
        self.job = job
        self.runtime = runtime
        check_gates(job, None)
        has_no_samples = SAMPLES not in job.task.traits or job.plan.runs
        saved = saved_baseline(job.plan, must_be_saved=has_no_samples)
        self.baseline = Baseline.saved(saved)
        self._baseline_preds = baseline_predictions(job.plan, saved)

    def early_warnings(self) -> list[ReportWarning]:
        """Return the warnings that arose before the input was read."""
        warnings = [*self.job.plan.warnings, *self.job.inputs.warnings]
        for shards in self.job.inputs.models:
            warnings += missing_shard_warnings(shards)
        return warnings

    def each(self, inputs: Inputs) -> Iterator[Computed]:
        """Yield the result of each model. Only one model's data is in memory at a time."""
        job = self.job
        to_read = list(inputs.models)
        if self._baseline_preds:
            to_read.insert(1, self._baseline_preds)
        reader = job.task.read(inputs._replace(models=to_read), job.options, self.runtime)
        with closing(reader):
            for number in range(len(inputs.models)):
                data = next(reader)
                check_gates(job, data)
                computed = evaluate(job, data, self.runtime)
                del data
                if number == 0 and self._baseline_preds:
                    self.baseline = self._evaluate_baseline(reader)
                yield computed
                del computed

    def _evaluate_baseline(self, reader: Iterator[Any]) -> Baseline:
        try:
            result = evaluate(self.job, next(reader), self.runtime).result
        except InputError as error:
            raise InputError(error.located, file="--baseline", fix=error.fix) from None
        warnings = [*result.report.warnings, *missing_shard_warnings(self._baseline_preds)]
        return Baseline(result, warnings)


def check_early(job: Job) -> None:
    """Refuse a bad gate or baseline before a model is trained, and not after its first epoch."""
    check_gates(job, None)
    job.plan.check_baseline()
    saved_baseline(job.plan, must_be_saved=False)
