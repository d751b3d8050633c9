"""COCO's three spellings of a mask, checked and brought to compressed run lengths.

The native core reads the usual ones. The rest, or all without it, are read here one at a time.
"""

from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta, Struct

from evalkit import _native
from evalkit.compute.runtime import Runtime
from evalkit.errors import short_repr
from evalkit.tasks.detection.data import rle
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
    first_row = 0
    for chunk in runtime.track(f"Checking masks in {raw.path}", chunks, len(chunks)):
        for n in np.flatnonzero(is_unread[first_row : first_row + len(chunk.span)]).tolist():
            row = first_row + n
            text = chunk.json(n)
            is_absent[row] = text == b"null"
            height, width = image_size[row].tolist()
            try:
                if height >= 0:
                    _read_into(masks, row, text, height, width)
            except BadMaskError as error:
                raise raw.error(row, f"bad mask: {error.problem}.", error.fix) from None
        first_row += len(chunk.span)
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


def _read_into(masks: RleMasks, row: int, text: bytes, height: int, width: int) -> None:
    """Fill in one row of `masks` from its JSON, by pycocotools' codec."""
    from pycocotools import mask as codec

    segmentation = _parsed(text)
    if isinstance(segmentation, _Rle):
        height, width = segmentation.size
        counts, masks.has_empty_runs[row] = _compressed(segmentation)
    else:
        polygons = _polygons(segmentation or [], height, width)
        if not polygons:
            return
        counts = codec.merge(codec.frPyObjects(polygons, height, width))["counts"]
    counts = counts.replace(b"\\", b"\\\\")
    masks.span[row] = len(masks.chunks), 0, len(counts)
    masks.size[row] = height, width
    masks.chunks.append(counts)
    (mask,) = masks.encoded(np.array([row]))
    left, top, box_width, box_height = codec.toBbox(mask).tolist()
    masks.area[row] = codec.area(mask)
    masks.bounds[row] = left, top, left + box_width, top + box_height


def _parsed(text: bytes) -> Any:
    if text in (b"{}", b'""'):
        return None
    try:
        return _decode(text)
    except (msgspec.DecodeError, ValueError, RecursionError):
        start = short_repr(text[:80].decode(errors="replace"))
        raise BadMaskError(f"{start} is neither polygons of finite numbers nor RLE") from None


def _compressed(mask: _Rle) -> tuple[bytes, bool]:
    """The mask's checked and compressed counts, and whether any run but the first is empty."""
    if isinstance(mask.counts, str):
        counts = mask.counts.encode()
        runs = rle.checked_runs(counts, *mask.size)
    else:
        runs = rle.checked_runs(mask.counts, *mask.size)
        counts = rle.encode(runs)
    return counts, 0 in runs[1:]


def _polygons(parts: list[Any], height: int, width: int) -> list[list[float]]:
    """The polygons, except those with fewer than three points, which cover no pixels."""
    if all(type(part) is float for part in parts):
        parts = [parts]  # one polygon, without the list around it
    for part in parts:
        if type(part) is float or (len(part) % 2 and len(part) > TRIANGLE):
            raise BadMaskError(f"the polygon {short_repr(part)} is not a list of x, y pairs")
    polygons = [part for part in parts if len(part) >= TRIANGLE]
    for polygon in polygons:
        _check_polygon(np.reshape(polygon, (-1, 2)), height, width)
    return polygons


def _check_polygon(points: np.ndarray, height: int, width: int) -> None:
    side = max(height, width)
    if not height * width > 0:
        fix = "Add them to the ground truth's images."
        raise BadMaskError("a polygon needs its image's width and height", fix)
    if height * width > rle.MOST_PIXELS or side > LONGEST_SIDE:
        limit = f"the limit is {rle.MOST_PIXELS:,} pixels, and {LONGEST_SIDE:,} a side"
        raise BadMaskError(f"its image is {width} x {height}, and {limit}", "Cut it into tiles.")
    if not np.abs(points).max() <= FARTHEST * max(side, SMALLEST_IMAGE):  # this refuses NaN too
        raise BadMaskError(f"a polygon reaches far outside its {width} x {height} image")
    outline = np.abs(points - np.roll(points, 1, axis=0)).max(axis=1).sum()
    if outline > LONGEST_OUTLINE:
        raise BadMaskError(f"a polygon's outline is over {LONGEST_OUTLINE:,} pixels long")
