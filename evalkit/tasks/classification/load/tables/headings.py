"""The headings that tables give to labels, decisions and scores."""

import re

from evalkit.io.keys import ID_KEYS, LABEL_KEYS, PREDICTION_KEYS, column_key

TRUE_NAMES = (
    *LABEL_KEYS,
    "true",
    "true_label",
    "true_class",
    "actual",
    "gt_label",
    "gold",
    "expected",
)
CLASS_NAMES = ("class", "category", "class_name", "class_id", "value", "tags")  # of either side
DECISION_NAMES = (
    *PREDICTION_KEYS,
    "pred_label",
    "predicted_label",
    "pred_class",
    "predicted_class",
)
SCORE_NAMES = (
    "logits",
    "probs",
    "probabilities",
    "scores",
    "y_score",
    "y_prob",
    "y_proba",
    "logit",
    "prob",
    "proba",
    "probability",
    "score",
    "confidence",
    "conf",
)
HEADINGS = frozenset(ID_KEYS + TRUE_NAMES + CLASS_NAMES + DECISION_NAMES + SCORE_NAMES)

# A class's score, as in prob_cat or p0. The class is in group 2 or 3.
SCORE_PREFIX = re.compile(
    r"\.?(p|prob|probs|proba|probability|score|scores|logit|logits|pred|y_prob|y_score)"
    r"(?:[_ .:]+(?=-\d)|[_ .:-]+)(.+)|(?:p|prob|logit|score)(\d+)",  # prob_-1 keeps its sign
    re.IGNORECASE,
)
# A class's score, as in cat_prob.
SCORE_SUFFIX = re.compile(r"(.+?)[_ .:-]+(?:prob|probs|proba|probability|score|logit)", re.I)
# The predicted class, as in pred_idx.
DECISION = re.compile(r"pred(icted|iction)?_?(idx|index|id|name|label|class)")
# A prediction that is named for its model or its target, as in svm_pred or predicted_churn.
MODEL_DECISION = re.compile(
    r"(?:predicted|prediction)_(.+)|(.+)_(?:pred|preds|predicted|prediction|hat)"
)
TRUE_PREFIX = re.compile(r"^(true|label|target|y_true|gt)_", re.IGNORECASE)
PERCENT_SIGN = re.compile(r"\s*[(\[]?%[)\]]?$")  # ends a heading
TIMM_KEYS = {"filename", "id", "index", "label", "prob", "logit"}  # of timm's inference.py


def role_key(heading: str) -> str:
    """Return the heading in the form that the lists above have.

    A percent sign at its end is dropped, and so is the dot that tidymodels begins it with.
    """
    return column_key(PERCENT_SIGN.sub("", heading).lstrip(".") or heading)


def predicted_name(key: str) -> str | None:
    """Return churn for predicted_churn, and svm for svm_pred; None for any other kind of key."""
    match = MODEL_DECISION.fullmatch(key)
    if not match:
        return None
    return match[1] or match[2]
