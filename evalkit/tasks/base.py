"""What the pipeline needs of a task. Each task package lists its tasks in `task.py`, as `TASKS`.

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
from evalkit.options.run import RunOptions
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
    """The sources of a run, before any of them is read."""

    truth: Source | None  # None if the predictions hold it, or the task has none
    models: list[list[Source]]  # for each model, the shards of its predictions
    truth_is_named: bool = False  # by an option or keyword, not only by its position
    warnings: Sequence[ReportWarning] = ()  # from gathering them
    names: Sequence[str] = ()  # of several models, runs or splits
    truths: Sequence[Source] = ()  # for folds or splits: the ground truth of each
    table: Source | None = None  # the file that all the models' predictions were taken from

    @property
    def pred_sources(self) -> list[Source]:
        """The sources in which the user gave the first model's predictions."""
        return self.models[0] if self.table is None else [self.table]


class Usage(NamedTuple):
    """A task's part of its command's help."""

    summary: str  # what it scores
    truth: str  # the help of that argument. Empty if the task takes no ground truth
    predictions: str  # likewise
    examples: Sequence[str]
    terms: Mapping[str, str]  # for the help of shared options: a `gate`, and any of HELP_TERMS
    predictions_first: bool = False
    argument_names: tuple[str, str] = ("TRUTH", "PREDS...")
    verb: str = "Evaluate"  # it comes before the summary


class Outline(NamedTuple):
    """What a report will hold, so that a typo in a gate does not cost an evaluation."""

    overall: "Sequence[Metric[Any]]"
    per_class: "Sequence[Metric[Any]]"
    classes: "Classes | None" = None  # None if they are not known yet


class Task(ABC, Generic[Options, Data]):
    """One kind of evaluation. It has options, reads the data of each model, and evaluates it."""

    command: str
    name: str  # as in the message "--resize does not apply to masks"
    options: type[Options]
    traits: frozenset[str]  # what options can need
    usage: Usage | None = None
    runs_user_code = False

    def declared_options(self) -> dict[str, Option]:
        """Return every option that applies to this task, by keyword."""
        return declared_options([self.options, RunOptions], self.traits)

    def recognises(self, truth: Source) -> bool:
        """Whether the ground truth is for this task, where a command has several."""
        return True

    def configure(self, options: Options, plan: AnalysisPlan) -> Options:
        """Return the options, changed to compute whatever the plan needs."""
        return options

    def implied_by(self, inputs: Inputs, options: Options) -> tuple[Inputs, Options]:
        """Return the inputs and options, with what a first look at the ground truth settles."""
        return inputs, options

    def reads_images(self, inputs: Inputs, options: Options) -> bool:
        """Whether `--images` has a use besides the gallery."""
        return False

    def picture_folder(self, truth: Source, options: Options) -> str | None:
        """For --gallery: return the folder of the pictures, if the ground truth locates it."""
        return None

    def models_in(self, inputs: Inputs, options: Options) -> tuple[Inputs, Options]:
        """For --models with one file: return the models in it, and the options to read them."""
        return inputs, options

    @abstractmethod
    def read(
        self, inputs: Inputs, options: Options, runtime: Runtime
    ) -> Generator[Data, None, None]:
        """Yield the data of each model in turn. The ground truth is read once."""

    @abstractmethod
    def outline(self, data: Data | None, options: Options) -> Outline | None:
        """Say what the report will hold.

        This is asked before the data is read, when the answer may be None, and again after.
        """

    @abstractmethod
    def evaluate(self, data: Data, options: Options, runtime: Runtime) -> "TaskResult":
        """Compute the metrics of one model."""

    def backend(self, data: Data, runtime: Runtime) -> "Backend":
        """Return the backend that the report names. `runtime.xp` starts the GPU, if any."""
        return runtime.xp


class BatchKeeper(ABC, Generic[Options, Part]):
    """The task's side of an accumulator: what it keeps of a batch, and how that becomes input."""

    noun: ClassVar[str] = "image"

    def __init__(self, options: Options, backend: str) -> None:
        self.options = options
        self.backend = backend

    def applied_options(self) -> list[str]:
        """The options that `keep` uses. Accumulators that differ in one cannot be merged."""
        return []

    @abstractmethod
    def keep(self, preds: Any, truth: Any, ids: Any) -> list[tuple[Part, Ids | None]]:
        """Return the parts to keep of a batch, each with the ids of its samples."""

    @abstractmethod
    def join(self, parts: list[Part], ids: Ids | None, shards: int, runtime: Runtime) -> Inputs:
        """Make the inputs from this rank's parts and the ids of all ranks. Every rank calls it."""


def tasks_of(command: str) -> list[Task[Any, Any]]:
    """Return the tasks of a command, in the order in which they are tried."""
    modules = (importlib.import_module(f"evalkit.{name}.task") for name in COMMANDS[command])
    return [task for module in modules for task in module.TASKS if task.command == command]


def options_of(tasks: Sequence[Task[Any, Any]]) -> dict[str, Option]:
    """Return the options of all these tasks, by keyword. The first task has priority."""
    options: dict[str, Option] = {}
    for task in tasks:
        for keyword, option in task.declared_options().items():
            options.setdefault(keyword, option)
    return options


def help_terms(tasks: Sequence[Task[Any, Any]]) -> dict[str, str]:
    """Return the words that fill the {terms} in the help of these tasks' options."""
    terms = dict(HELP_TERMS)
    for task in tasks:
        if task.usage:
            terms.update(task.usage.terms)
    return terms
