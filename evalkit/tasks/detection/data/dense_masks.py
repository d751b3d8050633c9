"""Masks that are given as arrays of pixels, and how they become run lengths."""

from typing import Any, NamedTuple

import numpy as np

from evalkit.compute.backend import Array
from evalkit.compute.score_kinds import is_float
from evalkit.io.batches import backend_of
from evalkit.io.fields import FieldError
from evalkit.io.tensors import as_array
from evalkit.tasks.detection.data import rle

INSIDE_ABOVE = 0.5  # a pixel with a greater value belongs to the mask
LONG_RUN = 1 << 24  # pixels. With runs this long, pycocotools' encoder can overrun its buffer


def stacked_masks(masks: Any, path: str) -> np.ndarray:
    """One image's masks as one array, also from a list with an array for each mask."""
    if isinstance(masks, list) and all(getattr(mask, "ndim", 0) == 2 for mask in masks):
        masks = [mask[None] for mask in masks]
    return as_array(masks, path)


def encoded_masks(masks: np.ndarray) -> list[dict[str, Any]]:
    """Each mask as the `segmentation` of a COCO record."""
    if masks.ndim and not len(masks):
        return []
    return [encoded_mask(pixels > INSIDE_ABOVE) for pixels in _checked(masks)]


def encoded_mask(inside: np.ndarray) -> dict[str, Any]:
    """The (height, width) booleans as the `segmentation` of a COCO record."""
    from pycocotools.mask import encode

    if inside.size < LONG_RUN:
        mask = encode(np.asfortranarray(inside).view(np.uint8))
    else:
        (mask,) = RunMasks.of(inside[None]).encoded()
    return {"size": list(mask["size"]), "counts": mask["counts"].decode()}


class RunMasks(NamedTuple):
    """An image's masks as the places where they change down each column.

    An accumulator keeps these on the masks' device, since they take far less memory than pixels.
    """

    changes: Array  # flat positions in (masks, width, height)
    shape: tuple[int, ...]  # masks, height, width

    @classmethod
    def of(cls, masks: Array) -> "RunMasks":
        """From the pixels, as a NumPy array or a tensor."""
        masks = _checked(masks)
        inside = (masks > INSIDE_ABOVE).swapaxes(1, 2).reshape(len(masks), -1)
        changed = inside | False  # a copy, in either library
        changed[:, 1:] ^= inside[:, :-1]
        return cls(backend_of(masks).nonzero(changed), tuple(masks.shape))

    def encoded(self) -> list[dict[str, Any]]:
        """The masks as COCO's compressed run lengths. The changes must be on the host."""
        from pycocotools.mask import frPyObjects

        count, height, width = self.shape
        pixels = height * width
        starts = self.changes.searchsorted(np.arange(1, count) * pixels)
        masks: list[dict[str, Any]] = []
        for changes in np.split(self.changes % pixels, starts):
            runs = np.diff(changes, prepend=0, append=pixels).tolist()
            masks.append({"size": [height, width], "counts": runs})
        if pixels < LONG_RUN:
            return frPyObjects(masks, height, width)
        return [{**mask, "counts": rle.encode(mask["counts"])} for mask in masks]


def _checked(masks: Array) -> Array:
    """The masks as (masks, height, width). Logits and other shapes raise `FieldError`."""
    if masks.ndim == 4 and masks.shape[1] == 1:
        masks = masks[:, 0]
    highest = 1 if is_float(masks) else 255
    has_shape = masks.ndim == 3 and 0 not in masks.shape
    if not has_shape or not 0 <= float(masks.min()) <= float(masks.max()) <= highest:
        raise FieldError(
            f"its masks have shape {tuple(masks.shape)}, or are not within [0, 1].",
            "Save probabilities or booleans as (N, 1, H, W) or (N, H, W).",
        )
    return masks
