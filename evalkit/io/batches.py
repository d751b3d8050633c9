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
    """Whether it is a torch tensor. This does not import torch."""
    return hasattr(value, "detach")


def has_kernels(tensor: Any) -> bool:
    """Whether torch computes in its type. It only stores float8, and unsigned types over a byte."""
    if tensor.is_floating_point():
        return tensor.itemsize > 1
    return tensor.itemsize == 1 or tensor.dtype.is_signed


def kept(value: Any, name: str) -> Array:
    """A copy of the value, since training loops reuse their buffers."""
    if is_tensor(value):
        return value.detach().clone()
    return np.array(tensors.as_array(value, name, text=True))


def on_host(value: Any) -> Any:
    """A tensor as a NumPy array; any other value as it is."""
    return tensors.as_array(value, "a batch") if is_tensor(value) else value


def all_on_host(values: Sequence[Any], one_by_one: bool = False) -> list[Any]:
    """Tensors of one kind are joined where they are and copied once: each copy makes a GPU wait.

    `one_by_one` is for a GPU that has no room for that.
    """
    positions_by_kind = defaultdict(list)
    for position, value in enumerate(values):
        if is_tensor(value) and not one_by_one and value.ndim and not value.is_sparse:
            positions_by_kind[value.device, value.dtype, value.shape[1:]].append(position)
    copies = list(values)
    for positions in positions_by_kind.values():
        import torch

        parts = [values[position] for position in positions]
        ends = list(accumulate(part.shape[0] for part in parts[:-1]))
        joined = on_host(torch.cat(parts))
        for position, part in zip(positions, np.split(joined, ends), strict=True):
            copies[position] = part
    return list(map(on_host, copies))


def gpu_of(batch: Any) -> str | None:
    """The device of its first tensor that is on a GPU, at any depth."""
    if isinstance(batch, Mapping | list | tuple):
        items = batch.values() if isinstance(batch, Mapping) else batch
        return next(filter(None, map(gpu_of, items)), None)
    return str(batch.device) if getattr(batch, "is_cuda", False) else None


def on_cpu(batch: Any) -> Any:
    """The batch with all its tensors on the CPU, at any depth."""
    if isinstance(batch, Mapping):
        return {key: on_cpu(value) for key, value in batch.items()}
    if isinstance(batch, list | tuple):
        return list(map(on_cpu, batch))
    return batch.cpu() if is_tensor(batch) else batch


def backend_of(value: Any) -> Backend:
    """The backend that computes where this array or tensor lies."""
    if not is_tensor(value):
        return NumpyBackend()
    from evalkit.compute.torch_backend import TorchBackend

    return TorchBackend(str(value.device))


def checked_ids(ids: Any, count: int) -> list[int | str] | None:
    """The ids of a batch of `count` samples, as a list."""
    if ids is None:
        return None
    if isinstance(ids, list | tuple) and ids and all(is_tensor(key) for key in ids):
        ids = all_on_host([key.reshape(-1) for key in ids])
    if isinstance(ids, str):
        ids = [ids]
    keys = [as_id(key, "an id") for key in tensors.as_ids(ids, "ids")]
    if len(keys) != count:
        raise InputError(f"there are {len(keys)} ids for {count} samples.", fix="Give one each.")
    return keys
