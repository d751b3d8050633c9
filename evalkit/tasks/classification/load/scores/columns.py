"""Whether the columns that no option named really are a score for each class."""

import numpy as np

from evalkit.compute.score_kinds import SUM_TOLERANCE, is_whole, within_unit_range
from evalkit.errors import InputError, short_list
from evalkit.io.names import CLASS_SPELLINGS, UNKNOWN, positions_by_name
from evalkit.tasks.classification.load.values import ExampleValues, are_index_names, as_name
from evalkit.warning_codes import ReportWarning, make_warning

LEAST_ROWS = 8  # with fewer, a pattern in all rows may be chance
LEAST_POSITIVE_SHARE = 0.9  # of timm's top logits
MOST_STRAY_SHARE = 0.25  # of the rows, whose top score is in a column that is no known class
CLEAR_MAJORITY = 0.8


def check_score_columns(preds: ExampleValues, truth: ExampleValues, names: list[str]) -> None:
    """Refuse columns that were taken for scores, but look like features or like several models.

    If only the columns that are named for classes add up to 1, the others are dropped. The rows
    must already be joined. `names` are the classes that the options mention.
    """
    scores = preds.values
    columns = preds.columns
    if not preds.found_by or truth.values.ndim != 1 or preds.is_text:
        return
    if len(truth.values) != len(scores) or not np.isfinite(scores).all():
        return  # refused later
    if not columns or are_index_names(columns):
        _refuse_top_k_scores(preds)
        return

    labels = np.unique(truth.values).astype(str).tolist() if truth.is_text else []
    known_classes = list({*labels, *names})
    is_class = np.array(positions_by_name(known_classes, columns, CLASS_SPELLINGS)) != UNKNOWN
    if is_class.any() and not _have_columns(labels, columns):
        return  # a label without a column is refused later
    if is_class.all() or _sum_to_one(scores) or _are_class_numbers(columns, truth):
        return
    if is_class.sum() > 1 and _sum_to_one(scores[:, is_class]):
        preds.values = scores[:, is_class]
        preds.columns = np.array(columns)[is_class].tolist()
        preds.read_from = short_list(preds.columns, 3)
    elif not _fit_truth(preds, truth, is_class):
        raise InputError(
            f"its columns {preds.read_from} do not look like a score for each class. They "
            "may be features, or the outputs of several models.",
            file=preds.path,
            fix="Name the prediction's column with --pred-key NAME, or one for each class with "
            "--pred-key A,B,... To rank several models, pass --models.",
        )


def scores_explain_decisions(scores: ExampleValues, decisions: np.ndarray) -> bool:
    """Whether columns beside a decision are its scores, and not features such as math_score."""
    if decisions.ndim != 1 or not np.isfinite(scores.values).all() or _sum_to_one(scores.values):
        return True
    if _have_columns(np.unique(decisions).astype(str).tolist(), scores.columns or []):
        return True
    if decisions.dtype.kind == "U":
        return False
    return bool(np.mean(scores.values.argmax(axis=1) == decisions) > CLEAR_MAJORITY)


def _have_columns(classes: list[str], columns: list[str]) -> bool:
    return all(n >= 0 for n in positions_by_name(columns, classes, CLASS_SPELLINGS))


def _are_class_numbers(columns: list[str], truth: ExampleValues) -> bool:
    """Whether the columns are numbered for classes. score_1 and score_2 may also be two models."""
    labels = {as_name(label) for label in np.unique(truth.values).tolist()}
    return all(map(str.isdecimal, columns)) and (labels <= set(columns) or len(labels) > 2)


def _sum_to_one(scores: np.ndarray) -> bool:
    """Whether each row adds up to 1, as probabilities or as their logarithms."""
    probabilities = np.exp(scores) if scores.max() <= 0 else scores.clip(0)
    return bool(np.abs(probabilities.sum(axis=1) - 1).max() <= SUM_TOLERANCE)


def _fit_truth(preds: ExampleValues, truth: ExampleValues, is_class: np.ndarray) -> bool:
    """Whether the columns rise and fall with the labels as class scores would."""
    scores = preds.values
    labels = truth.values
    is_whole_column = (scores % 1 == 0).all(axis=0)
    if is_whole_column.any() and (not is_whole_column.all() or np.isin(scores, labels).all()):
        return False  # counts or decisions
    top = scores.argmax(axis=1)
    if truth.is_text:  # the other columns could be classes that these labels lack
        return bool(is_class.any() and (~is_class[top]).mean() <= MOST_STRAY_SHARE)

    present = [n for n in range(scores.shape[1]) if (labels == n).any()]
    if preds.found_by == "prefix":
        if present != [0, 1]:
            return True
        # If every column rises with class 1, each is the score of another binary model.
        return bool((scores[labels == 1].mean(axis=0) <= scores[labels == 0].mean(axis=0)).any())
    if 2 * len(present) <= scores.shape[1]:
        return False
    stands_out = [scores[labels == n, n].mean() > scores[labels != n, n].mean() for n in present]
    mean_recall = np.mean([(top[labels == n] == n).mean() for n in present])
    return bool(np.mean(stands_out) > CLEAR_MAJORITY and mean_recall > 1 / len(present))


def _refuse_top_k_scores(preds: ExampleValues) -> None:
    """Refuse timm's top-k scores, whose columns are the best, the second best and so on."""
    scores = preds.values
    could_be_timms = preds.found_by == "prefix" and preds.id_key == "filename" and scores.ndim == 2
    if could_be_timms and len(scores) >= LEAST_ROWS and (np.diff(scores, axis=1) <= 0).all():
        raise InputError(
            "every row's scores descend, as in timm's top-k output. So the columns do not stand "
            "for classes.",
            file=preds.path,
            fix="Run timm's inference.py with --include-index. If the columns are in class order, "
            "name them with --pred-key A,B,...",
        )


def top_confidence_warnings(preds: ExampleValues, truth: ExampleValues) -> list[ReportWarning]:
    """Warn if a table's single score may be the confidence in the top class, whichever that is."""
    scores = preds.values
    if not preds.columns or scores.ndim != 1 or scores.dtype.kind != "f" or is_whole(scores):
        return []
    if len(scores) < LEAST_ROWS or truth.values.ndim != 1 or len(np.unique(truth.values)) < 2:
        return []
    has_timms_ids = preds.id_key == "filename"
    if within_unit_range(scores.min(), scores.max()):
        favours_class_1 = scores.min() >= 0.5
    else:
        are_timms_logits = has_timms_ids and preds.columns == ["logit"]
        favours_class_1 = are_timms_logits and (scores > 0).mean() >= LEAST_POSITIVE_SHARE
    if not favours_class_1:
        return []
    message = (
        f"The scores in {preds.path} are read as those of class 1, and (nearly) all of them "
        "favour it. They may be the confidence in the top class, which does not say what was "
        "predicted. Save the class too: in timm, with --include-index. If they are those of one "
        "class, name it with --positive."
    )
    is_confidence = has_timms_ids or "conf" in preds.columns[0].lower()
    return [make_warning("top_confidence", message, suspect=is_confidence)]
