"""The reliability table: whether a score of 0.8 is right four times in five."""

import numpy as np

from evalkit.analysis.explainer import Confidences
from evalkit.compute.calibration import EDGES, Reliability
from evalkit.report.data import Column, Table, count_column, text_column

COLUMNS = [
    text_column("bin", "Score"),
    count_column("count", "Count"),
    Column("confidence", "Mean score", better=None),
    Column("accuracy", "Right"),
    Column("gap", "Gap", "number", None),
]
NOTABLE_GAP = 0.02


def reliability_table(entries: Confidences) -> Table:
    bins = Reliability.of(entries.confidence, entries.right, ranks=entries.ranks)
    rows = [
        {
            "bin": f"{EDGES[n]:.2f} to {EDGES[n + 1]:.2f}",
            "count": int(count),
            "confidence": float(bins.confidence[n] / count),
            "accuracy": float(bins.right[n] / count),
            "gap": float((bins.confidence[n] - bins.right[n]) / count),
        }
        for n, count in enumerate(bins.entries)
        if count
    ]
    if not rows:
        return Table(
            "reliability", "Calibration: nothing has a score", COLUMNS, rows, role="explanation"
        )
    note = f"ECE {bins.error():.3f}, over {entries.about}."
    gap = float(np.sum(bins.confidence - bins.right) / bins.entries.sum())
    if abs(gap) > NOTABLE_GAP:
        note += (
            f" Scores run {abs(gap):.3f} too {'high' if gap > 0 else 'low'} on average: choose "
            "thresholds by their results (--thresholds), or recalibrate on other data."
        )
    return Table("reliability", "Calibration", COLUMNS, rows, note, role="explanation")
