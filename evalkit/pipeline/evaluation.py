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
    """The ground truth is read once. `baseline` is there once the first model is evaluated."""

    def __init__(self, job: Job, runtime: Runtime) -> None:
        self.job, self.runtime = job, runtime
        check_gates(job, None)
        saved = saved_baseline(job.plan, only=SAMPLES not in job.task.traits or job.plan.runs)
        self.baseline, self._earlier = Baseline.saved(saved), baseline_predictions(job.plan, saved)

    def warnings(self) -> list[ReportWarning]:
        """The warnings that were raised before the input was read."""
        inputs = self.job.inputs
        shards = (w for sources in inputs.models for w in missing_shard_warnings(sources))
        return [*self.job.plan.warnings, *inputs.warnings, *shards]

    def each(self, inputs: Inputs) -> Iterator[Computed]:
        job, runtime, earlier = self.job, self.runtime, self._earlier
        first, *others = inputs.models
        sources = [first, *([earlier] if earlier else []), *others]
        with closing(
            job.task.read(inputs._replace(models=sources), job.options, runtime)
        ) as reader:
            for number in range(len(inputs.models)):
                data = next(reader)
                check_gates(job, data)
                computed = evaluate(job, data, runtime)
                del data  # so that it need not be in memory beside the next model's
                if earlier and not number:
                    self.baseline = self._evaluate_baseline(reader)
                yield computed
                del computed

    def _evaluate_baseline(self, reader: Iterator[Any]) -> Baseline:
        try:
            result = evaluate(self.job, next(reader), self.runtime).result
        except InputError as error:
            raise InputError(error.located, file="--baseline", fix=error.fix) from None
        return Baseline(result, [*result.report.warnings, *missing_shard_warnings(self._earlier)])


def check_early(job: Job) -> None:
    """Refuse a bad gate or baseline before a model is trained, and not after its first epoch."""
    check_gates(job, None)
    job.plan.check_baseline()
    saved_baseline(job.plan, only=False)
