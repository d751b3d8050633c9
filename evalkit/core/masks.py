"""Instance masks, kept in COCO's compressed run-length encoding from file to overlap."""

from typing import Any

import numpy as np
from msgspec import Struct

from evalkit.core import rle


class Masks(Struct, frozen=True):
    """Masks whose encoding has been checked, so that the C codec can be trusted with them.

    The encodings lie end to end in a few large chunks, as they were read: half a million small
    strings would cost more to make and to pass between processes than to compare.
    """

    chunks: list[bytes]
    span: np.ndarray  # (n, 3) chunk, start, stop
    size: np.ndarray  # (n, 2) height, width
    area: np.ndarray  # (n,) pixels set
    bounds: np.ndarray  # (n, 4) left, top, right, bottom: no pixel is set outside them

    def select(self, rows: np.ndarray) -> "Masks":
        return Masks(
            self.chunks, self.span[rows], self.size[rows], self.area[rows], self.bounds[rows]
        )

    def runs(self, rows: np.ndarray) -> rle.Runs:
        span, chunks = self.span.take(rows, 0), self.chunks
        data = b"".join([chunks[chunk][start:stop] for chunk, start, stop in span.tolist()])
        return rle.decode(data, span[:, 2] - span[:, 1])

    def pixels(self, row: int) -> np.ndarray:
        """(height, width) booleans."""
        from pycocotools.mask import decode

        return decode(self.encoded(np.array([row])))[..., 0] != 0

    def encoded(self, rows: np.ndarray) -> list[dict[str, Any]]:
        """Some of the masks, as `pycocotools.mask` takes them."""
        spans, sizes = self.span.take(rows, 0).T.tolist(), self.size.take(rows, 0).tolist()
        return [
            {"size": size, "counts": self.chunks[chunk][start:stop]}
            for chunk, start, stop, size in zip(*spans, sizes, strict=True)
        ]
