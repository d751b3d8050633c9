"""Shortening long names for a figure, so that different names still look different."""

from collections import defaultdict
from collections.abc import Sequence

LONGEST_LABEL = 32
START_KEPT = 8  # characters, of a label that looks like another
CONTEXT_KEPT = 4  # characters before the first one in which such labels differ


def shortened(labels: Sequence[str]) -> list[str]:
    """Long labels lose their middle. Those that then look alike show where they differ."""
    short_labels = [_without_middle(label) for label in labels]
    lookalikes = defaultdict(list)
    for n, label in enumerate(labels):
        if len(label) > LONGEST_LABEL:
            lookalikes[short_labels[n]].append(n)
    for group in lookalikes.values():
        if len(group) > 1:
            position = _first_difference([labels[n] for n in group])
            for n in group:
                short_labels[n] = _around(labels[n], position)
    return short_labels


def _without_middle(label: str) -> str:
    if len(label) <= LONGEST_LABEL:
        return label
    half = LONGEST_LABEL // 2
    return f"{label[: half - 1]}…{label[-half:]}"


def _first_difference(labels: list[str]) -> int:
    """The number of characters that all the labels have in common at their start."""
    for position, letters in enumerate(zip(*labels, strict=False)):
        if len(set(letters)) > 1:
            return position
    return min(map(len, labels))


def _around(label: str, position: int) -> str:
    """The start of the label, and its part from just before this position."""
    first = max(position - CONTEXT_KEPT, 0)
    length = LONGEST_LABEL - START_KEPT - len("……")
    return f"{label[:START_KEPT]}…{label[first : first + length]}…"
