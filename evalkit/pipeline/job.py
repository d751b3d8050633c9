"""From a command's arguments and keywords to a job: one task, with typed options."""

import os
from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

from msgspec.structs import astuple, replace

from evalkit.analysis.gates.config import TaskConfig
from evalkit.analysis.plan import AnalysisPlan, make_plan
from evalkit.compute.devices import device_from_environment
from evalkit.errors import InputError
from evalkit.io.arguments import as_source, as_sources, paths_of
from evalkit.io.model_names import named_sources, split_name
from evalkit.io.source import Source
from evalkit.options.commands import COMPARE
from evalkit.options.declaration import build, given_encoding, refuse_idle
from evalkit.options.run import run_options
from evalkit.options.saved import COMPARING_OPTIONS
from evalkit.pipeline.configuration import load_configuration, with_configured
from evalkit.tasks.base import Inputs, Task, options_of

# With one of these options, each file of predictions is evaluated separately.
SEVERAL = frozenset({"models", "runs", "folds"})


class Job(NamedTuple):
    """Everything that a run needs, before any input is read."""

    task: Task[Any, Any]
    inputs: Inputs
    options: Any  # of the type `task.options`
    plan: AnalysisPlan

    @property
    def paths(self) -> list[str]:
        """The paths of all files and folders that were given, as they were typed."""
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
    preds: Any,
    given: Mapping[str, Any],
    *,
    noun: str = "preds",
    truth_noun: str = "truth",
    may_be_text: bool = False,
) -> Inputs:
    """Turn the two arguments into sources. Messages call data in memory by the two nouns.

    The predictions are the shards of one model, except under --models, --runs or --folds.
    """
    encoding = given_encoding(given)
    truth_source = None
    if truth is not None:
        truth_source = as_source(truth, truth_noun, encoding)
    if not SEVERAL.intersection(given):
        return Inputs(truth_source, [as_sources(preds, noun, encoding, may_be_text)])

    member_noun = "model" if "models" in given else "run"
    shards_by_name = named_sources(preds, member_noun, encoding, may_be_text)
    names = list(shards_by_name)
    inputs = Inputs(truth_source, list(shards_by_name.values()), truth_is_named=True, names=names)
    if "folds" in given:
        truths = _truths_of_folds(truth, preds, names, encoding)
        return inputs._replace(truth=truths[0], truths=truths)
    return inputs


def gather_splits(dataset: Any, given: Mapping[str, Any]) -> Inputs:
    """Turn a data set into sources. It is a path, a list of NAME=PATH, or a dict by name."""
    named: list[tuple[str | None, Any]]
    if isinstance(dataset, Mapping) and "images" not in dataset:  # or else it is parsed COCO JSON
        named = list(dataset.items())
    elif isinstance(dataset, list | tuple):
        named = list(map(split_name, dataset))
    else:
        named = [split_name(dataset)]
    if not named:
        raise InputError("the data set has no splits.", fix="Give at least one.")
    names = [str(name or "") for name, _ in named]
    encoding = given_encoding(given)
    truths = [as_source(truth, str(name or "data"), encoding) for name, truth in named]
    return Inputs(truths[0], models=[[]], names=names, truths=truths)


def _truths_of_folds(
    truth: Any, preds: Any, names: Sequence[str], encoding: str | None
) -> list[Source]:
    truths = truth
    if isinstance(truth, Mapping) and isinstance(preds, Mapping) and truth.keys() == preds.keys():
        truths = [truth[name] for name in preds]
    if not isinstance(truths, list | tuple) or len(truths) != len(names):
        raise InputError(
            "--folds needs one ground truth for each fold's predictions.",
            fix="Give both for each fold. With one ground truth, or files that hold their "
            "labels, pass --runs.",
        )
    return [
        as_source(fold_truth, f"the truth of {name}", encoding)
        for name, fold_truth in zip(names, truths, strict=True)
    ]


def choose_task(
    tasks: Sequence[Task[Any, Any]], truth: Source | None, given: Collection[str]
) -> Task[Any, Any]:
    """Pick a task by the options that select one, and then by what the ground truth holds.

    An option that does not apply to that task is refused.
    """
    all_options = options_of(tasks)
    selecting = {keyword for keyword in given if all_options[keyword].selects}
    selected = [task for task in tasks if selecting <= task.declared_options().keys()]
    task = _first_to_recognise(selected or tasks, truth)
    for keyword in given:
        if keyword not in task.declared_options():
            owners = [other.name for other in tasks if keyword in other.declared_options()]
            problem = f"{all_options[keyword].flag} does not apply to {task.name}."
            raise InputError(problem, fix=f"Leave it out. It is for {' and '.join(owners)}.")
    return task


def _first_to_recognise(tasks: Sequence[Task[Any, Any]], truth: Source | None) -> Task[Any, Any]:
    """The last task is not asked: it takes whatever the others do not."""
    *others, last = tasks
    if truth is not None:
        for task in others:
            if task.recognises(truth):
                return task
    return last


def make_job(
    task: Task[Any, Any],
    inputs: Inputs,
    given: Mapping[str, Any],
    config: TaskConfig,
    *,
    page: bool | None = None,
) -> Job:
    """Make a job from the given values, and refuse any that would have no effect.

    `given` includes the configured options. `page` says whether charts will be drawn. By default
    they are if there is a folder of images.
    """
    refuse_idle(given, task.declared_options())
    options_of_run = run_options(given)
    options = build(task.options, given)
    if page is None:
        page = options_of_run.images is not None or options_of_run.gallery
    plan = make_plan(options_of_run, config, page=page)
    plan = replace(plan, configured=_keys_in_use(config, inputs, given))
    if page and plan.gallery and plan.images is None:
        plan = replace(plan, images=_picture_folder(task, inputs, options))
    asks_for_resamples = "resamples" in given and "resamples" not in plan.configured
    if asks_for_resamples and not (plan.models or plan.may_resample):
        raise InputError(
            "--resamples has no effect, since nothing is resampled.",
            fix="Add --intervals, or leave it out.",
        )
    if plan.device is None and plan.backend != "numpy":  # NumPy implies the CPU
        plan = replace(plan, device=device_from_environment() or plan.configured_device)
    if plan.models and len(inputs.models) == 1:
        inputs, options = task.models_in(inputs, options)
    several = SEVERAL.intersection(given)
    if several and len(inputs.models) < 2:
        problem = f"--{min(several)} needs at least two, and there is one."
        raise InputError(problem, fix="Give a file for each.")
    inputs, options = task.implied_by(inputs, options)
    return Job(task, inputs, task.configure(options, plan), plan)


def _picture_folder(task: Task[Any, Any], inputs: Inputs, options: Any) -> str:
    folder = None
    if inputs.truth is not None:
        folder = task.picture_folder(inputs.truth, options)
    if folder is None:
        problem = "--gallery: the ground truth does not say where its pictures are."
        raise InputError(problem, fix="Pass --images FOLDER instead.")
    return folder


def _keys_in_use(config: TaskConfig, inputs: Inputs, given: Mapping[str, Any]) -> tuple[str, ...]:
    """List the configured options that the run has, with "truth" if it has that ground truth."""
    keys = [key for key, value in config.options.items() if given.get(key) is value]
    if config.truth in paths_of([inputs.truth]):
        keys.insert(0, "truth")
    return tuple(keys)


def comparison_plan(given: Mapping[str, Any], search: bool = False) -> AnalysisPlan:
    """Make the plan of `compare`, which has no task."""
    config = load_configuration(COMPARE, given, search)
    return make_plan(run_options(with_configured(given, config, COMPARING_OPTIONS)), config)
