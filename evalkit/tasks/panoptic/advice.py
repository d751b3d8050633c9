"""Where a model loses most of its panoptic quality, and what tends to help there."""

from statistics import fmean
from typing import Any

LEAST_LOSS = 0.001  # a smaller one would be shown as 0


def advice(rows: list[dict[str, Any]]) -> str:
    """One sentence on the largest of three losses, which with PQ add up to 1.

    `rows` are by class. Exact outlines would raise PQ to RQ, and what RQ lacks is shared between
    the missed segments and the false ones.
    """
    rows = [row for row in rows if row["tp"] + row["fp"] + row["fn"]]
    if not rows:
        return ""

    def loss_to(count: str) -> float:
        return fmean(row[count] / (2 * row["tp"] + row["fp"] + row["fn"]) for row in rows)

    losses = {
        "loose outlines: check how exact the labels are, or raise the input's resolution": fmean(
            row["rq"] - row["pq"] for row in rows
        ),
        "missed segments: train on more like those that --errors shows": loss_to("fn"),
        "false segments: drop the small and the unsure ones": loss_to("fp"),
    }
    cause = max(losses, key=lambda name: losses[name])
    if losses[cause] < LEAST_LOSS:
        return ""
    return f"The largest loss of PQ, {losses[cause]:.3f}, comes from {cause}."
