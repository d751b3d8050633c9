"""From a command's arguments and keywords to a job: one task, with typed options."""

import os
from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

from msgspec.structs import astuple, replace

from evalkit.analysis.plan import AnalysisPlan, make_plan
from evalkit.compute.devices import device_from_environment
from evalkit.errors import InputError
from evalkit.io.arguments import as_source, as_sources, paths_of
from evalkit.io.model_names import named_sources
from evalkit.io.source import Source
from evalkit.options.commands import COMPARE
from evalkit.options.declaration import build, given_encoding, refuse_idle
from evalkit.options.shared import SharedOptions
from evalkit.tasks.base import Inputs, Task, options_of

SEVERAL = frozenset({"models", "runs", "folds"})


class Job(NamedTuple):
    task: Task[Any, Any]
    inputs: Inputs
    options: Any  # the task's own
    shared: SharedOptions
    plan: AnalysisPlan

    @property
    def paths(self) -> list[str]:
        """Those of all files and folders that were given, as they were typed."""
        inputs = self.inputs
        sources = [inputs.truth, inputs.table, *inputs.truths, *chain(*inputs.models)]
        options = astuple(self.options)
        return [
            *paths_of([*sources, *options]),
            *(value for value in options if isinstance(value, str) and os.path.exists(value)),
            *self.plan.paths,
        ]


def gather_inputs(
    truth: Any,
    predictions: Any,
    given: Mapping[str, Any],
    *,
    noun: str = "preds",
    truth_noun: str = "truth",
    may_be_text: bool = False,
) -> Inputs:
    """As one model's shards; or, under --models, --runs or --folds, each with its name."""
    encoding = given_encoding(given)
    source = None if truth is None else as_source(truth, truth_noun, encoding)
    if not SEVERAL.intersection(given):
        return Inputs(source, [as_sources(predictions, noun, encoding, may_be_text)])
    noun = "model" if "models" in given else "run"
    named = named_sources(predictions, noun, encoding, may_be_text)
    inputs = Inputs(None, list(named.values()), truth_is_named=True, names=list(named))
    if "folds" not in given:
        return inputs._replace(truth=source)
    truths = (
        [truth[name] for name in predictions]
        if isinstance(truth, Mapping)
        and isinstance(predictions, Mapping)
        and truth.keys() == predictions.keys()
        else truth
    )
    if not isinstance(truths, list | tuple) or len(truths) != len(named):
        problem = "--folds needs one ground truth for each fold's predictions."
        raise InputError(
            problem,
            fix="Give both for each fold. With one ground truth, or files that hold their "
            "labels, pass --runs.",
        )
    sources = [
        as_source(own, f"the truth of {name}", encoding)
        for name, own in zip(named, truths, strict=True)
    ]
    return inputs._replace(truth=sources[0], truths=sources)


def choose_task(
    tasks: Sequence[Task[Any, Any]], truth: Source | None, given: Collection[str]
) -> Task[Any, Any]:
    """By the options that select one, then by what the ground truth holds."""
    every = options_of(tasks)
    selecting = {keyword for keyword in given if every[keyword].selects}
    *others, last = [task for task in tasks if selecting <= task.declared_options().keys()] or tasks
    source = truth if others and truth is not None else None
    task = next((task for task in others if source and task.recognises(source)), last)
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
    if "resamples" in given and not (shared.models or plan.may_resample):
        raise InputError(
            "--resamples has no effect, since nothing is resampled.",
            fix="Add --intervals, or leave it out.",
        )
    if shared.device is None and shared.backend != "numpy":  # that flag implies the CPU
        shared = replace(shared, device=device_from_environment() or plan.configured_device)
    if shared.models and len(inputs.models) == 1:
        inputs, options = task.models_in(inputs, options)
    if SEVERAL.intersection(given) and len(inputs.models) < 2:
        flag = f"--{min(SEVERAL.intersection(given))}"
        raise InputError(
            f"{flag} needs at least two, and there is one.", fix="Give a file for each."
        )
    inputs, options = task.implied_by(inputs, options)
    return Job(task, inputs, task.configure(options, plan), shared, plan)


def comparison_plan(given: Mapping[str, Any], search: bool = False) -> AnalysisPlan:
    return make_plan(build(SharedOptions, given), COMPARE, search=search)
