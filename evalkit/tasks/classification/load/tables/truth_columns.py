"""Which columns of a table hold the truth."""

from evalkit.io.keys import column_key
from evalkit.tasks.classification.load.tables.headings import (
    CLASS_NAMES,
    TRUE_PREFIX,
    predicted_name,
)
from evalkit.tasks.classification.load.tables.roles import ColumnRoles
from evalkit.tasks.classification.load.values import ExampleValues


def take_truth(
    roles: ColumnRoles, label_key: str | None, pred_columns: list[str] | None, both: bool
) -> ExampleValues:
    """Read the truth from the columns that `label_key` names, or else from the likeliest ones.

    `both` says that the table holds the predictions too. If it does not, `pred_columns` are their
    headings in the other file, which choose the classes from a wider table.
    """
    chosen = roles.named_by(label_key) if label_key else _likely_columns(roles, pred_columns, both)
    if not chosen or (len(chosen) > 1 and not all(map(roles.is_numeric, chosen))):
        raise roles.unclear_error("labels", "--label-key")
    roles.take(chosen)
    roles.truth_keys = [roles.keys[n] for n in chosen]
    return roles.read(chosen, is_truth=True)


def _likely_columns(roles: ColumnRoles, pred_columns: list[str] | None, both: bool) -> list[int]:
    """Return the columns that seem to hold the truth; none if that is not clear."""
    named = roles.named_as_truth() or roles.among(CLASS_NAMES)
    if len(named) > 1:
        return []
    if named:
        return [] if both and _has_likelier_truth(roles, named[0]) else named
    if both:
        prefixed = [n for n in roles.free if TRUE_PREFIX.match(roles.keys[n])]
        return prefixed or _predicted_columns(roles)
    if pred_columns:
        matching = roles.among({column_key(name) for name in pred_columns})
        if len(matching) == len(pred_columns):
            return matching
    return roles.free


def _predicted_columns(roles: ColumnRoles) -> list[int]:
    """Return the columns that a prediction is named after, such as churn beside predicted_churn."""
    names = [predicted_name(roles.keys[n]) for n in roles.free]
    return roles.among([name for name in names if name])


def _has_likelier_truth(roles: ColumnRoles, column: int) -> bool:
    """Whether a column called class is only a feature, since another has the predicted values."""
    decisions = roles.named_as_decisions()
    if roles.keys[column] not in CLASS_NAMES or len(decisions) != 1:
        return False
    predicted = set(roles.texts(decisions[0]))
    if predicted <= set(roles.texts(column)):
        return False
    return any(set(roles.texts(n)) == predicted for n in roles.free if n not in decisions)
