"""What an accumulator keeps of a batch: copies on the batch's own device, without a graph."""

from typing import Any

import numpy as np

from evalkit.compute.backend import Array, Backend, NumpyBackend
from evalkit.errors import InputError
from evalkit.io import tensors
from evalkit.io.fields import as_id


def is_tensor(value: Any) -> bool:
    return hasattr(value, "detach")


def kept(value: Any, name: str) -> Array:
    """A copy, since loops reuse their buffers."""
    return (
        value.detach().clone()
        if is_tensor(value)
        else np.array(tensors.as_array(value, name, True))
    )


def on_host(value: Any) -> Any:
    return tensors.as_array(value, "a batch") if is_tensor(value) else value


def backend_of(value: Any) -> Backend:
    if not is_tensor(value):
        return NumpyBackend()
    from evalkit.compute.torch_backend import TorchBackend

    return TorchBackend(str(value.device))


def checked_ids(ids: Any, count: int) -> list[int | str] | None:
    if ids is None:
        return None
    keys = [
        as_id(key, "an id") for key in tensors.as_ids([ids] if isinstance(ids, str) else ids, "ids")
    ]
    if len(keys) != count:
        raise InputError(f"there are {len(keys)} ids for {count} samples.", fix="Give one each.")
    return keys
