"""Deciding, once for the whole input, what kind of task and of scores it is."""

from typing import Literal

import numpy as np
from msgspec import Struct

from evalkit.analysis.class_warnings import background_warning, sides_note
from evalkit.compute.ranks import ALONE, Ranks
from evalkit.compute.score_kinds import is_whole
from evalkit.compute.spread_rows import Matrix, SpreadRows, whole
from evalkit.errors import InputError, short_list
from evalkit.io.classes.table import Classes
from evalkit.options.shared import check_threshold
from evalkit.tasks.classification.load import input_checks
from evalkit.tasks.classification.load.positive_class import (
    positive_by_name,
    unknown_positive_warning,
)
from evalkit.tasks.classification.load.score_kind import rows_add_up, score_kind
from evalkit.tasks.classification.load.values import AlignedExamples
from evalkit.tasks.classification.options import ClassifyOptions, ScoreKind
from evalkit.warning_codes import ReportWarning, make_warning


class ClassificationData(Struct, kw_only=True):
    kind: Literal["binary", "multiclass", "multilabel"]
    scores: ScoreKind
    classes: Classes
    labels: np.ndarray  # (n,) positions in `classes`; multi-label: (n, classes) booleans
    # Indices: (n,) positions. Scores, as stored: (n, classes), or (n,) for class 1 alone.
    predictions: Matrix
    unknown: np.ndarray | None = None  # multi-label: (n, classes), the entries without a label
    ignored: int | None = None  # the position of the class that enters no average
    ignored_rows: int = 0
    rows: np.ndarray | None = None  # in the files, if some were left out
    ids: list[str] | None = None  # of the files' rows
    index: list[str] | None = None  # likewise, pandas' own
    positive: int | None = 1  # its position; None if nothing says which class it is
    is_joined_by_name: bool = False
    decides: bool = True  # false for raw scores that lack the threshold to decide by
    warnings: list[ReportWarning] = []
    notes: list[str] = []


def interpret(
    examples: AlignedExamples, options: ClassifyOptions, ranks: Ranks = ALONE
) -> ClassificationData:
    predictions = examples.predictions
    if not isinstance(predictions, SpreadRows):
        predictions = input_checks.tidy(predictions, examples.predictions_file)
        if ranks.size > 1 and SpreadRows.suits(predictions) and options.scores != "raw":
            predictions = SpreadRows.dealt(predictions, ranks)
    labels = input_checks.tidy(examples.labels, examples.labels_file)
    input_checks.check_lengths(predictions, labels, examples)
    input_checks.finite_range(labels, examples.labels_file)
    extent = input_checks.finite_range(predictions, examples.predictions_file)
    unknown = None
    if labels.ndim == 2:
        if options.ignore_index not in (None, 0, 1) and (labels == options.ignore_index).any():
            unknown = labels == options.ignore_index
            labels = np.where(unknown, 0, labels)
        labels = input_checks.as_indicators(labels, examples.labels_file)
        if predictions.ndim == 2 and predictions.shape != labels.shape:
            raise InputError(
                f"the columns differ: {examples.predictions_file} has {predictions.shape[1]} and "
                f"{examples.labels_file} has {labels.shape[1]}.",
                fix="Both need one column for each class, in the same order.",
            )
    if (
        options.multilabel
        or unknown is not None
        or (labels.ndim == 2 and (labels.sum(axis=1) != 1).any())
    ):
        problem = _multilabel(predictions, labels, extent, examples, options)
        if unknown is not None:
            _leave_out(problem, unknown, examples.labels_file)
    else:
        labels = labels.argmax(axis=1) if labels.ndim == 2 else labels
        problem = _exclusive(predictions, labels, extent, examples, options)
    problem.warnings[:0], problem.notes = examples.warnings, examples.notes
    problem.ids, problem.index = examples.ids, examples.index
    problem.is_joined_by_name = examples.is_joined_by_name
    for threshold in (options.threshold.overall, *options.threshold.classes.values()):
        check_threshold(threshold, problem.scores == "raw")
    if problem.scores == "indices" and examples.labels_file != examples.predictions_file:
        problem.notes = [
            *problem.notes,
            sides_note(examples.labels_file, examples.predictions_file, "second"),
        ]
    _refuse_idle_options(problem, options)
    if options.positive is not None:
        problem.positive = problem.classes.find(options.positive, "--positive")
    elif problem.kind == "binary" and not examples.has_given_order:
        problem.positive = positive_by_name(problem.classes.names)
        if problem.positive is None:
            problem.warnings.append(unknown_positive_warning(problem.classes))
    if problem.scores == "raw" and (problem.kind == "multilabel" or problem.predictions.ndim == 1):
        problem.decides = options.has_thresholds
    return problem


def _multilabel(
    predictions: Matrix,
    labels: np.ndarray,
    extent: tuple[float, float],
    examples: AlignedExamples,
    options: ClassifyOptions,
) -> ClassificationData:
    if predictions.ndim != 2 or labels.ndim != 2 or options.scores == "indices":
        raise InputError(
            "a multi-label task needs a score and a 0 or 1 label for each example and class; the "
            f"predictions have shape {predictions.shape} and the labels {labels.shape}.",
            fix="Give two (examples, classes) arrays. If each example has one class, every "
            "row of one-hot labels has exactly one 1, and --multilabel does not apply.",
        )
    scores, warnings = score_kind(predictions, extent, False, examples, options)
    if not options.multilabel and labels.sum(axis=1).max() == 1:
        message = (
            f"No row of {examples.labels_file} has two labels, and the task is multi-label only "
            f"because {(~labels.any(axis=1)).sum():,} have none. If the labels are one-hot, remove "
            "those rows; if not, pass --multilabel."
        )
        is_softmax = scores == "probabilities" and rows_add_up(predictions)
        warnings.append(make_warning("nearly_one_hot", message, suspect=is_softmax))
    classes = Classes.named(list(range(labels.shape[1])), examples.names, exact=True)
    return ClassificationData(
        kind="multilabel",
        scores=scores,
        classes=classes,
        labels=labels,
        predictions=predictions,
        warnings=warnings,
    )


def _leave_out(problem: ClassificationData, unknown: np.ndarray, file: str) -> None:
    """Leave out the unknown entries of multi-label truth, and rows in which all are unknown."""
    kept = ~unknown.all(axis=1)
    if not kept.any():
        raise InputError("every label is unknown.", file=file, fix="Check --ignore-index.")
    problem.labels, problem.predictions = problem.labels[kept], problem.predictions[kept]
    problem.unknown, problem.ignored_rows = unknown[kept], int((~kept).sum())
    problem.rows = None if kept.all() else np.flatnonzero(kept)


def _exclusive(
    predictions: Matrix,
    labels: np.ndarray,
    extent: tuple[float, float],
    examples: AlignedExamples,
    options: ClassifyOptions,
) -> ClassificationData:
    ignored = options.ignore_index
    if ignored != -1:
        input_checks.refuse_signs(predictions, labels, examples)
    labels = input_checks.as_indices(labels, examples.labels_file, ignored, input_checks.SWAPPED)
    kept = labels != ignored
    if not kept.any():
        problem = f"every label is {ignored}, so nothing is left."
        raise InputError(problem, file=examples.labels_file, fix="Check --ignore-index.")
    if _holds_indices(predictions, extent, labels[kept], examples, options):
        fix = "If these are scores, say so with --scores logits, probabilities or raw."
        predictions = input_checks.as_indices(
            whole(predictions), examples.predictions_file, ignored, fix
        )
        seen = {*np.unique(labels[kept]).tolist(), *np.unique(predictions[kept]).tolist()}
        ids, used = sorted(seen | set(examples.names)), seen
        if set(ids) - {ignored} <= {0, 1}:
            ids = sorted({0, 1, *ids})
        scores: ScoreKind = "indices"
        warnings = _stray_index_warnings(predictions[kept], labels, examples)
        labels, predictions = np.searchsorted(ids, labels), np.searchsorted(ids, predictions)
    else:
        ids = list(range(predictions.shape[1] if predictions.ndim == 2 else 2))
        used = set(ids)
        input_checks.check_label_range(labels, kept, len(ids), examples)
        scores, warnings = score_kind(predictions, extent, True, examples, options)
    if not kept.all() and ignored is not None and ignored >= 0 and len({*ids, ignored}) == 2:
        fix = "Leave the option out, and gate on the classes that matter, as 'recall[1] >= 0.9'."
        warnings.append(background_warning(ignored, "examples", float(1 - kept.mean()), fix))
    if not kept.all():
        labels, predictions = labels[kept], predictions[kept]
    binary = set(ids) - {ignored} == {0, 1}
    return ClassificationData(
        kind="binary" if binary and (scores == "indices" or len(ids) == 2) else "multiclass",
        scores=scores,
        classes=Classes.named(
            ids, examples.names, exact=scores != "indices", ignored=[ignored], used=used
        ),
        labels=labels,
        predictions=predictions,
        ignored=ids.index(ignored) if ignored in ids else None,
        ignored_rows=int((~kept).sum()),
        rows=None if kept.all() else np.flatnonzero(kept),
        positive=ids.index(1) if binary else 1,
        warnings=warnings,
    )


def _holds_indices(
    predictions: Matrix,
    extent: tuple[float, float],
    labels: np.ndarray,
    examples: AlignedExamples,
    options: ClassifyOptions,
) -> bool:
    if options.scores == "indices" and predictions.ndim == 2:
        raise InputError(
            "there must be one class index for each example, but its shape is "
            f"{predictions.shape}.",
            file=examples.predictions_file,
            fix="Keep the first column of a top-k list, or leave --scores out.",
        )
    if options.negate_scores:
        return False
    if options.scores or isinstance(predictions, SpreadRows) or predictions.ndim == 2:
        return options.scores == "indices"
    if predictions.dtype.kind != "f":
        return True
    # Floats can be indices too, unless they read as a binary task's logits or probabilities.
    if not is_whole(predictions):
        return False
    low, high = extent
    if labels.max() > 1:
        return True
    mostly_binary = np.isin(predictions, (0, 1)).mean() >= 0.5
    return bool(high > 1 and (low >= 0 or low == options.ignore_index) and mostly_binary)


def _stray_index_warnings(
    predictions: np.ndarray, labels: np.ndarray, examples: AlignedExamples
) -> list[ReportWarning]:
    stray = ~np.isin(predictions, labels)
    if stray.mean() <= 0.5:
        return []
    message = (
        f"{examples.predictions_file} was read as class indices, and {stray.mean():.0%} of them "
        f"({short_list(np.unique(predictions[stray]).tolist(), 3)}) never occur among the labels. "
        "Check that both files number the classes in the same way. If these are scores, pass "
        "--scores logits or raw."
    )
    return [make_warning("stray_predictions", message)]


def _refuse_idle_options(problem: ClassificationData, options: ClassifyOptions) -> None:
    """An option that cannot apply is refused, so that nobody believes that it did."""
    multilabel, indices = problem.kind == "multilabel", problem.scores == "indices"
    needs_scores = "needs scores, and the predictions are class indices."
    for idle, message, fix in (
        (options.top_k and indices, f"--top-k {needs_scores}", "Save the logits."),
        (options.has_thresholds and indices, f"--threshold {needs_scores}", "Save the logits."),
        (
            options.top_k and multilabel,
            "--top-k needs exactly one true class for each example.",
            "Leave it out.",
        ),
        (
            options.threshold.overall is not None and problem.kind == "multiclass",
            "a multi-class model predicts its highest score, so one --threshold cannot apply to "
            "all classes.",
            "Give it for one class, as --threshold CLASS=VALUE.",
        ),
        (
            options.ignore_index in (0, 1) and multilabel,
            "--ignore-index marks unknown entries of multi-label truth, so it cannot be 0 or 1.",
            "Mark them with another value, such as -1.",
        ),
        (
            options.positive is not None and problem.kind != "binary",
            "--positive is for binary tasks.",
            "Leave it out: every class has its own row in the report.",
        ),
    ):
        if idle:
            raise InputError(message, fix=fix)
