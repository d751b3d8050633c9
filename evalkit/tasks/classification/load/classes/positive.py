"""Which of a binary task's two classes is the positive one."""

import shlex

from evalkit.io.classes.table import Classes
from evalkit.io.keys import column_key
from evalkit.warning_codes import ReportWarning, make_warning, overall

NO_AND_YES = (
    ("0", "1"),
    ("-1", "1"),
    ("false", "true"),
    ("f", "t"),
    ("no", "yes"),
    ("n", "y"),
    ("negative", "positive"),
    ("neg", "pos"),
    ("label_0", "label_1"),
)
# The overall metrics of a binary task that are those of its positive class.
POSITIVE_METRICS = ("precision", "recall", "f1", "fbeta", "specificity", "average_precision")


def positive_by_name(names: list[str]) -> int | None:
    """Return the position of the name that says yes, if the other says no; or else None."""
    keys = tuple(map(column_key, names))
    if keys in NO_AND_YES:
        return 1
    if keys[::-1] in NO_AND_YES:
        return 0
    return None


def unknown_positive_warning(classes: Classes) -> ReportWarning:
    """Return the warning for two classes that nothing but the alphabet puts in order."""
    first, second = map(shlex.quote, classes.names[:2])
    message = (
        f"Nothing says whether {first} or {second} is the positive class, so precision, recall, "
        f"F1 and AP are given only by class. Pass --positive {first} or --positive {second}."
    )
    return make_warning("positive_class_unknown", message, affects=map(overall, POSITIVE_METRICS))
