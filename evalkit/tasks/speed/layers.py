"""Parameters, MACs and time for each module, from passes of their own.

Hooks turn fused paths off and need a synchronisation each, so these times are only ever shares.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import nn

from evalkit.report.data import Column, Table, text_column
from evalkit.report.table_charts import NestedBars
from evalkit.tasks.speed.counting import MacCounter

MOST_PASSES = 20
PASS_SECONDS = 1.0
COLUMNS = [
    text_column("module", "Module"),
    text_column("type", "Type"),
    Column("params", "Params", "quantity", "lower"),
    Column("macs", "MACs", "quantity", "lower"),
    Column("time_share", "Time share", better=None),
]


@contextmanager
def _own_costs(network: nn.Module, meter: Callable[[], float]) -> Iterator[dict[str, float]]:
    """The cost measured in each module, without that of the modules that it calls."""
    costs: dict[str, float] = Counter()  # type: ignore[assignment]
    running: list[str] = []
    last = 0.0

    def settle() -> None:
        nonlocal last
        now = meter()
        if running:
            costs[running[-1]] += now - last
        last = now

    def enter(name: str, *hook: Any) -> None:
        settle()
        running.append(name)

    def leave(*hook: Any) -> None:
        settle()
        running.pop()

    with ExitStack() as hooks:
        for name, module in network.named_modules():
            if not isinstance(module, torch.jit.ScriptModule):  # those take no hooks
                hooks.enter_context(module.register_forward_pre_hook(partial(enter, name)))
                hooks.enter_context(module.register_forward_hook(leave))
        yield costs


def layer_table(
    network: nn.Module,
    call: Callable[[], object],
    synchronize: Callable[[], None],
    batch_size: int,
    depth: int,
) -> Table:
    counter = MacCounter()
    with _own_costs(network, counter.macs) as macs, counter.counting(network):
        call()

    def clock() -> float:
        synchronize()
        return time.perf_counter()

    with _own_costs(network, clock) as seconds, torch.inference_mode():
        call()
        seconds.clear()  # that was the warm-up
        for _ in range(MOST_PASSES):
            call()
            if sum(seconds.values()) > PASS_SECONDS:
                break

    def within(costs: dict[str, float], name: str) -> float:
        return sum(
            c for inner, c in costs.items() if not name or f"{inner}.".startswith(f"{name}.")
        )

    rows = [
        {
            "module": name or "(whole model)",
            "type": type(module).__name__,
            "params": sum(parameter.numel() for parameter in module.parameters()),
            "macs": per_sample(within(macs, name), batch_size),
            "time_share": within(seconds, name) / within(seconds, ""),
        }
        for name, module in network.named_modules()
        if name.count(".") < depth
    ]
    note = "Each row includes the modules inside it."
    if len(rows) < len(list(network.modules())):
        note += f" --depth {depth + 1} shows another level."
    chart = NestedBars(
        path="module",
        value="time_share",
        axis_label="Own share of the time",
        rest_label="(outside modules)",
    )
    return Table("layers", "By layer", COLUMNS, rows, note, chart=chart)


def per_sample(total: float, batch_size: int) -> int | float:
    return int(total) // batch_size if total % batch_size == 0 else total / batch_size
