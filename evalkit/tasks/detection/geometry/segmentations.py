"""COCO's three spellings of a mask, checked and brought to compressed run lengths.

The native core reads the usual ones. The rest, or all without it, are read here.
"""

import math
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta, Struct

from evalkit import _native
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError, short_repr
from evalkit.tasks.detection.data import rle, rle_arrays
from evalkit.tasks.detection.data.masks import RleMasks
from evalkit.tasks.detection.data.raw import RawAnnotations, SegmentationChunk
from evalkit.tasks.detection.data.rle import BadMaskError
from evalkit.tasks.detection.geometry.base import JoinedRows, refuse_wrong_sizes

# pycocotools traces an outline in 32-bit integers, and has no answer beyond these limits.
FARTHEST = 10  # how many image sizes from the origin a polygon may reach
SMALLEST_IMAGE = 100  # for that limit, a smaller image counts as this large
LONGEST_OUTLINE = 4_000_000
LONGEST_SIDE = 1 << 20
TRIANGLE = 6  # the numbers of the smallest polygon
PASSED_OVER = -1  # as the image size of a row whose mask is not needed
_Length = Annotated[int, Meta(ge=0, le=rle.MOST_PIXELS)]


class _Rle(Struct, gc=False):
    size: tuple[_Length, _Length]
    counts: str | list[_Length]


_decode = msgspec.json.Decoder(list[list[float] | float] | _Rle | None, strict=False).decode


class _PartlyRead(NamedTuple):
    masks: RleMasks
    is_absent: np.ndarray
    is_unread: np.ndarray


class _ChunkMasks(NamedTuple):
    rows: np.ndarray  # those that have a mask
    masks: RleMasks | None


def read_masks_on_images(
    rows: JoinedRows, is_needed: np.ndarray, runtime: Runtime
) -> tuple[RleMasks, np.ndarray]:
    """As `read_masks`, for the rows that are needed. Each mask must have its image's size.

    Where the ground truth gives no size, that of the image's masks is filled in.
    """
    sizes = rows.images.size
    image_size = sizes.take(rows.image, axis=0)
    image_size[~is_needed] = PASSED_OVER
    masks, is_absent = read_masks(rows.raw, image_size, runtime)
    has_mask = is_needed & (masks.size[:, 0] > 0)
    if not sizes.all():
        gives_size = has_mask & (image_size == 0).any(axis=1)
        sizes[rows.image[gives_size]] = masks.size[gives_size]
        image_size = sizes.take(rows.image, axis=0)
    refuse_wrong_sizes(rows.raw, has_mask, masks.size, image_size)
    return masks, is_absent


def read_masks(
    raw: RawAnnotations, image_size: np.ndarray, runtime: Runtime
) -> tuple[RleMasks, np.ndarray]:
    """The masks of all rows, and which rows have no segmentation at all.

    `image_size` (n, 2) is for drawing polygons: 0 if unknown, negative to pass over the row. A mask
    that is absent, passed over or an empty list has size 0 and no encoding.
    """
    chunks = raw.segmentations or []
    masks, is_absent, is_unread = _read_usual(chunks, image_size, runtime.threads)
    if not is_unread.any():
        return masks, is_absent
    starts = np.cumsum([0, *(len(chunk.span) for chunk in chunks)]).tolist()

    def read_chunk(number: int) -> _ChunkMasks:
        first_row = starts[number]
        rows = first_row + np.flatnonzero(is_unread[first_row : starts[number + 1]])
        texts = chunks[number].texts(rows - first_row)
        is_absent[rows] = [text == b"null" for text in texts]
        return _read_texts(raw, rows, texts, image_size[rows])

    parts = map(read_chunk, range(len(chunks)))  # threads would only contend for the GIL
    for part in runtime.track(f"Checking masks in {raw.path}", parts, len(chunks)):
        if part.masks is not None:
            masks.put(part.rows, part.masks)
    return masks, is_absent


def _read_usual(
    chunks: list[SegmentationChunk], image_size: np.ndarray, threads: int
) -> _PartlyRead:
    """The masks that the native core can read. Without it, every row is left unread."""
    rows = len(image_size)
    if _native.enabled():
        columns = _native.kernels.read_masks(
            [chunk.text for chunk in chunks],
            [chunk.span for chunk in chunks],
            image_size,
            farthest=FARTHEST,
            longest_outline=LONGEST_OUTLINE,
            longest_side=LONGEST_SIDE,
            threads=threads,
        )
        is_absent = columns.pop("absent")
        is_unread = columns.pop("odd")
        masks = RleMasks(**columns, has_empty_runs=np.zeros(rows, bool))
        return _PartlyRead(masks, is_absent, is_unread)
    masks = RleMasks(
        chunks=[b""],
        span=np.zeros((rows, 3), np.int64),
        size=np.zeros((rows, 2), np.int32),
        area=np.zeros(rows, np.int32),
        bounds=np.zeros((rows, 4), np.int32),
        has_empty_runs=np.zeros(rows, bool),
    )
    return _PartlyRead(masks, is_absent=np.zeros(rows, bool), is_unread=np.ones(rows, bool))


def _read_texts(
    raw: RawAnnotations, rows: np.ndarray, texts: list[bytes], image_size: np.ndarray
) -> _ChunkMasks:
    """The masks of some rows, from their JSON."""
    mask_rows = []
    encoded = []
    for row, text, (height, width) in zip(rows.tolist(), texts, image_size.tolist(), strict=True):
        try:
            mask = _encoded(text, height, width) if height >= 0 else None
        except BadMaskError as error:
            raise _refusal(raw, row, error) from None
        if mask is not None:
            mask_rows.append(row)
            encoded.append(mask)
    if not encoded:
        return _ChunkMasks(rows[:0], None)
    size = np.array([mask["size"] for mask in encoded])
    checked = rle_arrays.check([mask["counts"] for mask in encoded], size.prod(axis=1))
    for n in np.flatnonzero(~checked.is_valid).tolist():
        try:
            rle.checked_runs(encoded[n]["counts"], *encoded[n]["size"])
        except BadMaskError as error:
            raise _refusal(raw, mask_rows[n], error) from None
    masks = RleMasks.of(encoded, size, checked.area, checked.has_empty_runs)
    return _ChunkMasks(np.array(mask_rows), masks)


def _refusal(raw: RawAnnotations, row: int, error: BadMaskError) -> InputError:
    return raw.error(row, f"bad mask: {error.problem}.", error.fix)


def _encoded(text: bytes, height: int, width: int) -> dict[str, Any] | None:
    """One mask as pycocotools takes it, not yet checked. None if there is no mask."""
    segmentation = _parsed(text)
    if isinstance(segmentation, _Rle):
        counts = segmentation.counts
        if counts and isinstance(counts, str):
            return {"size": segmentation.size, "counts": counts.encode()}
        runs = rle.checked_runs(b"" if isinstance(counts, str) else counts, *segmentation.size)
        return {"size": segmentation.size, "counts": rle.encode(runs)}
    polygons = _polygons(segmentation or [], height, width)
    if not polygons:
        return None
    from pycocotools import mask as codec

    return dict(codec.merge(codec.frPyObjects(polygons, height, width)))


def _parsed(text: bytes) -> Any:
    if text in (b"{}", b'""'):
        return None
    try:
        return _decode(text)
    except (msgspec.DecodeError, ValueError, RecursionError):
        start = short_repr(text[:80].decode(errors="replace"))
        raise BadMaskError(f"{start} is neither polygons of finite numbers nor RLE") from None


def _polygons(parts: list[Any], height: int, width: int) -> list[list[float]]:
    """The polygons, except those with fewer than three points, which cover no pixels."""
    if all(type(part) is float for part in parts):
        parts = [parts]  # one polygon, without the list around it
    for part in parts:
        if type(part) is float or (len(part) % 2 and len(part) > TRIANGLE):
            raise BadMaskError(f"the polygon {short_repr(part)} is not a list of x, y pairs")
    polygons = [part for part in parts if len(part) >= TRIANGLE]
    for polygon in polygons:
        _check_polygon(polygon, height, width)
    return polygons


def _check_polygon(polygon: list[float], height: int, width: int) -> None:
    side = max(height, width)
    if not height * width > 0:
        fix = "Add them to the ground truth's images."
        raise BadMaskError("a polygon needs its image's width and height", fix)
    if height * width > rle.MOST_PIXELS or side > LONGEST_SIDE:
        limit = f"the limit is {rle.MOST_PIXELS:,} pixels, and {LONGEST_SIDE:,} a side"
        raise BadMaskError(f"its image is {width} x {height}, and {limit}", "Cut it into tiles.")
    farthest = max(map(abs, polygon))
    if farthest > FARTHEST * max(side, SMALLEST_IMAGE) or math.isnan(sum(polygon)):
        raise BadMaskError(f"a polygon reaches far outside its {width} x {height} image")
    if farthest * len(polygon) <= LONGEST_OUTLINE:  # no side is longer than twice the farthest
        return
    points = np.reshape(polygon, (-1, 2))
    outline = np.abs(points - np.roll(points, 1, axis=0)).max(axis=1).sum()
    if outline > LONGEST_OUTLINE:
        raise BadMaskError(f"a polygon's outline is over {LONGEST_OUTLINE:,} pixels long")
