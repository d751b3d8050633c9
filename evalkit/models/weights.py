"""Loading a state dict into a network, which it must fit exactly."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import nn

from evalkit.errors import InputError, short_list
from evalkit.io.source import Source
from evalkit.io.tensors import load
from evalkit.io.torch_files import load_torch
from evalkit.models.user_code import users_code

# The keys under which a checkpoint may hold its state dict.
STATE_KEYS = ("state_dict", "model_state_dict", "model", "net", "weights")
# What DataParallel, torch.compile and a Lightning module put before every key.
WRAPPER_PREFIXES = ("module.", "_orig_mod.", "model.")

StateDict = Mapping[Any, Any]


def load_weights(network: nn.Module, path: str) -> None:
    """Load the weights in a file into the network. A missing or unexpected key is refused."""
    state = _read_state_dict(path)
    network = unwrapped(network)
    state = _without_prefixes(state, set(network.state_dict()))
    fix = "Check that the weights are this model's, built with the same --arg."
    with users_code(path, "loading the weights", fix):
        missing, unexpected = network.load_state_dict(state, strict=False)
    missing = _without_tied(missing, network, state)
    if missing or unexpected:
        problem = (
            f"the weights do not fit. Keys missing: {short_list(missing, 3) or 'none'}; "
            f"unexpected: {short_list(unexpected, 3) or 'none'}."
        )
        raise InputError(problem, file=path, fix=fix)


def unwrapped(network: nn.Module) -> nn.Module:
    """The network inside any wrappers of DataParallel and torch.compile."""
    while isinstance(network, nn.DataParallel) or hasattr(network, "_orig_mod"):
        network = next(network.children())
    return network


def _read_state_dict(path: str) -> StateDict:
    source = Source(path)
    if source.kind == "safetensors":
        checkpoint = load(source)
    else:
        fix = "Save the weights alone: torch.save(model.state_dict(), 'weights.pt')."
        checkpoint = load_torch(source, fix)
    if not isinstance(checkpoint, Mapping):
        raise InputError("it holds no state dict.", file=path, fix="Save model.state_dict().")
    for key in STATE_KEYS:
        if isinstance(checkpoint.get(key), Mapping):
            return checkpoint[key]
    return checkpoint


def _without_prefixes(state: StateDict, wanted_keys: set[str]) -> StateDict:
    for prefix in WRAPPER_PREFIXES:
        if set(state) != wanted_keys and all(str(key).startswith(prefix) for key in state):
            state = {key.removeprefix(prefix): value for key, value in state.items()}
    return state


def _without_tied(missing: list[str], network: nn.Module, state: StateDict) -> list[str]:
    """The missing keys, except those whose tensor is tied to one that was loaded."""
    tensors = network.state_dict()
    loaded = {
        tensors[key].data_ptr() for key in state if isinstance(tensors.get(key), torch.Tensor)
    }
    return [key for key in missing if key not in tensors or tensors[key].data_ptr() not in loaded]
