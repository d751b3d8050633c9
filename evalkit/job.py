"""From a command's arguments and keywords to a job: one task, with typed options."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from evalkit.analysis.plan import AnalysisPlan, make_plan
from evalkit.errors import InputError
from evalkit.io.recognition import Probe
from evalkit.io.sources import Source
from evalkit.options import build, refuse_idle
from evalkit.shared_options import SharedOptions
from evalkit.tasks.base import Inputs, Task, options_of


class Job(NamedTuple):
    task: Task[Any, Any]
    inputs: Inputs
    options: Any  # the task's own
    shared: SharedOptions
    plan: AnalysisPlan


def choose_task(
    tasks: Sequence[Task[Any, Any]], truth: Source | None, given: Collection[str]
) -> Task[Any, Any]:
    """By the options that select one, then by what the ground truth holds."""
    every = options_of(tasks)
    selecting = {keyword for keyword in given if every[keyword].selects}
    *others, last = [task for task in tasks if selecting <= task.declared_options().keys()] or tasks
    probe = Probe(truth) if others and truth is not None else None
    task = next((task for task in others if probe and task.recognises(probe)), last)
    for keyword in given:
        if keyword not in task.declared_options():
            owners = [other.name for other in tasks if keyword in other.declared_options()]
            problem = f"{every[keyword].flag} does not apply to {task.name}."
            raise InputError(problem, fix=f"Leave it out. It is for {' and '.join(owners)}.")
    return task


def make_job(
    task: Task[Any, Any],
    inputs: Inputs,
    given: Mapping[str, Any],
    *,
    search: bool = False,
    page: bool | None = None,
) -> Job:
    """`search` looks for a configuration file. `page` says whether charts will be drawn."""
    refuse_idle(given, task.declared_options())
    shared, options = build(SharedOptions, given), build(task.options, given)
    page = shared.images is not None if page is None else page
    plan = make_plan(shared, task.command, search=search, page=page)
    return Job(task, inputs, task.configure(options, plan), shared, plan)
