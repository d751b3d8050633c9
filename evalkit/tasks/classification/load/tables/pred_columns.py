"""Which columns of a table hold the predictions."""

import numpy as np
from msgspec.structs import replace

from evalkit.tasks.classification.load.scores.columns import scores_explain_decisions
from evalkit.tasks.classification.load.tables.cells import top_ranked
from evalkit.tasks.classification.load.tables.headings import (
    CLASS_NAMES,
    DECISION,
    DECISION_NAMES,
    SCORE_NAMES,
    SCORE_PREFIX,
    SCORE_SUFFIX,
    predicted_name,
)
from evalkit.tasks.classification.load.tables.roles import ColumnRoles
from evalkit.tasks.classification.load.values import ExampleValues

# An annotator could have given a score or a confidence, but only a model gives these.
MODEL_SCORE_NAMES = tuple(name for name in SCORE_NAMES if "prob" in name or "logit" in name)


def holds_both(roles: ColumnRoles) -> bool:
    """Whether one column is named like the truth, and another like a prediction."""
    if roles.is_from_timm() or not roles.named_as_truth():  # timm's label is the predicted one
        return False
    has_class_scores = any(SCORE_PREFIX.fullmatch(name) for name in roles.names)
    return has_class_scores or bool(roles.among(DECISION_NAMES + SCORE_NAMES))


def holds_preds(roles: ColumnRoles) -> bool:
    """Whether a column has a name that only a model's output would have."""
    if roles.among(DECISION_NAMES + MODEL_SCORE_NAMES):
        return True
    return any(
        DECISION.fullmatch(roles.keys[n]) or SCORE_PREFIX.fullmatch(roles.names[n])
        for n in roles.free
    )


def read_preds(roles: ColumnRoles, pred_key: str | None, both: bool) -> ExampleValues:
    """Read the predictions from the columns that `pred_key` names, or else from the likeliest ones.

    `both` says that the table holds the truth too, which must have been taken already.
    """
    if pred_key:
        return roles.read(roles.named_by(pred_key))
    timms_best = roles.among(("index_0", "label_0"))  # prob_0 and so on are then in rank order
    if timms_best:
        return _read_timms_decisions(roles, timms_best)
    if roles.is_from_timm():
        return _read_timms_decisions(roles, roles.among(("index", "label")))
    if len(roles.free) == 1 and (not both or roles.table.names is None):
        (column,) = roles.free
        if roles.keys[column] in SCORE_NAMES:
            return _read_score_column(roles, column)
        return roles.read([column])
    # Multi-label, as cat, dog, cat_pred and dog_pred.
    by_class = [n for n in roles.free if predicted_name(roles.keys[n]) in roles.truth_keys]
    if len(by_class) == len(roles.truth_keys) > 1:
        return roles.read(by_class)
    return _read_scores_or_decisions(roles)


def _read_scores_or_decisions(roles: ColumnRoles) -> ExampleValues:
    """Try in turn: a score for each class, one score, a decision, and all the other numbers."""
    scores = roles.among(SCORE_NAMES)
    decisions = roles.named_as_decisions()
    # Beside other columns, one called label or class may be the truth, copied along.
    copied_truth = roles.named_as_truth() + roles.among(CLASS_NAMES)
    with_usual_names = {*scores, *decisions, *copied_truth}
    others = [n for n in roles.free if n not in with_usual_names and roles.is_numeric(n)]
    prefixed = [n for n in others if SCORE_PREFIX.fullmatch(roles.names[n])]
    suffixed = [n for n in others if SCORE_SUFFIX.fullmatch(roles.names[n])]

    class_scores = prefixed if len(prefixed) > 1 else suffixed
    if len(class_scores) > 1:
        preds = replace(roles.read(class_scores), found_by="prefix")
        if len(decisions) != 1 or scores_explain_decisions(preds, roles.read(decisions).values):
            return preds
    if prefixed and not decisions:
        return roles.read(prefixed)

    if not scores and len(decisions) < 2:
        scores = suffixed
    if len(scores) == 1:
        if roles.table.columns[scores[0]].is_nested:
            is_usable = True
        elif decisions:
            is_usable = _ranks_decisions(roles, scores[0], decisions[0])
        else:
            is_usable = not copied_truth
        if is_usable:
            return _read_score_column(roles, scores[0])

    if len(decisions) == 1:
        return roles.read(decisions)
    if decisions or scores or len(others) < 2:
        raise roles.unclear_error("predictions", "--pred-key")
    return replace(roles.read(others), found_by="leftover")


def _read_score_column(roles: ColumnRoles, column: int) -> ExampleValues:
    """Read a column that is named like scores. Its cells may list a score for each class."""
    preds = roles.read([column])
    if roles.table.columns[column].is_nested:
        return replace(preds, found_by="prefix")
    return preds


def _ranks_decisions(roles: ColumnRoles, score_column: int, decision_column: int) -> bool:
    """Whether a number beside a decision is the score of class 1, and not just the confidence."""
    scores = roles.read([score_column]).values
    decisions = roles.read([decision_column]).values
    if scores.ndim == 2:
        return True
    is_binary = decisions.dtype.kind != "U" and set(np.unique(decisions).tolist()) == {0, 1}
    return bool(is_binary and scores[decisions == 0].max() <= scores[decisions == 1].min())


def _read_timms_decisions(roles: ColumnRoles, columns: list[int]) -> ExampleValues:
    """Read timm's top class, which it gives as an index, as a name, or as both."""
    for n in columns:
        roles.table.columns[n] = top_ranked(roles.table.columns[n])
    indices_first = sorted((roles.read([n]) for n in columns), key=lambda side: side.is_text)
    preds = indices_first[0]
    last = indices_first[-1]
    preds.as_names = last.values if last.is_text else None
    return preds
