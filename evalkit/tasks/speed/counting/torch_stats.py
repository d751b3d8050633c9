"""Everything that is counted of a torch model, with warnings for what could not be."""

import math
from collections.abc import Callable

import torch
from torch import nn

from evalkit.models.model import ModelInputs
from evalkit.models.user_code import describe_error
from evalkit.tasks.speed.counting.stats import LONGEST_REASON, ModelStats, per_sample
from evalkit.tasks.speed.counting.thop_counts import thop_macs
from evalkit.tasks.speed.counting.torch_counts import MacCounter
from evalkit.warning_codes import make_warning

THOP_TOLERANCE = 0.05  # a larger relative difference between thop's MACs and evalkit's gets a note


def add_macs(
    stats: ModelStats, network: nn.Module, call: Callable[[], object], batch_size: int
) -> None:
    """Count the MACs of a call to the network, and record them in `stats`."""
    try:
        counter = MacCounter()
        with counter.counting(network):
            call()
        uncounted = counter.uncounted()
        stats.set_macs(per_sample(counter.macs(), batch_size), uncounted)
    except Exception as error:  # the model itself has just run, so the timing can go ahead
        stats.add_counting_error(error)
        return
    has_custom_quantised = any(name.startswith("quantized") for name in uncounted)
    runs_quantised = counter.has_packed_weights or any("quantized" in name for name in uncounted)
    is_scripted = isinstance(network, torch.jit.ScriptModule)
    if has_custom_quantised or (is_scripted and runs_quantised):  # its packed weights are hidden
        stats.params = math.nan
        stats.weight_bytes = math.nan


def add_thop_macs(
    stats: ModelStats, network: nn.Module, inputs: ModelInputs, batch_size: int
) -> None:
    """Record thop's count in `stats`, with a note if it is far from the MACs there."""
    try:
        total, version = thop_macs(network, inputs)
    except Exception as error:
        message = f"thop could not count this model: {describe_error(error, LONGEST_REASON)}"
        stats.warnings.append(make_warning("thop_failed", message))
        return
    stats.versions["thop"] = version
    stats.thop_macs = per_sample(total, batch_size)
    if not stats.macs:
        return
    ratio = stats.thop_macs / stats.macs
    if abs(ratio - 1) > THOP_TOLERANCE:
        stats.notes.append(
            f"thop counts other operators, and gets {ratio:.2f} times the MACs. Compare its "
            f"figure only with others by thop {version}"
        )
