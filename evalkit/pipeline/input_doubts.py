"""Doubts about the input that are the same for every task. Each affects some gates."""

import re
from collections.abc import Iterator

from evalkit.analysis.plan import AnalysisPlan
from evalkit.analysis.result import TaskResult
from evalkit.errors import short_list
from evalkit.io.kinds import TABLE_KINDS
from evalkit.io.names import case_folded
from evalkit.io.source import InMemorySource, Source
from evalkit.tasks.base import Inputs
from evalkit.warning_codes import ANY_GATE, EVERY_CLASS_GATE, ReportWarning, make_warning

TRUTH_WORDS = {"true", "truth", "gt", "groundtruth", "ytrue", "target", "targets", "actual"}
PREDICTION_WORDS = {"pred", "preds", "predicted", "prediction", "predictions", "ypred", "yhat"}


def input_doubts(result: TaskResult, plan: AnalysisPlan, inputs: Inputs) -> Iterator[ReportWarning]:
    """The warnings for one model. `inputs` are those of that model."""
    samples = result.samples
    if samples is None:
        return
    predictions = inputs.models[0] if inputs.table is None else [inputs.table]
    is_truth = inputs.truth is not None and any(
        inputs.truth.is_same(source) for source in predictions
    )
    if is_truth and not samples.mistakes().any():  # one table may hold both, in two columns
        message = (
            f"{inputs.truth} is given twice, as both the ground truth and the predictions, so "
            "every score is perfect. Give the model's predictions."
        )
        yield make_warning("same_file", message, affects=[ANY_GATE])
    if result.sides_are_alike and inputs.truth and not inputs.truth_is_named:
        yield from _swapped_arguments(inputs.truth, predictions[0])
    if not plan.runs:  # one fold may lack a class
        yield from classes_without_truth(result)
    are_ranked = len(inputs.names) > 1 and not plan.runs
    resamples = plan.needs_resampling or plan.baseline or are_ranked
    if resamples and not (plan.groups or plan.are_independent):
        from evalkit.analysis.slices.related import related_samples_warnings

        sources = [source for source in (plan.slices, inputs.truth, *predictions) if source]
        if not plan.needs_resampling:  # no gate depends on it, so spare loading tensors again
            sources = [source for source in sources if source.kind in ("memory", *TABLE_KINDS)]
        names = result.report.class_table.names
        yield from related_samples_warnings(sources, samples.count, names, samples.noun)


def classes_without_truth(result: TaskResult) -> Iterator[ReportWarning]:
    """A warning for the classes that the user named, and that a gate on `[*]` would skip."""
    rows = result.report.classes
    named = {case_folded(name) for name in result.named_classes}
    absent = [r["name"] for r in rows if not r["support"] and case_folded(r["name"]) in named]
    if absent:
        message = (
            f"There is no ground truth for {short_list(absent)}, so a gate on every class cannot "
            "be shown to hold. Add some, or gate the other classes by name."
        )
        yield make_warning("classes_without_truth", message, affects=[EVERY_CLASS_GATE])


def _swapped_arguments(truth: Source, predictions: Source) -> Iterator[ReportWarning]:
    """A warning if the file names contradict the order of the arguments."""
    truth_role = _role(truth)
    pred_role = _role(predictions)
    if truth_role != "truth" and pred_role != "predictions" and (truth_role or pred_role):
        message = (
            f"{truth} is in the place of the ground truth, and {predictions} in that of the "
            "predictions, but their names say the opposite. That would swap precision and recall. "
            "Give them in the other order."
        )
        yield make_warning("arguments_swapped", message)


def _role(source: Source) -> str | None:
    """Which side the name of a file or folder stands for, if that is plain."""
    name = "" if isinstance(source, InMemorySource) else source.display_name
    words = set(map(str.lower, re.findall("[A-Z]?[a-z]+|[A-Z]+", name)))
    if words & PREDICTION_WORDS:
        return "predictions"
    return "truth" if words & TRUTH_WORDS else None
