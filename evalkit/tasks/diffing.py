"""What the tasks of `evalkit diff` share. Each kind of prediction has one in its own package.

The reference takes the place of the ground truth. So `--models` ranks several models by their
agreement with it, and `--baseline` is an earlier model that is compared with it too.
"""

import re
from abc import abstractmethod
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any, ClassVar

from msgspec.structs import replace

from evalkit.compute.runtime import Runtime
from evalkit.errors import TRUTH_FIRST, InputError
from evalkit.io.classes.mapping import ClassMap, ClassMaps
from evalkit.io.source import Source
from evalkit.options import shared
from evalkit.options.commands import DIFF
from evalkit.options.declaration import CLASSES, COMPUTES, SAMPLES, Option
from evalkit.options.values import NumberByClass, by_class
from evalkit.tasks.base import Inputs, Options, Outline, Task, tasks_of

if TYPE_CHECKING:
    from evalkit.analysis.agreement.outcomes import AgreementOutcomes
    from evalkit.analysis.result import TaskResult
    from evalkit.compute.backend import Backend

AGREEMENT = "Agreement"  # a heading of --help
PRED_NAMES = replace(
    shared.PRED_NAMES,
    help="OTHER's class names, if its numbers are not the reference's. Give them in any form "
    "that --names takes.",
)
CLASS_MAP = replace(
    shared.CLASS_MAP,
    help="Renumber OTHER's classes. Give pairs such as 3=2,bus=car, a shift such as -1, a file "
    "of pairs, or a preset.",
)
PRED_KEY = replace(shared.PRED_KEY, help="The dict key or the table columns to compare.")
THRESHOLD = Option(
    "Decide for a class when its probability, or raw score, is at least VALUE. A classifier "
    "also takes CLASS=VALUE. Default: probability 0.5.",
    "VALUE",
    AGREEMENT,
    NumberByClass,
    by_class,
    repeatable=True,
)

# The tasks' readers speak of a ground truth. A path or a quoted name keeps its words.
REWORDINGS = {
    r"(?<![\w/'])([Tt]he) (ground )?truth(?![\w/]|\.\w)": r"\1 reference",
    "are predicted as their true class": "have the same class on both sides",
    "Every image needs a truth and a prediction.*": "Both sides need the same images.",
    "To score boxes, run evalkit detect": "To compare boxes, pass --boxes",
    r"\s*" + re.escape(TRUTH_FIRST.replace("truth", "reference")): "",
}


class DiffTask(Task[Options, "AgreementOutcomes"]):
    """Compares two models' predictions of one kind."""

    command = DIFF
    traits = frozenset({COMPUTES, SAMPLES, CLASSES})
    has_partners: ClassVar[bool] = False
    switch = ""  # the keyword of a flag that selects this task, whatever the files look like

    @abstractmethod
    def compare(
        self, reference: Source, others: list[list[Source]], options: Options, runtime: Runtime
    ) -> Iterator["AgreementOutcomes"]:
        """Compare each model in turn with the reference. A model may be in several shards."""

    def declared_options(self) -> dict[str, Option]:
        options = super().declared_options()
        if not self.switch:
            return options
        text = f"Compare {self.name}, whatever the files seem to hold."
        switch = Option(text, "", AGREEMENT, bool, selects=True, keyword=self.switch)
        return options | {self.switch: switch}

    def read(
        self, inputs: Inputs, options: Options, runtime: Runtime
    ) -> Generator["AgreementOutcomes", None, None]:
        assert inputs.truth is not None
        try:
            for outcomes in self.compare(inputs.truth, inputs.models, options, runtime):
                warnings = [
                    replace(warning, message=_reworded(warning.message))
                    for warning in outcomes.warnings
                ]
                yield replace(outcomes, warnings=warnings)
        except InputError as error:
            self._refuse_other_kind(inputs.truth, inputs.models[0][0])
            problem = _reworded(error.problem)
            fix = _reworded(error.fix)
            raise InputError(problem, file=error.file, record=error.record, fix=fix) from None

    def _refuse_other_kind(self, reference: Source, other: Source) -> None:
        """Refuse two kinds of prediction. It is asked only once reading has failed."""
        try:
            reference_task = _task_for(reference)
            other_task = _task_for(other)
        except InputError:  # a file could be of either kind
            return
        # The last task takes anything, so it does not show what a file is.
        is_recognised = other_task is not tasks_of(DIFF)[-1]
        if reference_task is self and is_recognised and type(other_task) is not type(self):
            raise InputError(
                f"it seems to hold {other_task.name}, and {reference} does not.",
                file=other.path,
                fix="Give two models' predictions of one kind.",
            ) from None

    def outline(self, data: "AgreementOutcomes | None", options: Options) -> Outline:
        from evalkit.analysis.agreement.metrics import class_metrics, overall_metrics

        classes = None if data is None else data.classes
        return Outline(
            overall_metrics(self.has_partners), class_metrics(self.has_partners), classes
        )

    def evaluate(
        self, data: "AgreementOutcomes", options: Options, runtime: Runtime
    ) -> "TaskResult":
        from evalkit.analysis.agreement.report import agreement_result

        return agreement_result(data)

    def backend(self, data: "AgreementOutcomes", runtime: Runtime) -> "Backend":
        """Reading takes most of the time, so no GPU is started."""
        return runtime.on_cpu().xp


def alone_on_cpu(runtime: Runtime) -> Runtime:
    """A runtime in which each rank does all of the work itself."""
    return Runtime("cpu", runtime.backend, runtime.progress)


def map_of_other(class_map: ClassMaps) -> ClassMap:
    """The part of --class-map that renumbers OTHER. Any other part is refused."""
    if class_map.truth or class_map.both:
        problem = "--class-map applies only to OTHER here."
        raise InputError(problem, fix="Leave truth: and both: out.")
    return class_map.pred


def _task_for(source: Source) -> Task[Any, Any]:
    """The first task of `diff` that recognises the source."""
    return next(task for task in tasks_of(DIFF) if task.recognises(source))


def _reworded(text: str) -> str:
    for pattern, replacement in REWORDINGS.items():
        text = re.sub(pattern, replacement, text)
    return text
