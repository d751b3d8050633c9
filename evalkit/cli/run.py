"""What every command does around its evaluation: check, show, write, and pick the exit status."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from itertools import chain
from time import perf_counter
from typing import Any, NamedTuple

from msgspec.structs import replace

from evalkit.analysis.plan import make_plan
from evalkit.cli import console, ranks
from evalkit.cli.outputs import OutputOptions, present
from evalkit.compute.ranks import ALONE, Ranks
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError, short_list
from evalkit.io.model_names import split_name
from evalkit.io.source import Source
from evalkit.options.declaration import (
    CLASSES,
    Option,
    build,
    declared_options,
    given_values,
    refuse_idle,
)
from evalkit.options.shared import SharedOptions
from evalkit.pipeline.job import SEVERAL, choose_task, comparison_plan, gather_inputs, make_job
from evalkit.pipeline.run import run
from evalkit.pipeline.saved import compare_reports, judge_again
from evalkit.render.progress import progress_bar
from evalkit.report.storage import read_report
from evalkit.tasks.base import Inputs, Task

GATE_FAILED, BAD_INPUT, BUG = 1, 2, 3
NOTICEABLE_SECONDS = 0.5


class _Arguments(NamedTuple):
    given: dict[str, Any]  # without those for output
    output: OutputOptions


def evaluate_files(
    tasks: Sequence[Task[Any, Any]],
    paths: dict[str, Any],
    values: dict[str, Any],
    options: Mapping[str, Option],
) -> int:
    """Under torchrun the ranks do this together, unless the task runs the user's code."""

    def work(group: Ranks = ALONE) -> int:
        with group.together():
            arguments = _parse(values, options)
            return _evaluate(tasks, _inputs(arguments.given, **paths), arguments, group)

    def as_rank() -> int:
        with ranks.joined() as group:
            if group is None:
                return work()
            status = _status_of(partial(work, group))
            with suppress(InputError):  # a lost rank has been reported already
                # torchrun ends all ranks once one has failed, so each waits until all have printed.
                return max(group.exchange(status))
            return status

    as_module = os.path.basename(sys.argv[0]) == "__main__.py"
    is_rank = not tasks[0].runs_user_code and ranks.is_one_of_several(as_module)
    return _status_of(as_rank if is_rank else work)


def judge_saved_report(path: str, values: dict[str, Any], options: Mapping[str, Option]) -> int:
    def work() -> int:
        given, output = _parse(values, options)
        shared = build(SharedOptions, given)
        output.check([path])
        report, runtime = read_report(Source(path)), Runtime(shared.device, shared.backend)
        plan = make_plan(shared, report.task, search=True, saved=report)
        output.check([plan.baseline])
        finished = judge_again(report, plan, runtime)
        present(output, finished)
        return GATE_FAILED if finished.report.blocked else 0

    return _status_of(work)


def compare_saved_reports(
    arguments: list[str], values: dict[str, Any], options: Mapping[str, Option]
) -> int:
    def work() -> int:
        given, output = _parse(values, options)
        sources, plan = list(map(split_name, arguments)), comparison_plan(given, search=True)
        output.check([path for _, path in sources])
        finished = compare_reports(sources, plan)
        present(output, finished)
        return GATE_FAILED if finished.report.blocked else 0

    return _status_of(work)


def _evaluate(
    tasks: Sequence[Task[Any, Any]],
    inputs: Inputs,
    arguments: _Arguments,
    group: Ranks,
) -> int:
    start = perf_counter()
    given, output = arguments
    is_first_rank = group.rank == 0  # the others need not have its folders
    if is_first_rank:
        output.check([inputs.truth, *inputs.truths, *chain(*inputs.models), *given.values()])
    task = choose_task(tasks, inputs.truth, given)
    has_page = "html" in output.documents().values()
    job = make_job(task, inputs, given, search=True, page=has_page or output.plots is not None)
    if (
        job.shared.images is not None
        and not has_page
        and not task.reads_images(inputs, job.options)
    ):
        problem = "--images has no effect here: it is for the gallery of the HTML report."
        raise InputError(problem, fix="Add -o report.html, or leave it out.")
    images = job.plan.images if has_page else None
    job = job._replace(plan=replace(job.plan, images=images))
    if is_first_rank:
        output.check([job.plan.baseline])
    shield = console.shielded_from_users_code() if task.runs_user_code else nullcontext()
    with progress_bar(shown=is_first_rank) as progress, shield:
        runtime = Runtime(job.shared.device, job.shared.backend, progress, group)
        finished = run(job, runtime)
    if group.size == 1:
        _note_slow_start(runtime, perf_counter() - start)
    if is_first_rank:
        present(output, finished)
    return GATE_FAILED if finished.report.blocked else 0


def _note_slow_start(runtime: Runtime, seconds: float) -> None:
    """A note and not a warning, because the report's bytes must not depend on timing."""
    was_chosen = runtime.device != "auto" or runtime.backend != "auto"
    if not was_chosen and runtime.startup_seconds > max(seconds / 2, NOTICEABLE_SECONDS):
        console.note(
            f"Starting torch and CUDA took {runtime.startup_seconds:.1f} of {seconds:.1f} seconds. "
            "--device cpu is probably quicker for this input."
        )


def _inputs(
    given: Mapping[str, Any],
    truth: str | None = None,
    preds: Sequence[str] = (),
    files: Sequence[str] = (),
    labels: str | None = None,
) -> Inputs:
    """From the arguments of any command: TRUTH PREDS..., PREDS [LABELS], or MODEL."""
    if files:
        preds, truth = (
            [files[0], *filter(None, files[1:])],
            labels or None,
        )  # "$LABELS" may be unset
    if "folds" in given and not labels and (files or truth):
        return gather_inputs([*([] if files else [truth]), *preds[1::2]], list(preds[::2]), given)
    if files and len(preds) == 2 and not labels and not SEVERAL.intersection(given):
        preds, truth = preds[:1], preds[1]
    inputs = gather_inputs(truth, list(preds), given, noun="PREDS")
    return inputs._replace(truth_is_named=inputs.truth_is_named or bool(labels))


def _parse(values: dict[str, Any], options: Mapping[str, Option]) -> _Arguments:
    values = dict(values)
    for keyword in sorted(k for k in values if options[k].only_once):
        typed = list(dict.fromkeys(values[keyword] or [None]))
        if len(typed) > 1:
            problem = f"{options[keyword].flag} takes one value, and has {short_list(typed)}."
            raise InputError(problem, fix="Give it once, or run evalkit once for each.")
        values[keyword] = typed[0]
    given = given_values(values, options)
    output_options = declared_options([OutputOptions], {CLASSES})
    refuse_idle(given, output_options)
    output = build(OutputOptions, given)
    given = {keyword: value for keyword, value in given.items() if keyword not in output_options}
    if output.errors_csv is not None:
        given["errors"] = True
    return _Arguments(given, output)


def _status_of(work: Callable[[], int]) -> int:
    try:
        return work()
    except InputError as error:
        console.error(error.located, error.fix)
        return BAD_INPUT
    except MemoryError:
        console.error("there is not enough memory for this input.", "Use a larger machine.")
        return BAD_INPUT
    except Exception:
        import traceback

        traceback.print_exc(file=sys.stderr)
        console.error("this is a bug in evalkit.", "Please report it, with the lines above.")
        return BUG
