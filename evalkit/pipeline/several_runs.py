"""--runs and --folds: the mean over several runs of one model. Only their summaries are kept."""

from collections.abc import Iterator
from itertools import chain

from msgspec.structs import replace

from evalkit.analysis.choice.runs import summarise
from evalkit.analysis.slices.measure import measure_slice
from evalkit.errors import InputError
from evalkit.pipeline.evaluation import Evaluation
from evalkit.pipeline.inherited_warnings import inherited_suspects
from evalkit.pipeline.input_doubts import classes_without_truth
from evalkit.pipeline.steps import Computed, Finished, analyse, with_grouping
from evalkit.report.data import Slice, TaskReport
from evalkit.tasks.base import Inputs


def summarise_runs(evaluation: Evaluation) -> Finished:
    """Evaluate every run, and return the report of their mean."""
    plan = evaluation.job.plan
    inputs = evaluation.job.inputs
    if plan.needs_samples:
        raise InputError(
            f"{plan.needs_samples[0]} is for one run, not for the mean of several.",
            fix="Leave it out, or evaluate one run. A gate such as 'accuracy.min >= 0.9' is for "
            "the worst run.",
        )

    summaries: list[tuple[TaskReport, list[Slice]]] = []
    early_warnings = evaluation.early_warnings()
    hidden_classes = []
    named_classes: set[str] = set()
    # zip() or enumerate() would hold each result in memory until the next one is there.
    for run in _each_run(evaluation):
        number = len(summaries)
        name = inputs.names[number]
        run = with_grouping(run, plan, _inputs_of_run(inputs, number))
        summaries.append(_summary(run))
        early_warnings += inherited_suspects(name, run.all_warnings, present=[])
        hidden_classes += [
            replace(warning, message=f"In {name}: {warning.message}")
            for warning in run.all_warnings
            if warning.code == "hidden_class"
        ]
        named_classes.update(run.result.named_classes)
        settings = run.settings
        notes = run.notes
        del run

    mean = summarise(inputs.names, summaries)._replace(named_classes=named_classes)
    early_warnings += classes_without_truth(mean)
    computed = Computed(mean, settings, notes, warnings=hidden_classes[:1])
    return analyse(computed, evaluation.baseline, early_warnings, plan, evaluation.runtime)


def _each_run(evaluation: Evaluation) -> Iterator[Computed]:
    inputs = evaluation.job.inputs
    if not inputs.truths:  # the runs share their ground truth, which is read once
        return evaluation.each(inputs)
    folds = [_inputs_of_run(inputs, number) for number in range(len(inputs.models))]
    return chain.from_iterable(map(evaluation.each, folds))


def _inputs_of_run(inputs: Inputs, number: int) -> Inputs:
    truth = inputs.truths[number] if inputs.truths else inputs.truth
    return inputs._replace(truth=truth, models=[inputs.models[number]])


def _summary(run: Computed) -> tuple[TaskReport, list[Slice]]:
    """Return a run's report without its large parts, and its slices."""
    report = replace(run.result.report, curves=[], tables=[], confusion=None)
    return report, [measure_slice(run.result, group) for group in run.slices]
