"""The reliability table: whether a score of 0.8 is right four times in five."""

import numpy as np

from evalkit.analysis.explainer import Confidences
from evalkit.compute.calibration import EDGES, Reliability
from evalkit.report.data import Column, Table, count_column, text_column
from evalkit.report.table_charts import ReliabilityDiagram

COLUMNS = [
    text_column("bin", "Score"),
    count_column("count", "Count"),
    Column("confidence", "Mean score", better=None),
    Column("accuracy", "Right"),
    Column("gap", "Gap", "number", None),
]
CHART = ReliabilityDiagram(score="confidence", right="accuracy", count="count")
NOTABLE_GAP = 0.02  # between the mean score and the share that is right


def reliability_table(entries: Confidences) -> Table:
    """A row for each bin of scores that is not empty, with the expected calibration error."""
    bins = Reliability.of(entries.confidence, entries.right, ranks=entries.ranks)
    rows = [_row(bins, n) for n, count in enumerate(bins.entries) if count]
    if not rows:
        title = f"Calibration: there is nothing among {entries.about}"
        return Table("reliability", title, COLUMNS, rows, role="explanation", chart=CHART)
    note = f"ECE {bins.error():.3f}, over {entries.about}."
    mean_gap = float(np.sum(bins.confidence - bins.right) / bins.entries.sum())
    if abs(mean_gap) > NOTABLE_GAP:
        direction = "high" if mean_gap > 0 else "low"
        note += (
            f" Scores run {abs(mean_gap):.3f} too {direction} on average: choose "
            "thresholds by their results (--thresholds), or recalibrate on other data."
        )
    return Table("reliability", "Calibration", COLUMNS, rows, note, role="explanation", chart=CHART)


def _row(bins: Reliability, n: int) -> dict[str, str | float]:
    count = bins.entries[n]
    return {
        "bin": f"{EDGES[n]:.2f} to {EDGES[n + 1]:.2f}",
        "count": int(count),
        "confidence": float(bins.confidence[n] / count),
        "accuracy": float(bins.right[n] / count),
        "gap": float((bins.confidence[n] - bins.right[n]) / count),
    }
