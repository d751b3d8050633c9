"""From a job to its report."""

from functools import partial
from itertools import chain

from msgspec.structs import replace

from evalkit.compute.fallback import with_cpu_fallback
from evalkit.compute.runtime import Runtime
from evalkit.io.arguments import paths_of
from evalkit.io.source import display_name
from evalkit.options.declaration import SAMPLES
from evalkit.pipeline.evaluation import Evaluation
from evalkit.pipeline.job import Job
from evalkit.pipeline.steps import Finished, analyse, with_grouping
from evalkit.report.display_names import with_display_names


def run(job: Job, runtime: Runtime) -> Finished:
    """Errors, slices and resamples use the GPU too, so a fallback repeats the whole run."""
    if SAMPLES not in job.task.traits:  # a timing on another device is another result
        return run_once(job, runtime)
    return with_cpu_fallback(partial(run_once, job), runtime)


def run_once(job: Job, runtime: Runtime) -> Finished:
    report, gallery = _finished(job, runtime)
    inputs = job.inputs
    sides = {"predictions": chain(*inputs.models), "truth": [inputs.truth, *inputs.truths]}
    files = {
        side: list(dict.fromkeys(map(display_name, paths)))
        for side, sources in sides.items()
        if (paths := paths_of(sources))
    }
    return Finished(with_display_names(replace(report, inputs=files), job.paths), gallery)


def _finished(job: Job, runtime: Runtime) -> Finished:
    evaluation = Evaluation(job, runtime)
    if job.shared.models or job.plan.runs:
        from evalkit.pipeline.several import choose_model, summarise_runs

        return choose_model(evaluation) if job.shared.models else summarise_runs(evaluation)
    (computed,) = evaluation.each(job.inputs)
    computed = with_grouping(computed, job.plan, job.inputs)
    return analyse(computed, evaluation.baseline, evaluation.warnings(), job.plan, runtime)
