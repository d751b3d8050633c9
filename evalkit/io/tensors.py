"""Arrays in .npy, .npz, .pt and safetensors files. Reading never runs code from a file."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from evalkit.compute.score_kinds import widened_dtype
from evalkit.errors import InputError, nearest, short_list, short_repr
from evalkit.io.files import MOST_BYTES
from evalkit.io.keys import LABEL_KEYS, PREDICTION_KEYS
from evalkit.io.source import InMemorySource, Source
from evalkit.io.torch_files import EXPORT, damaged, load_torch


def load(source: Source) -> Any:
    """What a file holds: an array, or containers of arrays and tensors. Recognised by content."""
    if isinstance(source, InMemorySource):
        return source.value
    path = source.path
    kind = source.kind
    file = source.seekable()
    if kind == "zip" and sum(source.members.values()) > MOST_BYTES:
        _refuse_expansion(source)
    try:
        if kind == "npy":
            return np.load(file, mmap_mode="r" if file is path else None, allow_pickle=False)
        if kind == "safetensors":
            from safetensors.torch import load

            return load(bytes(source.content()))
        if kind == "zip" and source.members and all(n.endswith(".npy") for n in source.members):
            with np.load(file, allow_pickle=False) as arrays:
                return dict(arrays)
        if kind in ("zip", "pickle"):
            return load_torch(source)
    except InputError:
        raise
    except Exception as error:  # NumPy's and zipfile's parsers fail in many ways
        if "object" in str(error).lower():
            problem = "it holds Python objects, which are not loaded because that can run code."
            fix = "Save plain numbers: np.save('preds.npy', np.concatenate(batches))."
            raise InputError(problem, file=path, fix=fix) from None
        raise damaged(path, error) from None
    raise InputError(
        f"{source.description()}, not a .pt, .npy or .npz file.",
        file=path,
        fix="Save the array with torch.save or numpy.save.",
    )


def _refuse_expansion(archive: Source) -> None:
    """An archive that is not compressed may have any size."""
    if sum(archive.members.values()) > 2 * len(archive.content()):
        problem = f"it expands to over {MOST_BYTES >> 30} GiB, which is the limit."
        raise InputError(problem, file=archive.path, fix="Save it as .npy.")


def pick(loaded: Any, path: str, *, labels: bool, key: str | None, both: bool) -> Any:
    """The predictions or the labels among what a file holds; `both` if it is to hold the two."""
    role = "labels" if labels else "predictions"
    option = "--label-key" if labels else "--pred-key"
    entries = by_name(loaded)
    if isinstance(entries, dict):
        if key is None:
            key = _usual_key(list(entries), labels, both)
        if key is None:
            raise InputError(
                f"it is not clear which of its entries ({short_list(list(entries), 10)}) holds the "
                f"{role}.",
                file=path,
                fix=f"Name it with {option}.",
            )
        if key not in entries:
            raise InputError(f"it has no entry '{key}'.", file=path, fix=nearest(key, entries))
        return entries[key]
    if key is not None:
        raise InputError("it has no named entries.", file=path, fix=f"Leave {option} out.")
    if not both:
        return loaded
    raise InputError(
        "it holds no labels.", file=path, fix="Give the labels' file after it, or with --labels."
    )


def by_name(loaded: Any) -> Any:
    """A dict, or a list of batches that are, as one dict; anything else unchanged."""
    if _is_sequence(loaded) and has_names(loaded):
        loaded = {name: [batch.get(name) for batch in loaded] for name in loaded[0]}
    if isinstance(loaded, Mapping):
        return {str(name): value for name, value in loaded.items()}
    return loaded


def names_both(loaded: Any) -> bool:
    """Whether it is a dict with usual keys for both the predictions and the labels."""
    if not isinstance(loaded, dict):
        return False
    names = {name.lower() for name in loaded}
    return bool(names & set(LABEL_KEYS) and names & set(PREDICTION_KEYS))


def as_ids(value: Any, path: str) -> list[str]:
    """Ids, or batches of them, as text."""
    if not _is_sequence(value):
        return [str(key) for key in as_array(value, path, text=True).reshape(-1).tolist()]
    ids = []
    for item in value:
        if isinstance(item, str | int | os.PathLike):
            ids.append(str(item))
        else:
            ids += as_ids(item, path)
    return ids


def has_names(loaded: Any) -> bool:
    """Whether it is a dict, or a list of batches that are."""
    batches = loaded if _is_sequence(loaded) and loaded else [loaded]
    return all(isinstance(batch, Mapping) for batch in batches)


def _usual_key(names: list[str], labels: bool, both: bool) -> str | None:
    usual = LABEL_KEYS if labels else PREDICTION_KEYS
    of_other_side = PREDICTION_KEYS if labels else LABEL_KEYS
    candidates = [name for name in names if name.lower() in usual]
    if not candidates and len(names) == 1 and not both and names[0].lower() not in of_other_side:
        return names[0]
    return candidates[0] if len(candidates) == 1 else None


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple)


def _is_list_of_batches(value: Any) -> bool:
    if not _is_sequence(value) or not value:
        return False
    return getattr(value[0], "ndim", 0) > 0 and all(hasattr(part, "ndim") for part in value)


def as_array(value: Any, path: str, text: bool = False) -> np.ndarray:
    """A tensor, an array, or a list of batches of them, as one array of numbers, or of `text`."""
    if hasattr(value, "detach"):
        array = _from_tensor(value, path)
    elif _is_list_of_batches(value):
        array = join_batches([as_array(part, path) for part in value], path)
    else:
        if _is_sequence(value):
            value = [part.tolist() if hasattr(part, "detach") else part for part in value]
        try:
            array = np.asarray(value)
        except (ValueError, TypeError, RuntimeError):
            raise InputError("its rows differ in length or kind.", file=path, fix=EXPORT) from None
    if array.dtype.kind == "O" and all(isinstance(item, str) for item in array.flat):
        array = array.astype(str)  # as pandas holds text
    if text and array.dtype.kind == "U":
        return array
    if array.dtype.kind not in "biuf":
        examples = short_repr(array.reshape(-1)[:3].tolist())
        fix = "Save scores or class indices, and give class names with --names."
        raise InputError(f"it holds {examples}, not real numbers.", file=path, fix=fix)
    if array.itemsize > 8:
        return array.astype(np.float64)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def _from_tensor(tensor: Any, path: str) -> np.ndarray:
    import torch

    is_dense = tensor.layout == torch.strided and tensor.is_contiguous()
    if tensor.numel() > MOST_BYTES // 8 and not is_dense:
        problem = f"it holds a sparse or expanded tensor of shape {tuple(tensor.shape)}."
        raise InputError(problem, file=path, fix="Save the values themselves.")
    try:
        tensor = tensor.detach().cpu()  # first, since a full GPU has no room to convert it
        tensor = tensor.dequantize() if tensor.is_quantized else tensor.to_dense()
        converted = in_numpy_type(tensor)
        array = converted.numpy(force=True)
    except (RuntimeError, TypeError, NotImplementedError) as error:
        raise damaged(path, error) from None
    if converted.dtype == tensor.dtype:
        return array
    return array.view(widened_dtype(str(tensor.dtype).removeprefix("torch.")))


def in_numpy_type(tensor: Any) -> Any:
    """The tensor in a type that NumPy has, which bfloat16 and float8 are not."""
    import torch

    is_known = not tensor.is_floating_point() or tensor.dtype in (torch.half, torch.double)
    return tensor if is_known else tensor.float()


def join_batches(batches: list[np.ndarray], path: str) -> np.ndarray:
    """The batches as one array. They may differ only in length."""
    if batches[-1].shape == batches[0].shape[1:]:  # squeeze() on a last batch of one
        batches[-1] = batches[-1][None]
    for number, batch in enumerate(batches):
        if not batch.ndim or batch.shape[1:] != batches[0].shape[1:]:
            raise InputError(
                f"its shape is {batch.shape}, and the first batch's is {batches[0].shape}.",
                file=path,
                record=f"batch [{number}]",
                fix="Save batches that differ only in length, or one tensor.",
            )
    joined = np.concatenate(batches)
    # Concatenation drops the record of a narrower type.
    if all(batch.dtype.metadata == batches[0].dtype.metadata for batch in batches):
        return joined.view(batches[0].dtype) if batches[0].dtype.metadata else joined
    return joined
