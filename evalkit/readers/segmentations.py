"""COCO's three spellings of a mask, checked and brought to compressed run lengths."""

import math
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Struct
from pycocotools import mask as codec

from evalkit.core.errors import show
from evalkit.core.masks import Masks
from evalkit.core.runtime import Runtime
from evalkit.readers import rle
from evalkit.readers.listing import Listing, SegmentationChunk
from evalkit.readers.rle import BadMaskError

# The codec traces an outline in steps of a fifth of a pixel, in 32-bit integers. So a polygon may
# leave its image, but not by more than this many image sizes.
FARTHEST = 10
LONGEST_OUTLINE = 4_000_000  # the codec takes 80 bytes for each pixel of it
FIX = "Encode masks at the image's own size with pycocotools.mask.encode, and decode counts to str."

Side = Annotated[int, Meta(ge=0, le=rle.MOST_PIXELS)]


class Rle(Struct, gc=False):
    size: tuple[Side, Side]
    counts: str | list[Side]


_decode = msgspec.json.Decoder(list[list[float] | float] | Rle | None, strict=False).decode


class _Checked(Struct):
    data: bytes | None  # None: the chunk's own
    length: np.ndarray
    size: np.ndarray
    area: np.ndarray
    bounds: np.ndarray
    absent: np.ndarray


def read_masks(
    listing: Listing, image_size: np.ndarray, runtime: Runtime
) -> tuple[Masks, np.ndarray]:
    """The masks of all rows, and which rows have no segmentation at all.

    `image_size` (n, 2) is for drawing polygons: 0 if unknown, negative to pass over the row. A mask
    that is absent, passed over or an empty list has size 0 and no encoding.
    """
    chunks = listing.segmentations or []
    first_row = np.cumsum([0, *(len(chunk.length) for chunk in chunks)]).tolist()

    def check(number: int) -> _Checked:
        try:
            return _check(chunks[number], image_size[first_row[number] : first_row[number + 1]])
        except BadMaskError as error:
            row, problem = error.args
            raise listing.error(first_row[number] + row, f"bad mask: {problem}.", FIX) from None

    checked = runtime.map(f"Checking masks in {listing.path}", check, range(len(chunks)))

    def joined(field: str, *shape: int) -> np.ndarray:
        empty = np.zeros((0, *shape), np.int64)
        return np.concatenate([empty, *(getattr(part, field) for part in checked)])

    data = [
        chunk.data if c.data is None else c.data for chunk, c in zip(chunks, checked, strict=True)
    ]
    chunk = np.repeat(np.arange(len(chunks)), np.diff(first_row))
    length = joined("length")
    stop = np.cumsum(length) - np.cumsum([0, *map(len, data)])[chunk]
    span = np.stack([chunk, stop - length, stop], axis=1)
    masks = Masks(data, span, joined("size", 2), joined("area"), joined("bounds", 4))
    return masks, joined("absent") != 0


def _check(chunk: SegmentationChunk, image_size: np.ndarray) -> _Checked:
    if chunk.size is not None:
        area, bounds = rle.measure(chunk.data, chunk.length, chunk.size)
        return _Checked(None, chunk.length, chunk.size, area, bounds, np.zeros(len(area), bool))

    count = len(chunk.length)
    absent = np.zeros(count, bool)
    rows, encodings, start = [], [], 0
    for row, (stop, size) in enumerate(
        zip(np.cumsum(chunk.length).tolist(), image_size.tolist(), strict=True)
    ):
        text, start = chunk.data[start:stop], stop
        absent[row] = text == b"null"
        try:
            encoding = _encode(text, *size) if size[0] >= 0 else None
        except BadMaskError as error:
            raise BadMaskError(row, error.args[1]) from None
        if encoding:
            rows.append(row)
            encodings.append(encoding)

    data = b"".join(encoding["counts"] for encoding in encodings)
    length, area = np.zeros((2, count), np.int64)
    size, bounds = np.zeros((count, 2), np.int64), np.zeros((count, 4), np.int64)
    if rows:
        length[rows] = [len(encoding["counts"]) for encoding in encodings]
        size[rows] = [encoding["size"] for encoding in encodings]
        try:
            area[rows], bounds[rows] = rle.measure(data, length[rows], size[rows])
        except BadMaskError as error:
            raise BadMaskError(rows[error.args[0]], error.args[1]) from None
    return _Checked(data, length, size, area, bounds, absent)


def _encode(text: bytes, height: int, width: int) -> dict[str, Any] | None:
    if text in (b"{}", b'""'):
        return None
    try:
        segmentation = _decode(text)
    except (msgspec.DecodeError, ValueError):
        found = show(text[:80].decode(errors="replace"))
        raise BadMaskError(0, f"{found} is neither polygons of finite numbers nor RLE") from None
    if not isinstance(segmentation, Rle):
        return _draw(segmentation, height, width) if segmentation else None
    size, counts = list(segmentation.size), segmentation.counts
    if isinstance(counts, str):
        return {"size": size, "counts": counts.encode()}
    rle.check_sizes(np.array([size]))
    if sum(counts) != size[0] * size[1]:
        raise BadMaskError(0, rle.describe_total(sum(counts), *size))
    return codec.frPyObjects({"size": size, "counts": counts}, *size)


def _draw(parts: list[Any], height: int, width: int) -> dict[str, Any] | None:
    if type(parts[0]) is float and all(type(part) is float for part in parts):
        parts = [parts]  # one polygon, without the list around it
    reach = FARTHEST * max(height, width, 100)
    drawn = []
    for part in parts:
        if type(part) is float or (len(part) % 2 and len(part) > 6):
            raise BadMaskError(0, f"the polygon {show(part)} is not a list of x, y pairs")
        if len(part) < 6:
            continue  # it covers no pixels, and the codec would take four numbers for a box
        if not 0 < height * width <= rle.MOST_PIXELS or max(height, width) > 1 << 20:
            raise BadMaskError(0, "a polygon needs a usable width and height in the truth's images")
        if min(part) < -reach or max(part) > reach or math.isnan(sum(part)):
            raise BadMaskError(0, f"a polygon reaches far outside its {width} x {height} image")
        if len(part) * reach > LONGEST_OUTLINE and _length(part) > LONGEST_OUTLINE:
            raise BadMaskError(0, f"a polygon's outline is over {LONGEST_OUTLINE:,} pixels long")
        drawn.append(part)
    if not drawn:
        return None
    encoded = codec.frPyObjects(drawn, height, width)
    return encoded[0] if len(encoded) == 1 else codec.merge(encoded)


def _length(part: list[float]) -> float:
    points = np.reshape(part, (-1, 2))
    return float(np.abs(points - np.roll(points, 1, axis=0)).max(axis=1).sum())
