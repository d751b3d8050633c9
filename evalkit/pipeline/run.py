"""From a job to its report."""

from functools import partial
from itertools import chain

from msgspec.structs import replace

from evalkit.compute.runtime import Runtime
from evalkit.io.arguments import paths_of
from evalkit.io.source import display_name
from evalkit.options.declaration import SAMPLES
from evalkit.pipeline.evaluation import Evaluation
from evalkit.pipeline.fallback import with_cpu_fallback
from evalkit.pipeline.job import Job
from evalkit.pipeline.stack import on_roomy_stack
from evalkit.pipeline.steps import Finished, analyse, with_grouping
from evalkit.report.display_names import with_display_names
from evalkit.tasks.base import Inputs


def run(job: Job, runtime: Runtime) -> Finished:
    """Run a job. If the GPU fails, all of it is run again on the CPU."""
    if SAMPLES not in job.task.traits:  # a timing on another device is another result
        return run_once(job, runtime)
    return with_cpu_fallback(partial(run_once, job), runtime)


def run_once(job: Job, runtime: Runtime) -> Finished:
    """Run a job on the runtime's device, and on no other."""
    try:
        report, gallery, files = on_roomy_stack(partial(_evaluate_and_analyse, job, runtime))
    except Exception:
        _check_unchanged(job.inputs)  # which would explain the failure
        raise
    _check_unchanged(job.inputs)
    report = replace(report, inputs=_file_names(job.inputs))
    report = replace(report, commit=job.plan.commit, date=job.plan.date)
    if job.plan.config and job.plan.configured:
        note = f"Set by {display_name(job.plan.config)}: {', '.join(job.plan.configured)}"
        display = replace(report.display, notes=[*report.display.notes, note])
        report = replace(report, display=display)
    return Finished(with_display_names(report, job.paths), gallery, files)


def _evaluate_and_analyse(job: Job, runtime: Runtime) -> Finished:
    evaluation = Evaluation(job, runtime)
    if job.plan.models:
        from evalkit.pipeline.several_models import choose_model

        return choose_model(evaluation)
    if job.plan.runs:
        from evalkit.pipeline.several_runs import summarise_runs

        return summarise_runs(evaluation)
    (computed,) = evaluation.each(job.inputs)
    computed = with_grouping(computed, job.plan, job.inputs)
    return analyse(computed, evaluation.baseline, evaluation.early_warnings(), job.plan, runtime)


def _check_unchanged(inputs: Inputs) -> None:
    """The values of a mapped file change with the file, for as long as the run uses them."""
    for source in (inputs.truth, *inputs.truths, *chain(*inputs.models)):
        if source is not None:
            source.check_unchanged()


def _file_names(inputs: Inputs) -> dict[str, list[str]]:
    """Name the files of each side. A side that was given in memory is left out."""
    sides = {"predictions": chain(*inputs.models), "truth": [inputs.truth, *inputs.truths]}
    names = {}
    for side, sources in sides.items():
        paths = paths_of(sources)
        if paths:
            names[side] = list(dict.fromkeys(map(display_name, paths)))
    return names
