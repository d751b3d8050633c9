"""What an accumulator keeps of a batch: copies on the batch's own device, without a graph."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from evalkit.compute.backend import Array, Backend, NumpyBackend
from evalkit.errors import InputError
from evalkit.io import tensors
from evalkit.io.fields import as_id


def is_tensor(value: Any) -> bool:
    return hasattr(value, "detach")


def kept(value: Any, name: str) -> Array:
    """A copy of the value, since training loops reuse their buffers."""
    return (
        value.detach().clone()
        if is_tensor(value)
        else np.array(tensors.as_array(value, name, True))
    )


def on_host(value: Any) -> Any:
    return tensors.as_array(value, "a batch") if is_tensor(value) else value


def all_on_host(values: Sequence[Any], one_by_one: bool = False) -> list[Any]:
    """Tensors of one kind are joined where they are and copied once: each copy makes a GPU wait.

    `one_by_one` is for a GPU that has no room for that.
    """
    kinds, found = defaultdict(list), list(values)
    for n, value in enumerate(values):
        if is_tensor(value) and not one_by_one and value.ndim and not value.is_sparse:
            kinds[value.device, value.dtype, value.shape[1:]].append(n)
    for positions in kinds.values():
        import torch

        parts = [values[n] for n in positions]
        ends = list(accumulate(part.shape[0] for part in parts[:-1]))
        for n, part in zip(positions, np.split(on_host(torch.cat(parts)), ends), strict=True):
            found[n] = part
    return list(map(on_host, found))


def gpu_of(batch: Any) -> str | None:
    """The device of its first tensor that is on a GPU, at any depth."""
    if isinstance(batch, Mapping | list | tuple):
        items = batch.values() if isinstance(batch, Mapping) else batch
        return next(filter(None, map(gpu_of, items)), None)
    return str(batch.device) if getattr(batch, "is_cuda", False) else None


def on_cpu(batch: Any) -> Any:
    if isinstance(batch, Mapping):
        return {key: on_cpu(value) for key, value in batch.items()}
    if isinstance(batch, list | tuple):
        return list(map(on_cpu, batch))
    return batch.cpu() if is_tensor(batch) else batch


def backend_of(value: Any) -> Backend:
    if not is_tensor(value):
        return NumpyBackend()
    from evalkit.compute.torch_backend import TorchBackend

    return TorchBackend(str(value.device))


def checked_ids(ids: Any, count: int) -> list[int | str] | None:
    if ids is None:
        return None
    if isinstance(ids, list | tuple) and ids and all(is_tensor(key) for key in ids):
        ids = all_on_host([key.reshape(-1) for key in ids])
    keys = [
        as_id(key, "an id") for key in tensors.as_ids([ids] if isinstance(ids, str) else ids, "ids")
    ]
    if len(keys) != count:
        raise InputError(f"there are {len(keys)} ids for {count} samples.", fix="Give one each.")
    return keys
