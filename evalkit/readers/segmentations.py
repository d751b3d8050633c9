"""COCO's three spellings of a mask, checked and brought to compressed run lengths."""

from collections import defaultdict
from itertools import chain, pairwise
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta, Struct

from evalkit.core import rle
from evalkit.core.errors import show
from evalkit.core.masks import Masks
from evalkit.core.rle import BadMaskError
from evalkit.core.runtime import Runtime
from evalkit.readers import polygons
from evalkit.readers.listing import Listing, SegmentationChunk

# pycocotools traces an outline in 32-bit integers, and has no answer beyond such limits. A polygon
# may leave its image, but not by more than this many image sizes.
FARTHEST = 10
LONGEST_OUTLINE, LONGEST_SIDE = 4_000_000, 1 << 20
FIX = "Encode masks at the image's own size with pycocotools.mask.encode, and decode counts to str."
Side = Annotated[int, Meta(ge=0, le=rle.MOST_PIXELS)]


class Rle(Struct, gc=False):
    size: tuple[Side, Side]
    counts: str | list[Side]


_decode = msgspec.json.Decoder(list[list[float] | float] | Rle | None, strict=False).decode


class _Checked(NamedTuple):
    data: bytes | None  # None: the chunk's own
    columns: np.ndarray  # (n, 9) int32: bytes, absent, height, width, area, and the four bounds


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
    columns = np.concatenate([np.zeros((0, 9), np.int32), *(part.columns for part in checked)])
    data = [
        chunk.data if c.data is None else c.data for chunk, c in zip(chunks, checked, strict=True)
    ]
    span, rows = np.empty((len(columns), 3), np.int64), np.diff(first_row)
    span[:, 0] = np.repeat(np.arange(len(chunks)), rows)
    span[:, 2] = np.cumsum(columns[:, 0]) - np.repeat(np.cumsum([0, *map(len, data)])[:-1], rows)
    span[:, 1] = span[:, 2] - columns[:, 0]
    size, area, bounds = map(np.ascontiguousarray, (columns[:, 2:4], columns[:, 4], columns[:, 5:]))
    return Masks(data, span, size, area, bounds), columns[:, 1] != 0


def _check(chunk: SegmentationChunk, image_size: np.ndarray) -> _Checked:
    columns = np.zeros((len(chunk.length), 9), np.int32)
    if chunk.size is not None:
        columns[:, 4], columns[:, 5:] = rle.measure(chunk.data, chunk.length, chunk.size)
        columns[:, 0], columns[:, 2:4] = chunk.length, chunk.size
        return _Checked(None, columns)
    texts = [
        chunk.data[start:stop] for start, stop in pairwise([0, *np.cumsum(chunk.length).tolist()])
    ]
    columns[:, 1] = [text == b"null" for text in texts]
    encodings, size = _encodings(texts, image_size)
    rows = sorted(encodings)
    data = b"".join([encodings[row] for row in rows])
    if rows:
        length = np.array([len(encodings[row]) for row in rows])
        try:
            columns[rows, 4], columns[rows, 5:] = rle.measure(data, length, size[rows])
        except BadMaskError as error:
            raise BadMaskError(rows[error.args[0]], error.args[1]) from None
        columns[rows, 0], columns[rows, 2:4] = length, size[rows]
    return _Checked(data, columns)


def _encodings(texts: list[bytes], image_size: np.ndarray) -> tuple[dict[int, bytes], np.ndarray]:
    """Those of the rows that have one, and every row's size."""
    encodings, size = {}, image_size.copy()
    parts: list[list[float]] = []
    owners: list[int] = []
    for row in np.flatnonzero(image_size[:, 0] >= 0).tolist():
        segmentation = _parsed(texts[row], row)
        if isinstance(segmentation, Rle):
            size[row], encodings[row] = segmentation.size, _compressed(segmentation, row)
        elif segmentation:
            own = _polygons(segmentation, row)
            parts += own
            owners += [row] * len(own)
    return encodings | (_drawn(parts, owners, size) if parts else {}), size


def _parsed(text: bytes, row: int) -> Any:
    try:
        return None if text in (b"{}", b'""') else _decode(text)
    except (msgspec.DecodeError, ValueError):
        found = show(text[:80].decode(errors="replace"))
        raise BadMaskError(row, f"{found} is neither polygons of finite numbers nor RLE") from None


def _compressed(mask: Rle, row: int) -> bytes:
    if isinstance(mask.counts, str):
        return mask.counts.encode()
    height, width = mask.size
    if not 0 < height * width <= rle.MOST_PIXELS:
        return b""  # `measure` refuses its size
    if sum(mask.counts) != height * width:
        raise BadMaskError(row, rle.describe_total(sum(mask.counts), height, width))
    return rle.encode(np.array(mask.counts, np.int32), np.array([len(mask.counts)]))[0]


def _polygons(parts: list[Any], row: int) -> list[list[float]]:
    """Without those of under three points, which cover no pixels."""
    if type(parts[0]) is float and all(type(part) is float for part in parts):
        parts = [parts]  # one polygon, without the list around it
    for part in parts:
        if type(part) is float or (len(part) % 2 and len(part) > 6):
            raise BadMaskError(row, f"the polygon {show(part)} is not a list of x, y pairs")
    return [part for part in parts if len(part) >= 6]


def _drawn(parts: list[list[float]], owners: list[int], size: np.ndarray) -> dict[int, bytes]:
    corners = np.array([len(part) // 2 for part in parts])
    points = np.fromiter(chain.from_iterable(parts), float, 2 * corners.sum()).reshape(-1, 2)
    _check_polygons(points, corners, size[owners], owners)
    data, length = polygons.draw(points, corners, size[owners])
    by_row = defaultdict(list)
    for row, (start, stop) in zip(owners, pairwise([0, *np.cumsum(length).tolist()]), strict=True):
        by_row[row].append(data[start:stop])
    return {
        row: own[0] if len(own) == 1 else _united(own, size[row]) for row, own in by_row.items()
    }


def _united(encodings: list[bytes], size: np.ndarray) -> bytes:
    from pycocotools.mask import merge

    return merge([{"size": size.tolist(), "counts": counts} for counts in encodings])["counts"]


def _check_polygons(
    points: np.ndarray, corners: np.ndarray, size: np.ndarray, owners: list[int]
) -> None:
    def refuse(wrong: np.ndarray, problem: str) -> None:
        if wrong.any():
            height, width = size[n := int(wrong.argmax())]
            raise BadMaskError(owners[n], problem.format(width=width, height=height))

    side, pixels, first = size.max(axis=1), size[:, 0] * size[:, 1], np.cumsum(corners) - corners
    unusable = (pixels <= 0) | (pixels > rle.MOST_PIXELS) | (side > LONGEST_SIDE)
    refuse(unusable, "a polygon needs a usable width and height in the truth's images")
    farthest = np.maximum.reduceat(np.abs(points).ravel(), 2 * first)
    within = farthest <= FARTHEST * np.maximum(side, 100)  # NaN is not
    refuse(~within, "a polygon reaches far outside its {width} x {height} image")
    if (2 * farthest * corners > LONGEST_OUTLINE).any():
        steps = np.abs(points - points[polygons.following(corners)]).max(axis=1)
        too_long = np.add.reduceat(steps, first) > LONGEST_OUTLINE
        refuse(too_long, f"a polygon's outline is over {LONGEST_OUTLINE:,} pixels long")
