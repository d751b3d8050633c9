"""The step that would make a model faster, as far as its timings show one."""

from collections.abc import Sequence

from evalkit.report.data import Table

NOTABLE_SPEED_UP = 1.2  # a smaller one may be noise
NOTABLE_SHARE = 0.1  # of the time


def advice(batch_sizes: Table, batch_size: int, tables: Sequence[Table]) -> str:
    """One sentence on a better batch size, or the slowest module, or else on how to find those.

    `batch_size` is that of the report's metrics, and `tables` may hold the one of the layers.
    """
    fps = {row["batch_size"]: row["fps"] for row in batch_sizes.rows if row["fps"]}
    fastest = max(fps, key=lambda size: fps[size])
    speed_up = fps[fastest] / fps[batch_size]
    if speed_up >= NOTABLE_SPEED_UP:
        return f"Batch size {fastest:,} runs {speed_up:.1f} times as many samples a second."

    shares = _own_time_shares(tables)
    slowest = max(shares, key=lambda module: shares[module], default=None)
    if slowest is not None and shares[slowest] >= NOTABLE_SHARE:
        return f"The slowest module is {slowest}, with {shares[slowest]:.0%} of the time."
    if len(batch_sizes.rows) == 1:
        return "--batch-size 1,8,32 shows whether larger batches run more samples a second."
    return ""


def _own_time_shares(tables: Sequence[Table]) -> dict[str, float]:
    """Each listed module's share of the time, without that of the listed modules inside it."""
    # The first row is the whole model.
    rows = [row for table in tables if table.name == "layers" for row in table.rows[1:]]
    shares = {row["module"]: row["time_share"] for row in rows}
    for row in rows:
        parent, _, _ = row["module"].rpartition(".")
        if parent in shares:
            shares[parent] -= row["time_share"]
    return shares
