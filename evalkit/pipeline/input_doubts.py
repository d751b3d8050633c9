"""The warnings about the input that are the same for every task."""

import re
from collections.abc import Iterator

from evalkit.analysis.plan import AnalysisPlan
from evalkit.analysis.result import TaskResult
from evalkit.errors import short_list
from evalkit.io.kinds import TABLE_KINDS
from evalkit.io.names import case_folded
from evalkit.io.source import InMemorySource, Source
from evalkit.options.commands import DIFF
from evalkit.tasks.base import Inputs
from evalkit.warning_codes import ANY_GATE, EVERY_CLASS_GATE, ReportWarning, make_warning

TRUTH_WORDS = {"true", "truth", "gt", "groundtruth", "ytrue", "target", "targets", "actual"}
PREDICTION_WORDS = {"pred", "preds", "predicted", "prediction", "predictions", "ypred", "yhat"}
WORD = "[A-Z]?[a-z]+|[A-Z]+"  # in a file name such as y_true or valPreds


def input_doubts(result: TaskResult, plan: AnalysisPlan, inputs: Inputs) -> Iterator[ReportWarning]:
    """Yield the warnings for one model. `inputs` are those of that model."""
    samples = result.samples
    if samples is None:
        return
    truth = inputs.truth
    preds = inputs.pred_sources
    if truth is not None:
        is_given_twice = any(truth.is_same(source) for source in preds)
        # One table may hold both sides, in two columns. Then the model makes mistakes.
        if is_given_twice and not samples.mistakes().any():
            yield _same_file_warning(truth, result.report.task)
        if result.sides_are_alike and not inputs.truth_is_named:
            yield from _swapped_arguments(truth, preds[0])
    if not plan.runs:  # one fold may lack a class
        yield from classes_without_truth(result)
    if _assumes_independent_samples(plan, inputs):
        from evalkit.analysis.slices.related import related_samples_warnings

        sources = [source for source in (plan.slices, truth, *preds) if source]
        if not plan.needs_resampling:  # no gate depends on it, so tensors are not loaded again
            sources = [source for source in sources if source.kind in ("memory", *TABLE_KINDS)]
        class_names = result.report.class_table.names
        yield from related_samples_warnings(sources, samples.count, class_names, samples.noun)


def classes_without_truth(result: TaskResult) -> Iterator[ReportWarning]:
    """Warn of the classes that the user named, and that a gate on `[*]` would skip."""
    named = {case_folded(name) for name in result.named_classes}
    unsupported = [row["name"] for row in result.report.classes if not row["support"]]
    absent = [name for name in unsupported if case_folded(name) in named]
    if absent:
        message = (
            f"There is no ground truth for {short_list(absent)}, so a gate on every class cannot "
            "be shown to hold. Add some, or gate the other classes by name."
        )
        yield make_warning("classes_without_truth", message, affects=[EVERY_CLASS_GATE])


def _assumes_independent_samples(plan: AnalysisPlan, inputs: Inputs) -> bool:
    """Whether samples will be resampled, and --groups has not said how they are related."""
    ranks_models = len(inputs.names) > 1 and not plan.runs
    resamples = bool(plan.needs_resampling or plan.baseline or ranks_models)
    return resamples and not plan.groups and not plan.are_independent


def _same_file_warning(truth: Source, command: str) -> ReportWarning:
    message = (
        f"{truth} is given twice, as both the ground truth and the predictions, so every score is "
        "perfect. Give the model's predictions."
    )
    if command == DIFF:
        message = f"{truth} is given twice, so it agrees with itself. Give the other model's file."
    return make_warning("same_file", message, affects=[ANY_GATE])


def _swapped_arguments(truth: Source, preds: Source) -> Iterator[ReportWarning]:
    """Warn if a file name contradicts the order of the arguments, and neither name confirms it."""
    first_side = _side_by_name(truth)
    second_side = _side_by_name(preds)
    is_confirmed = first_side == "truth" or second_side == "preds"
    is_contradicted = first_side == "preds" or second_side == "truth"
    if is_contradicted and not is_confirmed:
        message = (
            f"{truth} is in the place of the ground truth, and {preds} in that of the "
            "predictions, but their names say the opposite. That would swap precision and recall. "
            "Give them in the other order."
        )
        yield make_warning("arguments_swapped", message)


def _side_by_name(source: Source) -> str | None:
    """Return "truth" or "preds" if the name of the file or folder plainly says so."""
    if isinstance(source, InMemorySource):
        return None
    words = {word.lower() for word in re.findall(WORD, source.display_name)}
    if words & PREDICTION_WORDS:
        return "preds"
    if words & TRUTH_WORDS:
        return "truth"
    return None
