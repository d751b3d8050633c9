"""Whether the columns that no option named really are a score for each class."""

import numpy as np

from evalkit.compute.score_kinds import SUM_TOLERANCE, is_whole, within_unit_range
from evalkit.errors import InputError, short_list
from evalkit.io.names import CLASS_SPELLINGS, UNKNOWN, positions_by_name
from evalkit.tasks.classification.load.values import ExampleValues
from evalkit.warning_codes import ReportWarning, make_warning

LEAST_ROWS = 8
ONE_SIDED = 0.9  # of timm's top logits are positive
STRAY_SHARE, MOST = 0.25, 0.8


def check_score_columns(
    predictions: ExampleValues, labels: ExampleValues, names: list[str]
) -> None:
    """Features, and the outputs of several models, are columns of numbers too. Rows are joined."""
    scores, columns = predictions.values, predictions.columns
    if not predictions.found_by or labels.values.ndim != 1 or predictions.is_text:
        return
    if len(labels.values) != len(scores) or not np.isfinite(scores).all():
        return  # refused next
    if not columns or sorted(columns) == sorted(map(str, range(len(columns)))):
        _refuse_ranks(predictions)
        return
    known = np.unique(labels.values).astype(str).tolist() if labels.is_text else []
    is_class = np.array(positions_by_name([*{*known, *names}], columns, CLASS_SPELLINGS)) != UNKNOWN
    if is_class.any() and min(positions_by_name(columns, known, CLASS_SPELLINGS), default=0) < 0:
        return  # a label without a column is refused next
    if is_class.all() or _sum_to_one(scores) or _are_their_numbers(columns, labels):
        return
    if is_class.sum() > 1 and _sum_to_one(scores[:, is_class]):
        predictions.values, predictions.columns = (
            scores[:, is_class],
            np.array(columns)[is_class].tolist(),
        )
        predictions.source = short_list(predictions.columns, 3)
    elif not _fit_labels(predictions, labels, is_class):
        raise InputError(
            f"its columns {predictions.source} do not look like a score for each class. They "
            "may be features, or the outputs of several models.",
            file=predictions.path,
            fix="Name the prediction's column with --pred-key NAME, or one for each class with "
            "--pred-key A,B,... To rank several models, pass --models.",
        )


def explain_decisions(scores: ExampleValues, decisions: np.ndarray) -> bool:
    """Whether columns beside a decision are its scores, and not features such as math_score."""
    if decisions.ndim != 1 or not np.isfinite(scores.values).all() or _sum_to_one(scores.values):
        return True
    decided = np.unique(decisions).astype(str).tolist()
    if min(positions_by_name(scores.columns or [], decided, CLASS_SPELLINGS)) >= 0:
        return True
    return bool(
        decisions.dtype.kind != "U" and np.mean(scores.values.argmax(axis=1) == decisions) > MOST
    )


def _are_their_numbers(columns: list[str], labels: ExampleValues) -> bool:
    """score_1 and score_2 beside the labels 0 and 1 are two models."""
    true = {str(label).removesuffix(".0") for label in np.unique(labels.values).tolist()}
    return all(map(str.isdecimal, columns)) and (true <= set(columns) or len(true) > 2)


def _sum_to_one(scores: np.ndarray) -> bool:
    """As probabilities or as their logarithms."""
    sums = (np.exp(scores) if scores.max() <= 0 else scores.clip(0)).sum(axis=1)
    return bool(np.abs(sums - 1).max() <= SUM_TOLERANCE)


def _fit_labels(predictions: ExampleValues, labels: ExampleValues, is_class: np.ndarray) -> bool:
    scores, true = predictions.values, labels.values
    whole, top = (scores % 1 == 0).all(axis=0), scores.argmax(axis=1)
    if whole.any() and (not whole.all() or np.isin(scores, true).all()):  # counts or decisions
        return False
    if labels.is_text:  # the other columns could be classes that these labels lack
        return bool(is_class.any() and (~is_class[top]).mean() <= STRAY_SHARE)
    present = [n for n in range(scores.shape[1]) if (true == n).any()]
    if predictions.found_by == "prefix":  # of several binary models, each one's rises with class 1
        return present != [0, 1] or (scores[true == 1].mean(0) <= scores[true == 0].mean(0)).any()
    if 2 * len(present) <= scores.shape[1]:
        return False
    stands_out = [scores[true == n, n].mean() > scores[true != n, n].mean() for n in present]
    recall = np.mean([(top[true == n] == n).mean() for n in present])
    return bool(np.mean(stands_out) > MOST and recall > 1 / len(present))


def _refuse_ranks(predictions: ExampleValues) -> None:
    scores = predictions.values
    is_timms = (
        predictions.found_by == "prefix" and predictions.id_key == "filename" and scores.ndim == 2
    )
    if is_timms and len(scores) >= LEAST_ROWS and (np.diff(scores, axis=1) <= 0).all():
        raise InputError(
            "every row's scores descend, as in timm's top-k output. So the columns do not stand "
            "for classes.",
            file=predictions.path,
            fix="Run timm's inference.py with --include-index. If the columns are in class order, "
            "name them with --pred-key A,B,...",
        )


def top_confidence_warnings(
    predictions: ExampleValues, labels: ExampleValues
) -> list[ReportWarning]:
    """A table's single score can be the confidence in the top class, whichever that is."""
    scores = predictions.values
    if not predictions.columns or scores.ndim != 1 or scores.dtype.kind != "f" or is_whole(scores):
        return []
    if len(scores) < LEAST_ROWS or labels.values.ndim != 1 or len(np.unique(labels.values)) < 2:
        return []
    are_probabilities = within_unit_range(scores.min(), scores.max())
    is_timms = predictions.id_key == "filename" and predictions.columns == ["logit"]
    if not (
        scores.min() >= 0.5 if are_probabilities else is_timms and (scores > 0).mean() >= ONE_SIDED
    ):
        return []
    message = (
        f"The scores in {predictions.path} are read as those of class 1, and (nearly) all of them "
        "favour it. They may be the confidence in the top class, which does not say what was "
        "predicted. Save the class too: in timm, with --include-index. If they are those of one "
        "class, name it with --positive."
    )
    is_confidence = predictions.id_key == "filename" or "conf" in predictions.columns[0].lower()
    return [make_warning("top_confidence", message, suspect=is_confidence)]
