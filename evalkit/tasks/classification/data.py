"""Deciding, once for the whole input, what kind of task and of scores it is."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from msgspec import Struct

from evalkit.analysis.class_warnings import background_warning, sides_note
from evalkit.compute.ranks import ALONE, Ranks
from evalkit.compute.spread_rows import Matrix, SpreadRows, whole
from evalkit.errors import InputError
from evalkit.io.classes.table import Classes
from evalkit.options.shared import check_threshold
from evalkit.tasks.classification.load import input_checks
from evalkit.tasks.classification.load.classes.positive import (
    positive_by_name,
    unknown_positive_warning,
)
from evalkit.tasks.classification.load.input_checks import LowAndHigh
from evalkit.tasks.classification.load.scores.indices import holds_indices, stray_index_warnings
from evalkit.tasks.classification.load.scores.kind import rows_add_up, score_kind
from evalkit.tasks.classification.load.values import AlignedExamples
from evalkit.tasks.classification.options import ClassifyOptions, ScoreKind
from evalkit.warning_codes import ReportWarning, make_warning


class ClassificationData(Struct, kw_only=True):
    """One model's checked predictions with their truth. A class is a position in `classes`."""

    kind: Literal["binary", "multiclass", "multilabel"]
    score_kind: ScoreKind
    classes: Classes
    truth: np.ndarray  # (n,) classes; multi-label: (n, classes) booleans
    # Indices: (n,) classes. Scores, as stored: (n, classes), or (n,) for class 1 alone.
    preds: Matrix
    unknown: np.ndarray | None = None  # multi-label: (n, classes), the entries without a label
    ignored: int | None = None  # the class that enters no average
    ignored_rows: int = 0
    rows: np.ndarray | None = None  # each example's row in the files, if some were left out
    ids: Sequence[str] | None = None  # of the files' rows
    index: Sequence[str] | None = None  # likewise, the row index that pandas saved
    positive: int | None = 1  # of a binary task; None if nothing says which class it is
    is_joined_by_name: bool = False  # both sides named their classes
    decides: bool = True  # false for raw scores that lack a threshold to decide by
    warnings: list[ReportWarning] = []
    notes: list[str] = []


def interpret(
    examples: AlignedExamples, options: ClassifyOptions, ranks: Ranks = ALONE
) -> ClassificationData:
    """Check the examples, and work out the kind of task, the kind of scores and the classes."""
    data = _checked_data(examples, options, ranks)
    data.warnings = examples.warnings + data.warnings
    data.notes = list(examples.notes)
    data.ids = examples.ids
    data.index = examples.index
    data.is_joined_by_name = examples.is_joined_by_name
    if data.score_kind == "indices" and examples.truth_file != examples.preds_file:
        data.notes.append(sides_note(examples.truth_file, examples.preds_file, "second"))

    is_raw = data.score_kind == "raw"
    for threshold in (options.threshold.overall, *options.threshold.classes.values()):
        check_threshold(threshold, is_raw)
    _refuse_idle_options(data, options)
    if options.positive is not None:
        data.positive = data.classes.find(options.positive, "--positive")
    elif data.kind == "binary" and not examples.has_given_order:
        data.positive = positive_by_name(data.classes.names)
        if data.positive is None:
            data.warnings.append(unknown_positive_warning(data.classes))
    if is_raw and (data.kind == "multilabel" or data.preds.ndim == 1):
        data.decides = options.has_thresholds
    return data


def _checked_data(
    examples: AlignedExamples, options: ClassifyOptions, ranks: Ranks
) -> ClassificationData:
    """Check both sides' shapes and values, and read them as the kind of task that the truth has."""
    preds = examples.preds
    if not isinstance(preds, SpreadRows):
        preds = input_checks.tidy(preds, examples.preds_file)
        if ranks.size > 1 and SpreadRows.suits(preds) and options.scores != "raw":
            preds = SpreadRows.dealt(preds, ranks)
    truth = input_checks.tidy(examples.truth, examples.truth_file)
    input_checks.check_lengths(preds, truth, examples)
    input_checks.finite_range(truth, examples.truth_file)
    extent = input_checks.finite_range(preds, examples.preds_file)

    is_multilabel = options.multilabel
    unknown = None
    if truth.ndim == 2:
        if options.ignore_index not in (None, 0, 1) and (truth == options.ignore_index).any():
            unknown = truth == options.ignore_index
            truth = np.where(unknown, 0, truth)
        truth = input_checks.as_indicators(truth, examples.truth_file)
        input_checks.check_widths(preds, truth, examples)
        is_multilabel = is_multilabel or unknown is not None or not input_checks.is_one_hot(truth)
        if not is_multilabel:
            truth = truth.argmax(axis=1)
    if not is_multilabel:
        return _exclusive_data(preds, truth, extent, examples, options)
    data = _multilabel_data(preds, truth, extent, examples, options)
    if unknown is not None:
        _leave_out_unknown(data, unknown, examples.truth_file)
    return data


def _multilabel_data(
    preds: Matrix,
    truth: np.ndarray,
    extent: LowAndHigh,
    examples: AlignedExamples,
    options: ClassifyOptions,
) -> ClassificationData:
    if preds.ndim != 2 or truth.ndim != 2 or options.scores == "indices":
        raise InputError(
            "a multi-label task needs a score and a 0 or 1 label for each example and class; the "
            f"predictions have shape {preds.shape} and the labels {truth.shape}.",
            fix="Give two (examples, classes) arrays. If each example has one class, every "
            "row of one-hot labels has exactly one 1, and --multilabel does not apply.",
        )
    kind_of_scores, warnings = score_kind(preds, extent, examples, options, exclusive=False)
    if not options.multilabel and truth.sum(axis=1).max() == 1:
        message = (
            f"No row of {examples.truth_file} has two labels, and the task is multi-label only "
            f"because {(~truth.any(axis=1)).sum():,} have none. If the labels are one-hot, remove "
            "those rows; if not, pass --multilabel."
        )
        is_softmax = kind_of_scores == "probabilities" and rows_add_up(preds)
        warnings.append(make_warning("nearly_one_hot", message, suspect=is_softmax))
    return ClassificationData(
        kind="multilabel",
        score_kind=kind_of_scores,
        classes=Classes.named(list(range(truth.shape[1])), examples.names, exact=True),
        truth=truth,
        preds=preds,
        warnings=warnings,
    )


def _leave_out_unknown(data: ClassificationData, unknown: np.ndarray, file: str) -> None:
    """Mark the unknown entries of multi-label truth, and drop the rows in which all are unknown."""
    kept = np.logical_not(unknown.all(axis=1))
    if not kept.any():
        raise InputError("every label is unknown.", file=file, fix="Check --ignore-index.")
    data.unknown = unknown[kept]
    _keep_rows(data, kept)


def _keep_rows(data: ClassificationData, kept: np.ndarray) -> None:
    data.truth = data.truth[kept]
    data.preds = data.preds[kept]
    data.ignored_rows = int((~kept).sum())
    if data.ignored_rows:
        data.rows = np.flatnonzero(kept)


def _exclusive_data(
    preds: Matrix,
    truth: np.ndarray,
    extent: LowAndHigh,
    examples: AlignedExamples,
    options: ClassifyOptions,
) -> ClassificationData:
    """Read a binary or multi-class task, in which each example has exactly one class."""
    ignored = options.ignore_index
    if ignored != -1:
        input_checks.refuse_signs(preds, truth, examples)
    truth = input_checks.as_indices(truth, examples.truth_file, ignored, input_checks.SWAPPED)
    kept = truth != ignored
    if not kept.any():
        problem = f"every label is {ignored}, so nothing is left."
        raise InputError(problem, file=examples.truth_file, fix="Check --ignore-index.")

    if holds_indices(preds, extent, truth[kept], examples.preds_file, options):
        data = _data_of_indices(whole(preds), truth, kept, examples, ignored)
    else:
        data = _data_of_scores(preds, truth, kept, extent, examples, options)
    ids = data.classes.ids
    if ignored is not None and ignored in ids:
        data.ignored = ids.index(ignored)
    if kept.all():
        return data
    if ignored is not None and ignored >= 0 and len({*ids, ignored}) == 2:
        fix = "Leave the option out, and gate on the classes that matter, as 'recall[1] >= 0.9'."
        data.warnings.append(background_warning(ignored, "examples", float(1 - kept.mean()), fix))
    _keep_rows(data, kept)
    return data


def _positions_in(ids: list[int], classes: np.ndarray) -> np.ndarray:
    are_positions = ids == list(range(len(ids))) and classes.min() >= 0
    return np.minimum(classes, len(ids)) if are_positions else np.searchsorted(ids, classes)


def _data_of_indices(
    preds: np.ndarray,
    truth: np.ndarray,
    kept: np.ndarray,
    examples: AlignedExamples,
    ignored: int | None,
) -> ClassificationData:
    """The classes are those that have a name, and those that occur in the `kept` rows."""
    fix = "If these are scores, say so with --scores logits, probabilities or raw."
    preds = input_checks.as_indices(preds, examples.preds_file, ignored, fix)
    used = {*np.unique(truth[kept]).tolist(), *np.unique(preds[kept]).tolist()}
    ids = sorted(used | set(examples.names))
    if set(ids) - {ignored} <= {0, 1}:
        ids = sorted({0, 1, *ids})
    is_binary = set(ids) - {ignored} == {0, 1}
    return ClassificationData(
        kind="binary" if is_binary else "multiclass",
        score_kind="indices",
        classes=Classes.named(ids, examples.names, exact=False, ignored=[ignored], used=used),
        truth=_positions_in(ids, truth),
        preds=_positions_in(ids, preds),
        positive=ids.index(1) if is_binary else 1,
        warnings=stray_index_warnings(preds[kept], truth, examples.preds_file),
    )


def _data_of_scores(
    preds: Matrix,
    truth: np.ndarray,
    kept: np.ndarray,
    extent: LowAndHigh,
    examples: AlignedExamples,
    options: ClassifyOptions,
) -> ClassificationData:
    """The classes are the columns of the scores. A single score is for two classes."""
    count = preds.shape[1] if preds.ndim == 2 else 2
    input_checks.check_label_range(truth, kept, count, examples)
    kind_of_scores, warnings = score_kind(preds, extent, examples, options, exclusive=True)
    ids = list(range(count))
    is_binary = count == 2 and options.ignore_index not in ids
    return ClassificationData(
        kind="binary" if is_binary else "multiclass",
        score_kind=kind_of_scores,
        classes=Classes.named(ids, examples.names, exact=True, ignored=[options.ignore_index]),
        truth=truth,
        preds=preds,
        warnings=warnings,
    )


def _refuse_idle_options(data: ClassificationData, options: ClassifyOptions) -> None:
    """Refuse an option that cannot apply, so that nobody believes that it did."""
    if data.score_kind == "indices" and (options.top_k or options.has_thresholds):
        flag = "--top-k" if options.top_k else "--threshold"
        problem = f"{flag} needs scores, and the predictions are class indices."
        raise InputError(problem, fix="Save the logits.")
    if data.kind == "multilabel" and options.top_k:
        problem = "--top-k needs exactly one true class for each example."
        raise InputError(problem, fix="Leave it out.")
    if data.kind == "multiclass" and options.threshold.overall is not None:
        raise InputError(
            "a multi-class model predicts its highest score, so one --threshold cannot apply to "
            "all classes.",
            fix="Give it for one class, as --threshold CLASS=VALUE.",
        )
    if data.kind == "multilabel" and options.ignore_index in (0, 1):
        raise InputError(
            "--ignore-index marks unknown entries of multi-label truth, so it cannot be 0 or 1.",
            fix="Mark them with another value, such as -1.",
        )
    if data.kind != "binary" and options.positive is not None:
        raise InputError(
            "--positive is for binary tasks.",
            fix="Leave it out: every class has its own row in the report.",
        )
