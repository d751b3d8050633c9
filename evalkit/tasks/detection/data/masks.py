"""Instance masks, kept in COCO's compressed run-length encoding from file to overlap."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from evalkit.tasks.detection.data import rle


class RleMasks(Struct, frozen=True):
    """Masks whose encoding has been checked, so that the C codec can be trusted with them.

    The encodings lie in a few large chunks, as they were read: half a million small strings would
    cost more to make than to compare. As in JSON, each backslash in them is doubled.
    """

    chunks: list[bytes | np.ndarray]
    span: np.ndarray  # (n, 3) chunk, start, stop
    size: np.ndarray  # (n, 2) int32 height, width
    area: np.ndarray  # (n,) int32 number of pixels in the mask
    bounds: np.ndarray  # (n, 4) int32 left, top, right, bottom of the pixels; all 0 without any
    has_empty_runs: np.ndarray  # (n,) other than the first; pycocotools misjudges such masks

    @classmethod
    def of(
        cls,
        encoded: list[dict[str, Any]],
        size: np.ndarray,
        area: np.ndarray,
        has_empty_runs: np.ndarray,
    ) -> "RleMasks":
        """From checked masks, as `pycocotools.mask` takes them."""
        from pycocotools.mask import toBbox

        texts = [mask["counts"].replace(b"\\", b"\\\\") for mask in encoded]
        length = np.array(list(map(len, texts)))
        stop = length.cumsum()
        span = np.column_stack([np.zeros_like(stop), stop - length, stop])
        bounds = np.zeros((len(encoded), 4), np.int32)
        masks = cls([b"".join(texts)], span, size, area, bounds, has_empty_runs)
        if has_empty_runs.any():
            encoded = masks.encoded(np.arange(len(encoded)))
        bounds[:] = toBbox(encoded)
        bounds[:, 2:] += bounds[:, :2]
        return masks

    def put(self, rows: np.ndarray, others: "RleMasks") -> None:
        """Make these rows the other masks, while the masks of a source are being read."""
        self.span[rows] = others.span + np.array([len(self.chunks), 0, 0])
        self.chunks.extend(others.chunks)
        self.size[rows] = others.size
        self.area[rows] = others.area
        self.bounds[rows] = others.bounds
        self.has_empty_runs[rows] = others.has_empty_runs

    def select(self, rows: np.ndarray) -> "RleMasks":
        """The masks at these positions. They share the chunks."""
        return RleMasks(
            chunks=self.chunks,
            span=self.span.take(rows, axis=0),
            size=self.size.take(rows, axis=0),
            area=self.area.take(rows),
            bounds=self.bounds.take(rows, axis=0),
            has_empty_runs=self.has_empty_runs.take(rows),
        )

    def packed(self) -> "RleMasks":
        """The same masks in one chunk that holds nothing else, to be sent to another rank."""
        views = [np.frombuffer(chunk, np.uint8).data for chunk in self.chunks]
        text = b"".join(views[chunk][start:stop] for chunk, start, stop in self.span.tolist())
        length = self.span[:, 2] - self.span[:, 1]
        stop = length.cumsum()
        span = np.column_stack([np.zeros_like(stop), stop - length, stop])
        return replace(self, chunks=[text], span=span)

    @classmethod
    def joined(cls, parts: Sequence["RleMasks"]) -> "RleMasks":
        """The masks of all parts, in their order."""
        chunks: list[bytes | np.ndarray] = []
        spans = []
        for part in parts:
            spans.append(part.span + np.array([len(chunks), 0, 0]))
            chunks += part.chunks
        return cls(
            chunks=chunks,
            span=np.concatenate(spans),
            size=np.concatenate([part.size for part in parts]),
            area=np.concatenate([part.area for part in parts]),
            bounds=np.concatenate([part.bounds for part in parts]),
            has_empty_runs=np.concatenate([part.has_empty_runs for part in parts]),
        )

    def boxes(self, rows: np.ndarray) -> np.ndarray:
        """(rows, 4) the xywh boxes around these masks."""
        box = self.bounds[rows].astype(float)
        box[:, 2:] -= box[:, :2]
        return box

    def counts_as_read(self, rows: np.ndarray) -> list[bytes]:
        """The compressed run lengths of these masks, with any empty runs that they have."""
        chunks, starts, stops = self.span.take(rows, axis=0).T.tolist()
        views = {chunk: memoryview(self.chunks[chunk]) for chunk in set(chunks)}
        return [
            views[chunk][start:stop].tobytes().replace(b"\\\\", b"\\")
            for chunk, start, stop in zip(chunks, starts, stops, strict=True)
        ]

    def counts(self, rows: np.ndarray) -> list[bytes]:
        """The compressed run lengths without empty runs, so that equal pixels give equal bytes."""
        counts = self.counts_as_read(rows)
        for n in np.flatnonzero(self.has_empty_runs[rows]):
            runs = rle.without_empty_runs(rle.decode(counts[n]))
            counts[n] = rle.encode(runs)
        return counts

    def encoded(self, rows: np.ndarray) -> list[dict[str, Any]]:
        """These masks, as `pycocotools.mask` takes them."""
        sizes = self.size.take(rows, axis=0).tolist()
        masks = zip(sizes, self.counts(rows), strict=True)
        return [{"size": size, "counts": counts} for size, counts in masks]

    def pixels(self, row: int) -> np.ndarray:
        """One mask as (height, width) booleans."""
        from pycocotools.mask import decode

        return decode(self.encoded(np.array([row])))[..., 0] != 0

    def iou(
        self, rows: np.ndarray, others: "RleMasks", other_rows: np.ndarray, crowd: np.ndarray
    ) -> np.ndarray:
        """The IoU of each pair, by pycocotools. Against a crowd, the union is this mask alone."""
        from pycocotools.mask import iou

        # One call compares each of the others with all its partners.
        order = np.argsort(other_rows, kind="stable")
        masks = self.encoded(rows[order])
        starts = np.flatnonzero(np.diff(other_rows[order], prepend=-1))
        stops = [*starts[1:].tolist(), len(rows)]
        firsts = order[starts]
        calls = zip(others.encoded(other_rows[firsts]), crowd[firsts].tolist(), strict=True)
        result = np.zeros(len(rows))
        for (other, is_crowd), start, stop in zip(calls, starts.tolist(), stops, strict=False):
            result[order[start:stop]] = iou(masks[start:stop], [other], [is_crowd])[:, 0]
        return result
