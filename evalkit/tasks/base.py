"""What the pipeline needs of a task. Each task package has its own in `task.py`, as `TASKS`.

Those modules are loaded for `--help`, and before a COCO file is scanned in the background. So they
import NumPy and torch only inside their methods.
"""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Generator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, TypeVar

from msgspec import Struct

from evalkit.analysis.plan import AnalysisPlan
from evalkit.compute.runtime import Runtime
from evalkit.io.source import Source
from evalkit.options.commands import COMMANDS
from evalkit.options.declaration import Option, declared_options
from evalkit.options.shared import SharedOptions
from evalkit.warning_codes import ReportWarning

if TYPE_CHECKING:
    from evalkit.analysis.metric import Metric
    from evalkit.analysis.result import TaskResult
    from evalkit.compute.backend import Backend
    from evalkit.io.classes.table import Classes

Options = TypeVar("Options", bound=Struct)
Data = TypeVar("Data")
Part = TypeVar("Part")
Ids = list[int | str]
HELP_TERMS = {
    "baseline": "its saved report, or its predictions, which also show whether a change is "
    "more than noise",
    "devices": "cpu, cuda or cuda:N",
    "samples": "images",
}


class Inputs(NamedTuple):
    truth: Source | None  # None if the predictions hold it, or the task has none
    models: list[list[Source]]  # for each model, the shards of its predictions
    truth_is_named: bool = False  # by an option or keyword, not only by its position
    warnings: Sequence[ReportWarning] = ()  # from gathering them
    names: Sequence[str] = ()  # of several models or runs
    truths: Sequence[Source] = ()  # for folds: the ground truth of each
    table: Source | None = None  # the file that all the models' predictions were taken from


class Usage(NamedTuple):
    """A task's part of its command's help."""

    summary: str  # what it scores
    truth: str  # what the arguments are; no ground truth is taken if this is empty
    predictions: str
    examples: Sequence[str]
    terms: Mapping[str, str]  # for the help of shared options: a `gate`, and any of HELP_TERMS
    predictions_first: bool = False


class Outline(NamedTuple):
    """What a report will hold, so that a typo in a gate does not cost an evaluation."""

    overall: "Sequence[Metric[Any]]"
    per_class: "Sequence[Metric[Any]]"
    classes: "Classes | None" = None  # None if they are not known yet


class Task(ABC, Generic[Options, Data]):
    command: str
    name: str  # for "... does not apply to"
    options: type[Options]
    traits: frozenset[str]  # what options can need
    usage: Usage | None = None
    runs_user_code = False

    def declared_options(self) -> dict[str, Option]:
        return declared_options([self.options, SharedOptions], self.traits)

    def recognises(self, truth: Source) -> bool:
        return True

    def configure(self, options: Options, plan: AnalysisPlan) -> Options:
        """The options with whatever the plan needs of the evaluation."""
        return options

    def implied_by(self, inputs: Inputs, options: Options) -> tuple[Inputs, Options]:
        """The options with what a first look at the ground truth settles."""
        return inputs, options

    def reads_images(self, inputs: Inputs, options: Options) -> bool:
        """Whether `--images` has a use besides the gallery."""
        return False

    def models_in(self, inputs: Inputs, options: Options) -> tuple[Inputs, Options]:
        """For --models with one file: the models that it holds, and the options to read them."""
        return inputs, options

    @abstractmethod
    def read(
        self, inputs: Inputs, options: Options, runtime: Runtime
    ) -> Generator[Data, None, None]:
        """The data of each model in turn. The ground truth is read once."""

    @abstractmethod
    def outline(self, data: Data | None, options: Options) -> Outline | None:
        """Asked before the data is read, when the answer may be None, and again after."""

    @abstractmethod
    def evaluate(self, data: Data, options: Options, runtime: Runtime) -> "TaskResult": ...

    def backend(self, data: Data, runtime: Runtime) -> "Backend":
        """What computes this data, as the report says. `runtime.xp` starts the GPU, if any."""
        return runtime.xp


class BatchKeeper(ABC, Generic[Options, Part]):
    """The task's side of an accumulator: what it keeps of a batch, and how that becomes input."""

    noun: ClassVar[str] = "image"
    applied_options: ClassVar[tuple[str, ...]] = ()  # those that `keep` has used already

    def __init__(self, options: Options, backend: str) -> None:
        self.options, self.backend = options, backend

    @abstractmethod
    def keep(self, preds: Any, truth: Any, ids: Any) -> list[tuple[Part, Ids | None]]:
        """The parts to keep, each with its samples' ids."""

    @abstractmethod
    def join(self, parts: list[Part], ids: Ids | None, shards: int, runtime: Runtime) -> Inputs:
        """From this rank's parts. `ids` are those of all ranks, which call this in step."""


def tasks_of(command: str) -> list[Task[Any, Any]]:
    modules = (importlib.import_module(f"evalkit.tasks.{name}.task") for name in COMMANDS[command])
    return [task for module in modules for task in module.TASKS if task.command == command]


def options_of(tasks: Sequence[Task[Any, Any]]) -> dict[str, Option]:
    """The options of all these tasks, by keyword."""
    options: dict[str, Option] = {}
    for task in tasks:
        options |= {k: o for k, o in task.declared_options().items() if k not in options}
    return options


def help_terms(tasks: Sequence[Task[Any, Any]]) -> dict[str, str]:
    return HELP_TERMS | {k: v for task in tasks if task.usage for k, v in task.usage.terms.items()}
