"""The parameters, MACs and time of each module, measured in passes apart from the timing.

Hooks turn fused paths off and each needs a synchronisation, so times are given only as shares.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import nn

from evalkit.report.data import Column, Table, text_column
from evalkit.report.table_charts import NestedBars
from evalkit.tasks.speed.counting.stats import per_sample
from evalkit.tasks.speed.counting.torch_counts import MacCounter

# The timed passes stop at whichever of these comes first.
MOST_PASSES = 20
MOST_SECONDS = 1.0
WHOLE_MODEL = ""  # the name that `named_modules` gives the network itself
COLUMNS = [
    text_column("module", "Module"),
    text_column("type", "Type"),
    Column("params", "Params", "quantity", "lower"),
    Column("macs", "MACs", "quantity", "lower"),
    Column("time_share", "Time share", better=None),
]

Costs = dict[str, float]  # by module name, without the costs of the modules that each one calls


def layer_table(
    network: nn.Module,
    call: Callable[[], object],
    synchronize: Callable[[], None],
    batch_size: int,
    depth: int,
) -> Table:
    """A table with a row for each module down to `depth`. `call` runs the network on one batch."""
    macs = _macs_by_module(network, call)
    seconds = _seconds_by_module(network, call, synchronize)
    total_seconds = _cost_within(seconds, WHOLE_MODEL)
    rows = [
        {
            "module": name or "(whole model)",
            "type": type(module).__name__,
            "params": sum(parameter.numel() for parameter in module.parameters()),
            "macs": per_sample(_cost_within(macs, name), batch_size),
            "time_share": _cost_within(seconds, name) / total_seconds,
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


def _macs_by_module(network: nn.Module, call: Callable[[], object]) -> Costs:
    counter = MacCounter()
    with _metering(network, counter.macs) as macs, counter.counting(network):
        call()
    return macs


def _seconds_by_module(
    network: nn.Module, call: Callable[[], object], synchronize: Callable[[], None]
) -> Costs:
    def clock() -> float:
        synchronize()
        return time.perf_counter()

    with _metering(network, clock) as seconds, torch.inference_mode():
        call()
        seconds.clear()  # that was the warm-up
        for _ in range(MOST_PASSES):
            call()
            if sum(seconds.values()) > MOST_SECONDS:
                break
    return seconds


def _cost_within(costs: Costs, name: str) -> float:
    """The cost of a module together with the modules inside it."""
    if name == WHOLE_MODEL:
        return sum(costs.values())
    return sum(cost for inner, cost in costs.items() if f"{inner}.".startswith(f"{name}."))


@contextmanager
def _metering(network: nn.Module, meter: Callable[[], float]) -> Iterator[Costs]:
    """Charge every rise of the meter to the innermost module that is running."""
    costs: Costs = defaultdict(float)
    running: list[str] = []
    last_reading = 0.0

    def charge() -> None:
        nonlocal last_reading
        reading = meter()
        if running:
            costs[running[-1]] += reading - last_reading
        last_reading = reading

    def enter(name: str, *hook_args: Any) -> None:
        charge()
        running.append(name)

    def leave(*hook_args: Any) -> None:
        charge()
        running.pop()

    with ExitStack() as hooks:
        for name, module in network.named_modules():
            if not isinstance(module, torch.jit.ScriptModule):  # those take no hooks
                hooks.enter_context(module.register_forward_pre_hook(partial(enter, name)))
                hooks.enter_context(module.register_forward_hook(leave))
        yield costs
