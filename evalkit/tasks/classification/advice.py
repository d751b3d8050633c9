"""The mistake that a classifier makes most often, and what tends to help against it."""

from typing import Any

from evalkit.errors import class_phrase, counted
from evalkit.report.data import Confusion

NOTABLE_SHARE = 0.05  # of all mistakes


def confusion_advice(confusion: Confusion, has_scores: bool) -> str:
    """One sentence on the largest cell off the diagonal, whose mending adds most to accuracy."""
    mistakes = [cell for cell in confusion.cells if cell[0] != cell[1]]
    if not mistakes:
        return ""
    total = sum(count for _, _, count in mistakes)
    truth, predicted, count = max(mistakes, key=lambda cell: cell[2])
    true_class = class_phrase(confusion.labels[truth])
    mistake = f"{true_class} taken for {class_phrase(confusion.labels[predicted])}"
    share = f"{count:,} of {total:,}"
    if count < NOTABLE_SHARE * total:
        return (
            f"No one fix would gain much: the commonest mistake, {mistake}, is only {share}. "
            "Look to a stronger model or more data."
        )
    if has_scores and len(confusion.labels) == 2:
        step = "see with --thresholds what another threshold would gain"
    else:
        step = "check those examples with --errors, and train on more like them"
    return f"The commonest mistake is {mistake} ({share}): {step}."


def multilabel_advice(rows: list[dict[str, Any]], has_scores: bool) -> str:
    """One sentence on the label with the most misses or false alarms. `rows` are by class."""
    total = sum(row["fn"] + row["fp"] for row in rows)
    if not total:
        return ""
    row = max(rows, key=lambda row: max(row["fn"], row["fp"]))
    label = class_phrase(row["name"])
    if row["fn"] >= row["fp"]:
        mistake = f"to miss {label} ({row['fn']:,} of {counted(total, 'wrong label')})"
        direction = "lower"
    else:
        mistake = f"a false {label} ({row['fp']:,} of {counted(total, 'wrong label')})"
        direction = "higher"
    if has_scores:
        step = f"see with --thresholds what a {direction} threshold for it would gain"
    else:
        step = "check those examples with --errors, and train on more like them"
    return f"The commonest mistake is {mistake}: {step}."
