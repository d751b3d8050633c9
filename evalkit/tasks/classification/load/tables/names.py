"""The names that tables give to labels, decisions and scores."""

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
GUESS_NAMES = (*PREDICTION_KEYS, "pred_label", "predicted_label", "pred_class", "predicted_class")
SCORE_NAMES = (
    *("logits", "probs", "probabilities", "scores", "y_score", "y_prob", "y_proba", "logit"),
    *("prob", "proba", "probability", "score", "confidence", "conf"),
)
HEADINGS = frozenset(ID_KEYS + TRUE_NAMES + CLASS_NAMES + GUESS_NAMES + SCORE_NAMES)
SCORE_PREFIX = re.compile(
    r"\.?(p|prob|probs|proba|probability|score|scores|logit|logits|pred|y_prob|y_score)"
    r"(?:[_ .:]+(?=-\d)|[_ .:-]+)(.+)|(?:p|prob|logit|score)(\d+)",  # prob_-1 keeps its sign
    re.IGNORECASE,
)
SCORE_SUFFIX = re.compile(r"(.+?)[_ .:-]+(?:prob|probs|proba|probability|score|logit)", re.I)
DECISION = re.compile(r"pred(icted|iction)?_?(idx|index|id|name|label|class)")
MODEL_DECISION = re.compile(
    r"(?:predicted|prediction)_(.+)|(.+)_(?:pred|preds|predicted|prediction|hat)"
)
TRUE_PREFIX = re.compile(r"^(true|label|target|y_true|gt)_", re.IGNORECASE)
PERCENT_SIGN = re.compile(r"\s*[(\[]?%[)\]]?$")  # ends a heading
TIMM_KEYS = {"filename", "id", "index", "label", "prob", "logit"}


def role_key(name: str) -> str:
    """tidymodels begins its names with a dot."""
    return column_key(PERCENT_SIGN.sub("", name).lstrip(".") or name)
