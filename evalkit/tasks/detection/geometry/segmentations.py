"""COCO's three spellings of a mask, checked and brought to compressed run lengths.

The native core reads the usual ones. The rest, or all without it, are read here one at a time.
"""

from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Struct

from evalkit import _native
from evalkit.compute.runtime import Runtime
from evalkit.errors import counted, short_repr
from evalkit.tasks.detection.data import rle
from evalkit.tasks.detection.data.instances import Images
from evalkit.tasks.detection.data.masks import RleMasks
from evalkit.tasks.detection.data.raw import RawAnnotations, SegmentationChunk
from evalkit.tasks.detection.data.rle import BadMaskError

# pycocotools traces an outline in 32-bit integers, and has no answer beyond such limits. A polygon
# may leave its image, but not by more than this many image sizes.
FARTHEST = 10
LONGEST_OUTLINE, LONGEST_SIDE = 4_000_000, 1 << 20
FIX = "Encode masks at the image's own size with pycocotools.mask.encode, and decode counts to str."
_Length = Annotated[int, Meta(ge=0, le=rle.MOST_PIXELS)]


class Rle(Struct, gc=False):
    size: tuple[_Length, _Length]
    counts: str | list[_Length]


_decode = msgspec.json.Decoder(list[list[float] | float] | Rle | None, strict=False).decode


def read_masks(
    raw: RawAnnotations, image_size: np.ndarray, runtime: Runtime
) -> tuple[RleMasks, np.ndarray]:
    """The masks of all rows, and which rows have no segmentation at all.

    `image_size` (n, 2) is for drawing polygons: 0 if unknown, negative to pass over the row. A mask
    that is absent, passed over or an empty list has size 0 and no encoding.
    """
    chunks = raw.segmentations or []
    masks, absent, unread = _read_usual(chunks, image_size, runtime.threads)
    stage, first = f"Checking masks in {raw.path}", 0
    for chunk in runtime.track(stage, chunks, len(chunks)):
        for n in np.flatnonzero(unread[first : first + len(chunk.span)]).tolist():
            text, row = chunk.json(n), first + n
            absent[row] = text == b"null"
            try:
                if image_size[row, 0] >= 0:
                    _read_into(masks, row, text, *image_size[row].tolist())
            except BadMaskError as error:
                problem, fix = (*error.args, FIX)[:2]
                raise raw.error(row, f"bad mask: {problem}.", fix) from None
        first += len(chunk.span)
    return masks, absent


def _read_usual(
    chunks: list[SegmentationChunk], image_size: np.ndarray, threads: int
) -> tuple[RleMasks, np.ndarray, np.ndarray]:
    """The masks that the native core can read, the absent rows, and the rows still to be read."""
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
        absent, odd = columns.pop("absent"), columns.pop("odd")
        return RleMasks(**columns, has_empty_runs=np.zeros(rows, bool)), absent, odd
    empty = RleMasks(
        chunks=[b""],
        span=np.zeros((rows, 3), np.int64),
        size=np.zeros((rows, 2), np.int32),
        area=np.zeros(rows, np.int32),
        bounds=np.zeros((rows, 4), np.int32),
        has_empty_runs=np.zeros(rows, bool),
    )
    return empty, np.zeros(rows, bool), np.ones(rows, bool)


def _read_into(masks: RleMasks, row: int, text: bytes, height: int, width: int) -> None:
    from pycocotools import mask as codec

    segmentation = _parsed(text)
    if isinstance(segmentation, Rle):
        (height, width), written = segmentation.size, segmentation.counts
        given = written.encode() if isinstance(written, str) else written
        runs = rle.checked_runs(given, height, width)
        counts = given if isinstance(given, bytes) else rle.encode(runs, height, width)
        masks.has_empty_runs[row] = 0 in runs[1:]
    elif parts := _polygons(segmentation or [], height, width):
        counts = codec.merge(codec.frPyObjects(parts, height, width))["counts"]
    else:
        return
    counts = counts.replace(b"\\", b"\\\\")
    masks.span[row], masks.size[row] = (len(masks.chunks), 0, len(counts)), (height, width)
    masks.chunks.append(counts)
    (mask,) = masks.encoded(np.array([row]))
    left, top, box_width, box_height = codec.toBbox(mask).tolist()
    masks.area[row] = codec.area(mask)
    masks.bounds[row] = left, top, left + box_width, top + box_height


def _parsed(text: bytes) -> Any:
    try:
        return None if text in (b"{}", b'""') else _decode(text)
    except (msgspec.DecodeError, ValueError, RecursionError):
        found = short_repr(text[:80].decode(errors="replace"))
        raise BadMaskError(f"{found} is neither polygons of finite numbers nor RLE") from None


def _polygons(parts: list[Any], height: int, width: int) -> list[list[float]]:
    """The polygons, except those with fewer than three points, which cover no pixels."""
    if all(type(part) is float for part in parts):
        parts = [parts]  # one polygon, without the list around it
    for part in parts:
        if type(part) is float or (len(part) % 2 and len(part) > 6):
            raise BadMaskError(f"the polygon {short_repr(part)} is not a list of x, y pairs")
    polygons = [part for part in parts if len(part) >= 6]
    for polygon in polygons:
        _check_polygon(np.reshape(polygon, (-1, 2)), height, width)
    return polygons


def _check_polygon(points: np.ndarray, height: int, width: int) -> None:
    side = max(height, width)
    if not height * width > 0:
        raise BadMaskError(
            "a polygon needs its image's width and height", "Add them to the ground truth's images."
        )
    if height * width > rle.MOST_PIXELS or side > LONGEST_SIDE:
        limit = f"the limit is {rle.MOST_PIXELS:,} pixels, and {LONGEST_SIDE:,} a side"
        raise BadMaskError(f"its image is {width} x {height}, and {limit}", "Cut it into tiles.")
    if not np.abs(points).max() <= FARTHEST * max(side, 100):  # NaN is not
        raise BadMaskError(f"a polygon reaches far outside its {width} x {height} image")
    if np.abs(points - np.roll(points, 1, axis=0)).max(axis=1).sum() > LONGEST_OUTLINE:
        raise BadMaskError(f"a polygon's outline is over {LONGEST_OUTLINE:,} pixels long")


def read_masks_on_images(
    raw: RawAnnotations, image: np.ndarray, wanted: np.ndarray, images: Images, runtime: Runtime
) -> tuple[RleMasks, np.ndarray]:
    due = images.size.take(image, axis=0)
    due[~wanted] = -1
    masks, absent = read_masks(raw, due, runtime)
    drawn = wanted & (masks.size[:, 0] > 0)
    if not images.size.all():  # where the truth gives no size, the image's masks must agree
        sizing = drawn & (due == 0).any(axis=1)
        images.size[image[sizing]] = masks.size[sizing]
        for theirs in raw.ranks.gather("image sizes", images.size.copy()):
            images.size[theirs.all(axis=1)] = theirs[theirs.all(axis=1)]
        due = images.size.take(image, axis=0)
    wrong = drawn & ((masks.size[:, 0] != due[:, 0]) | (masks.size[:, 1] != due[:, 1]))
    if wrong.any():
        row = int(wrong.argmax())
        raise raw.error(
            row,
            f"the mask's size is {masks.size[row].tolist()}, and the image's height and width "
            f"are {due[row].tolist()} ({counted(int(wrong.sum()), 'mask')} of a wrong size).",
            "Resize masks to the original image before encoding them.",
        )
    return masks, absent
