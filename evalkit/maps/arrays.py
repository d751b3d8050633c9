"""Maps in arrays and tensors: finding them in a file, and splitting batches into single maps."""

from typing import Any

import numpy as np

from evalkit.compute.backend import Array
from evalkit.errors import InputError
from evalkit.io import tensors
from evalkit.io.source import Source
from evalkit.maps.folders import SAME_STORAGE_FIX
from evalkit.maps.stored import MapKind, StoredMap

MOST_AXES = 5  # of a batch of volumes with channels


def spatial_axes(volumes: bool) -> int:
    """The number of axes of a volume, or of an image."""
    return 3 if volumes else 2


def stored_entry(source: Source, kind: MapKind, key: str | None = None) -> Any:
    """The part of a tensor file that holds the maps. `key` names it, if the user did."""
    loaded = tensors.by_name(tensors.load(source))
    if key is None and isinstance(loaded, dict):
        candidates = [name for name in loaded if name.lower() in kind.entry_keys]
        if len(candidates) == 1:
            key = candidates[0]
    return tensors.pick(loaded, source.path, labels=kind.is_truth, key=key, both=False)


def read_stack(
    source: Source,
    kind: MapKind,
    key: str | None,
    volumes: bool = False,
    true_count: int | None = None,
) -> list[StoredMap]:
    """Each map in a tensor, in a list of images or batches of any sizes, or in one image file.

    With `volumes`, the maps are known to be volumes. For predictions, `true_count` is the number of
    maps in the ground truth.
    """
    path = source.path
    if source.kind == "folder":
        problem = "this is a folder, and the ground truth is not."
        raise InputError(problem, file=path, fix=SAME_STORAGE_FIX)
    if source.kind == "image":
        return [StoredMap.single(source)]
    entry = stored_entry(source, kind, key)
    if is_list_of_arrays(entry) and entry:
        parts = [tensors.as_array(part, path) for part in entry]
        map_count = len(parts) if kind.has_channels else true_count
        batches = _batches_of_list(parts, volumes, map_count)
    else:
        batches = [_batch_of_array(tensors.as_array(entry, path), volumes, true_count)]
    images: list[np.ndarray] = []
    for batch in batches:
        if batch.shape[:1] != (0,):  # a rank may have had no images
            images += split_batch(np.asarray(batch), kind, path, volumes)
    if kind.is_truth and not images:
        raise _shape_error(batches[0].shape, kind, path)
    return [StoredMap(source, path, f"image [{n}]", values) for n, values in enumerate(images)]


def is_list_of_arrays(value: Any) -> bool:
    """Whether it is a list or tuple that holds nothing but arrays or tensors."""
    return isinstance(value, list | tuple) and all(hasattr(part, "ndim") for part in value)


def _batches_of_list(
    parts: list[np.ndarray], volumes: bool, true_count: int | None
) -> list[np.ndarray]:
    """A part with one axis more than a map is a batch, unless that axis is seen to be channels."""
    with_channels = spatial_axes(volumes) + 1
    is_one_part_per_map = parts[0].ndim == with_channels and len(parts) == true_count
    batches = []
    for part in parts:
        has_one_channel_last = part.ndim == with_channels and part.shape[-1] == 1
        is_one_map = is_one_part_per_map or has_one_channel_last
        batches.append(part[None] if is_one_map else part)
    return batches


def _batch_of_array(values: np.ndarray, volumes: bool, true_count: int | None) -> np.ndarray:
    """The scores of a single image may lack the batch's axis."""
    may_be_scores = values.ndim == spatial_axes(volumes) + 1 and values.dtype.kind == "f"
    if true_count == 1 and may_be_scores and len(values) > 1:
        return values[None]
    return values


def split_batch(batch: Array, kind: MapKind, file: str, volumes: bool) -> list[Array]:
    """The maps along the first axis. An array that has only the axes of one map is that map."""
    axes = spatial_axes(volumes)
    if not axes <= batch.ndim <= MOST_AXES or 0 in batch.shape:
        raise _shape_error(tuple(batch.shape), kind, file)
    if batch.ndim == axes:
        return [batch]
    return list(batch)


def squeezed(
    values: Array, kind: MapKind, file: str, record: str = "", is_volume: bool = False
) -> Array:
    """One map, without the axis of a batch of one or of a single channel. Its shape is checked."""
    axes = spatial_axes(is_volume)
    shape = tuple(values.shape)
    if values.ndim == axes + 2 and len(values) == 1:
        values = values[0]
    if values.ndim == axes + 1 and values.shape[0] == 1:
        values = values[0]
    elif values.ndim == axes + 1 and values.shape[-1] == 1:
        values = values[..., 0]
    most_axes = axes + 1 if kind.may_have_channels else axes
    if not axes <= values.ndim <= most_axes or 0 in shape:
        raise _shape_error(shape, kind, file, record)
    return values


def _shape_error(shape: tuple[int, ...], kind: MapKind, file: str, record: str = "") -> InputError:
    return InputError(f"its shape is {shape}.", file=file, record=record, fix=kind.shape_fix)
