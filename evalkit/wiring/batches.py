"""What an accumulator keeps of a batch: copies on the batch's own device, without a graph."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from pycocotools import mask as codec

from evalkit.compute.backend import Array, Backend, NumpyBackend
from evalkit.errors import InputError
from evalkit.io import tensors
from evalkit.io.fields import FieldError, as_id
from evalkit.tasks.detection.formats.per_image import FORM, checked_masks, stacked_masks

COLUMNS = ("labels", "scores", "area", "iscrowd", "difficult")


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
    if isinstance(value, RunMasks):
        return value.encoded()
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


def image_ids(*sides: Sequence[Mapping[str, Any]]) -> list[int | str] | None:
    found = [
        checked_ids([entry["image_id"] for entry in side], len(side))
        for side in sides
        if side and all(entry.get("image_id") is not None for entry in side)
    ]
    if found and found[0] != found[-1]:
        problem = f"the predictions are of images {found[0]}, and the targets of {found[-1]}."
        raise InputError(problem, fix="Give both lists in one order.")
    return found[0] if found else None


class RunMasks(NamedTuple):
    """An image's masks by where they change, down each column: a hundredth of their pixels."""

    changes: Array  # flat positions in (masks, width, height)
    shape: tuple[int, ...]  # masks, height, width

    @classmethod
    def of(cls, masks: Array) -> "RunMasks":
        masks = checked_masks(masks)
        inside = (masks > 0.5).swapaxes(1, 2).reshape(len(masks), -1)
        changed = inside | False
        changed[:, 1:] ^= inside[:, :-1]
        return cls(backend_of(masks).nonzero(changed), tuple(masks.shape))

    def encoded(self) -> list[dict[str, Any]]:
        count, height, width = self.shape
        changes, pixels = on_host(self.changes), height * width
        parts = np.split(changes % pixels, changes.searchsorted(np.arange(1, count) * pixels))
        runs = (np.diff(part, prepend=0, append=pixels).tolist() for part in parts)
        size = [height, width]
        return codec.frPyObjects([{"size": size, "counts": r} for r in runs], height, width)


def kept_instances(entry: Any, name: str, shape: str) -> dict[str, Any]:
    """One image's dict, with what scoring this `shape` reads."""
    needed = ["labels", shape, *["scores"] * (name == "preds")]
    if not isinstance(entry, Mapping) or any(entry.get(key) is None for key in needed):
        raise InputError(f"each image's dict needs {', '.join(needed)}.", file=name, fix=FORM)
    copies = {key: kept(entry[key], name) for key in COLUMNS if entry.get(key) is not None}
    if shape != "masks":
        return copies | {shape: kept(entry[shape], name)}
    masks = entry["masks"]
    if not len(masks) or (isinstance(masks, Sequence) and isinstance(masks[0], Mapping)):
        return copies | {"masks": list(map(dict, masks))}
    try:
        dense = masks.detach() if is_tensor(masks) else stacked_masks(masks, name)
        return copies | {"masks": RunMasks.of(dense)}
    except FieldError as error:
        raise error.at(name) from None
