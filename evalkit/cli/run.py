"""What every command does around its evaluation: check, show, write, and pick the exit status."""

import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from itertools import chain
from time import perf_counter
from typing import Any

from msgspec.structs import replace

from evalkit.analysis.gates.config import TaskConfig
from evalkit.analysis.plan import AnalysisPlan, make_plan
from evalkit.cli import console, ranks, statuses
from evalkit.cli.arguments import parse_inputs, parse_options
from evalkit.cli.baseline_update import BaselineUpdate, refuse_missing_baseline
from evalkit.cli.outputs import OutputOptions, present
from evalkit.compute.ranks import ALONE, Ranks
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError
from evalkit.io.model_names import split_name
from evalkit.io.source import Source
from evalkit.options.declaration import Option
from evalkit.options.run import run_options
from evalkit.pipeline.configuration import (
    load_configuration,
    naming_configured_options,
    with_configured,
)
from evalkit.pipeline.given_models import explaining_models
from evalkit.pipeline.job import Job, choose_task, comparison_plan, make_job
from evalkit.pipeline.run import run
from evalkit.pipeline.steps import Finished
from evalkit.render.progress import progress_bar
from evalkit.tasks.base import Inputs, Task

NOTICEABLE_SECONDS = 0.5


def evaluate_files(
    tasks: Sequence[Task[Any, Any]],
    paths: dict[str, Any],
    values: dict[str, Any],
    options: Mapping[str, Option],
) -> int:
    """Run a command that evaluates, and return its exit status.

    Under torchrun the ranks do this together, unless the task runs the user's code.
    """

    def work(group: Ranks = ALONE) -> int:
        with group.together():
            typed, output = parse_options(values, options)
            config = load_configuration(tasks[0].command, typed, search=True)
            with naming_configured_options(config, typed):
                given = with_configured(typed, config, options)
                inputs = parse_inputs(given, config, **paths)
                if group.rank == 0:  # only it writes, so the others need not have its folders
                    output.check([inputs.truth, *inputs.truths, *chain(*inputs.models)])
                    output.check(list(given.values()))
                with explaining_models(tasks[0].command, inputs):
                    job = job_for_output(tasks, inputs, given, config, output)
                    evaluate = partial(run_job, job, group=group)
                    return _conclude(evaluate, job.plan, config, output, group)

    if tasks[0].runs_user_code:
        return status_of(work)
    return status_on_all_ranks(work)


def judge_saved_report(path: str, values: dict[str, Any], options: Mapping[str, Option]) -> int:
    """Run `evalkit report`, and return its exit status."""
    from evalkit.pipeline.saved import judge_again
    from evalkit.report.storage import read_report

    def work() -> int:
        given, output = parse_options(values, options)
        options_of_run = replace(run_options(given), errors=output.errors_csv is not None)
        output.check([path])
        report = read_report(Source(path))
        config = load_configuration(report.task, given, search=True)
        # An update must be judged against the baseline that it replaces.
        saved = None if output.update_baseline else report
        plan = make_plan(options_of_run, config, saved=saved)
        judge = partial(judge_again, report, runtime=Runtime())
        return _conclude(judge, plan, config, output)

    return status_of(work)


def compare_saved_reports(
    arguments: list[str], values: dict[str, Any], options: Mapping[str, Option]
) -> int:
    """Run `evalkit compare`, and return its exit status."""

    def work() -> int:
        from evalkit.pipeline.compare import compare_reports

        given, output = parse_options(values, options)
        sources = [split_name(argument) for argument in arguments]
        plan = comparison_plan(given, search=True)
        output.check([path for _, path in sources])
        finished = compare_reports(sources, plan)
        present(output, finished)
        return _gate_status(finished)

    return status_of(work)


def status_of(work: Callable[[], int]) -> int:
    """Do the work and return its exit status. An error is printed, and has a status too."""
    try:
        return work()
    except InputError as error:
        console.error(error.located, error.fix)
        return statuses.BAD_INPUT
    except MemoryError:
        console.error("there is not enough memory for this input.", "Use a larger machine.")
        return statuses.BAD_INPUT
    except Exception:
        import traceback

        traceback.print_exc(file=sys.stderr)
        console.error("this is a bug in evalkit.", "Please report it, with the lines above.")
        return statuses.BUG


def status_on_all_ranks(work: Callable[[Ranks], int]) -> int:
    """As `status_of`, for work that the ranks do together if torchrun started this process."""
    if ranks.is_one_of_several():
        return status_of(partial(_work_as_rank, work))
    return status_of(partial(work, ALONE))


def _gate_status(finished: Finished) -> int:
    return statuses.GATE_FAILED if finished.report.blocked else statuses.DONE


def _work_as_rank(work: Callable[[Ranks], int]) -> int:
    with ranks.joined() as group:
        if group is None:
            return work(ALONE)
        status = status_of(partial(work, group))
        with suppress(InputError):  # a lost rank has been reported already
            # torchrun ends all ranks once one has failed, so each waits until all have printed.
            return max(group.exchange(status))
        return status


def _conclude(
    evaluate: Callable[[AnalysisPlan], Finished],
    plan: AnalysisPlan,
    config: TaskConfig,
    output: OutputOptions,
    group: Ranks = ALONE,
) -> int:
    """Evaluate by the plan, present the report, and update the baseline if that was asked for."""
    is_first_rank = group.rank == 0
    if is_first_rank:
        output.check([plan.baseline])
    update = None
    if output.update_baseline:
        update = BaselineUpdate(plan, output.documents())
        finished = update.run(evaluate)
    else:
        refuse_missing_baseline(plan, config.baseline)
        finished = evaluate(plan)
    if is_first_rank:
        present(output, finished)
        if update:
            update.store(finished.report)
    return _gate_status(finished)


def run_job(job: Job, plan: AnalysisPlan, group: Ranks = ALONE) -> Finished:
    """Run a job by this plan, with a progress bar."""
    start = perf_counter()
    shield = console.shielded_from_users_code() if job.task.runs_user_code else nullcontext()
    with progress_bar(shown=group.rank == 0) as progress, shield:
        runtime = Runtime(plan.device, plan.backend, progress, group)
        finished = run(job._replace(plan=plan), runtime)
    if group.size == 1:
        _note_slow_start(runtime, perf_counter() - start)
    return finished


def job_for_output(
    tasks: Sequence[Task[Any, Any]],
    inputs: Inputs,
    given: dict[str, Any],
    config: TaskConfig,
    output: OutputOptions,
) -> Job:
    """Make a job that prepares charts and a gallery only if the output shows them."""
    task = choose_task(tasks, inputs.truth, given)
    if output.errors_csv is not None and "errors" in task.declared_options():
        given = given | {"errors": True, "all_suspects": True}
    writes_html = "html" in output.documents().values()
    draws_charts = writes_html or output.plots is not None
    job = make_job(task, inputs, given, config, page=draws_charts)
    if writes_html:
        return job
    if "gallery" in given and "gallery" not in job.plan.configured:
        raise InputError("--gallery is for the HTML report.", fix="Add -o report.html.")
    asks_for_images = "images" in given and "images" not in job.plan.configured
    if asks_for_images and not task.reads_images(inputs, job.options):
        problem = "--images has no effect here: it is for the gallery of the HTML report."
        raise InputError(problem, fix="Add -o report.html, or leave it out.")
    return job._replace(plan=replace(job.plan, images=None))


def _note_slow_start(runtime: Runtime, seconds: float) -> None:
    """This is not a warning of the report, whose bytes must not depend on timing."""
    was_chosen = runtime.device != "auto" or runtime.backend != "auto"
    if not was_chosen and runtime.startup_seconds > max(seconds / 2, NOTICEABLE_SECONDS):
        console.note(
            f"Starting torch and CUDA took {runtime.startup_seconds:.1f} of {seconds:.1f} seconds. "
            "--device cpu is probably quicker for this input."
        )
