"""Instance masks, kept in COCO's compressed run-length encoding from file to overlap."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple, replace

from evalkit.compute.backend import Array
from evalkit.compute.score_kinds import is_float
from evalkit.io.fields import FieldError
from evalkit.io.tensors import as_array
from evalkit.tasks.detection.data import rle


class RleMasks(Struct, frozen=True):
    """Masks whose encoding has been checked, so that the C codec can be trusted with them.

    The encodings lie in a few large chunks, as they were read: half a million small strings would
    cost more to make than to compare. As in JSON, each backslash in them is doubled.
    """

    chunks: list[bytes | np.ndarray]
    span: np.ndarray  # (n, 3) chunk, start, stop
    size: np.ndarray  # (n, 2) int32 height, width
    area: np.ndarray  # (n,) int32 pixels set
    bounds: np.ndarray  # (n, 4) int32 left, top, right, bottom of those; all 0 if there are none
    has_empty_runs: np.ndarray  # (n,) other than the first; pycocotools misjudges such masks

    def select(self, rows: np.ndarray) -> "RleMasks":
        return RleMasks(self.chunks, *(column.take(rows, 0) for column in astuple(self)[1:]))

    def packed(self) -> "RleMasks":
        """With only these masks' encodings, to be sent to another rank."""
        views = [np.frombuffer(chunk, np.uint8).data for chunk in self.chunks]
        text = b"".join(views[n][start:stop] for n, start, stop in self.span.tolist())
        length = self.span[:, 2] - self.span[:, 1]
        stop = length.cumsum()
        return replace(self, chunks=[text], span=np.column_stack([0 * stop, stop - length, stop]))

    @classmethod
    def joined(cls, parts: Sequence["RleMasks"]) -> "RleMasks":
        before = accumulate((len(part.chunks) for part in parts), initial=0)
        spans = [part.span + np.array([n, 0, 0]) for part, n in zip(parts, before, strict=False)]
        others = zip(*(astuple(part)[2:] for part in parts), strict=True)
        chunks = [chunk for part in parts for chunk in part.chunks]
        return cls(chunks, np.concatenate(spans), *map(np.concatenate, others))

    def boxes(self, rows: np.ndarray) -> np.ndarray:
        """(rows, 4) xywh."""
        box = self.bounds[rows].astype(float)
        box[:, 2:] -= box[:, :2]
        return box

    def counts_as_read(self, rows: np.ndarray) -> list[bytes]:
        chunk, start, stop = self.span.take(rows, 0).T.tolist()
        views = {n: memoryview(self.chunks[n]) for n in set(chunk)}
        texts = (views[n][a:b].tobytes() for n, a, b in zip(chunk, start, stop, strict=True))
        return [text.replace(b"\\\\", b"\\") for text in texts]

    def counts(self, rows: np.ndarray) -> list[bytes]:
        """The compressed run lengths in their one usual form, so equal pixels give equal bytes."""
        counts = self.counts_as_read(rows)
        for n in np.flatnonzero(self.has_empty_runs[rows]):
            runs = rle.without_empty_runs(rle.decode(counts[n]))
            counts[n] = rle.encode(runs, *self.size[rows[n]].tolist())
        return counts

    def encoded(self, rows: np.ndarray) -> list[dict[str, Any]]:
        """Some of the masks, as `pycocotools.mask` takes them."""
        both = zip(self.size.take(rows, 0).tolist(), self.counts(rows), strict=True)
        return [{"size": size, "counts": counts} for size, counts in both]

    def pixels(self, row: int) -> np.ndarray:
        """(height, width) booleans."""
        from pycocotools.mask import decode

        return decode(self.encoded(np.array([row])))[..., 0] != 0

    def iou(
        self, rows: np.ndarray, others: "RleMasks", other_rows: np.ndarray, crowd: np.ndarray
    ) -> np.ndarray:
        """Pair by pair, by pycocotools. Against a crowd, the union is this mask alone."""
        from pycocotools.mask import iou

        pairs = zip(self.encoded(rows), others.encoded(other_rows), crowd.tolist(), strict=True)
        return np.array([iou([ours], [theirs], [flag])[0, 0] for ours, theirs, flag in pairs])


def stacked_masks(masks: Any, path: str) -> np.ndarray:
    if isinstance(masks, list) and all(getattr(mask, "ndim", 0) == 2 for mask in masks):
        masks = [mask[None] for mask in masks]
    return as_array(masks, path)


def checked_masks(masks: Array) -> Array:
    """As (masks, height, width)."""
    masks = masks[:, 0] if masks.ndim == 4 and masks.shape[1] == 1 else masks
    if (
        masks.ndim != 3
        or 0 in masks.shape
        or not 0 <= float(masks.min()) <= float(masks.max()) <= (1 if is_float(masks) else 255)
    ):
        raise FieldError(
            f"its masks have shape {tuple(masks.shape)}, or are not within [0, 1].",
            "Save probabilities or booleans as (N, 1, H, W) or (N, H, W).",
        )
    return masks
