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

    # The first row is the whole model.
    modules = [row for table in tables if table.name == "layers" for row in table.rows[1:]]
    # Each row includes the modules inside it, so only the innermost can be compared.
    parents = {row["module"].rpartition(".")[0] for row in modules}
    innermost = [row for row in modules if row["module"] not in parents and row["time_share"]]
    slowest = max(innermost, key=lambda row: row["time_share"], default=None)
    if slowest and slowest["time_share"] >= NOTABLE_SHARE:
        share = slowest["time_share"]
        return (
            f"The module {slowest['module']} takes {share:.0%} of the time: make it cheaper first."
        )
    if len(batch_sizes.rows) == 1:
        return "--batch-size 1,8,32 shows whether larger batches run more samples a second."
    return ""
