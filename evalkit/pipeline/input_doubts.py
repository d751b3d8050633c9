"""Doubts about the input that are the same for every task. Each affects some gates."""

import os
from collections.abc import Iterator

from evalkit.analysis.plan import AnalysisPlan
from evalkit.analysis.result import TaskResult
from evalkit.errors import short_list
from evalkit.io.names import case_folded
from evalkit.io.recognition import TABLE_KINDS, Probe
from evalkit.io.sources import InMemorySource, Source
from evalkit.tasks.base import Inputs
from evalkit.warning_codes import ANY_GATE, EVERY_CLASS_GATE, ReportWarning, make_warning


def input_doubts(result: TaskResult, plan: AnalysisPlan, inputs: Inputs) -> Iterator[ReportWarning]:
    """The warnings for one model. `inputs` are those of that model."""
    samples = result.samples
    if samples is None:
        return
    predictions = inputs.models[0] if inputs.table is None else [inputs.table]
    is_truth = any(_is_same(inputs.truth, source) for source in predictions)
    if is_truth and not samples.mistakes().any():  # one table may hold both, in two columns
        message = (
            f"{inputs.truth} is given twice, as both the ground truth and the predictions, so "
            "every score is perfect. Give the model's predictions."
        )
        yield make_warning("same_file", message, affects=[ANY_GATE])
    if not plan.runs:  # one fold may lack a class
        yield from classes_without_truth(result)
    are_ranked = len(inputs.names) > 1 and not plan.runs
    resamples = plan.needs_resampling or plan.baseline or are_ranked
    if resamples and not (plan.groups or plan.are_independent):
        from evalkit.analysis.slices.related import related_samples_warnings

        sources = [source for source in (plan.slices, inputs.truth, *predictions) if source]
        if not plan.needs_resampling:  # no gate depends on it, so spare loading tensors again
            sources = [
                source for source in sources if Probe(source).kind in ("memory", *TABLE_KINDS)
            ]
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


def _is_same(truth: Source | None, predictions: Source) -> bool:
    if isinstance(truth, InMemorySource) and isinstance(predictions, InMemorySource):
        return truth.value is predictions.value
    if isinstance(truth, str) and isinstance(predictions, str):
        both_exist = os.path.exists(truth) and os.path.exists(predictions)
        return both_exist and os.path.samefile(truth, predictions)
    return False
