"""COCO records, decoded a piece of the file at a time and packed into rows of bytes.

Nothing here imports NumPy, so workers can be decoding while the parent still imports it.
"""

import re
import struct
from array import array as typed_array
from collections.abc import Callable
from math import nan
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Raw, Struct

from evalkit.readers.files import release
from evalkit.readers.instance_formats import Shape

PIECE_BYTES = 1 << 17  # the records of one piece stay in the processor's cache
NO_ID = -(1 << 63)
NO_SEGMENTATION = Raw(b"null")

# Row layouts, in the notation that `struct` and NumPy share.
COMMON_FIELDS = [("image", "q"), ("category", "q"), ("box", "4d")]
OBJECT_FIELDS = [*COMMON_FIELDS, ("area", "d"), ("crowd", "q"), ("id", "q")]
MARKS = ("ignore", "difficult")
OBJECT_FIELDS += [(mark, "?") for mark in MARKS]
DETECTION_FIELDS = [*COMMON_FIELDS, ("score", "d")]
# How many bytes a segmentation takes. With a size they are compressed run lengths; else JSON.
SEGMENTATION_FIELDS = [("length", "q"), ("size", "2q")]


class Box(Struct, array_like=True, forbid_unknown_fields=True, frozen=True, gc=False):
    x: float
    y: float
    width: float
    height: float


NO_BOX = Box(nan, nan, nan, nan)  # JSON has no NaN, so NaN can stand for "not given"


class Object(Struct, gc=False):
    image_id: int
    category_id: int
    bbox: Box = NO_BOX
    area: float = nan
    iscrowd: int | bool = 0
    id: int = NO_ID
    ignore: int | bool = 0
    difficult: int | bool = 0


class PosedObject(Object, gc=False):
    keypoints: tuple[float, ...] = ()
    num_keypoints: int = -1


class SegmentedObject(Object, gc=False):
    segmentation: Raw = NO_SEGMENTATION


class Detection(Struct, gc=False):
    image_id: int
    category_id: int
    score: float
    bbox: Box = NO_BOX


class SegmentedDetection(Detection, gc=False):
    segmentation: Raw = NO_SEGMENTATION


class PosedDetection(Detection, gc=False):
    keypoints: tuple[float, ...] = ()


class Size(Struct, array_like=True, forbid_unknown_fields=True, gc=False):
    height: Annotated[int, Meta(ge=0)]
    width: int


class CompressedRle(Struct, gc=False):
    size: Size
    counts: str


class RleDetection(Detection, kw_only=True, gc=False):
    """What nearly every model writes, so it is worth a shorter way."""

    segmentation: CompressedRle


class Piece(Struct):
    rows: bytes
    segmentation_rows: bytes = b""
    segmentations: bytes = b""
    point_rows: bytes = b""  # two integers each: how many numbers, and num_keypoints or -1
    points: bytes = b""


def _packer(fields: list[tuple[str, str]]) -> Callable[..., bytes]:
    return struct.Struct("=" + "".join(code for _, code in fields)).pack


def pack(records: list[Any]) -> Piece:
    """Records of one type as a piece. Raises ValueError or struct.error if they do not fit."""
    if not records:
        return Piece(b"")
    if isinstance(records[0], Object):
        row = _packer(OBJECT_FIELDS)
        rows = [
            row(r.image_id, r.category_id, (b := r.bbox).x, b.y, b.width, b.height,
                r.area, r.iscrowd, r.id, r.ignore, r.difficult)
            for r in records
        ]  # fmt: skip
    else:
        row = _packer(DETECTION_FIELDS)
        rows = [
            row(r.image_id, r.category_id, (b := r.bbox).x, b.y, b.width, b.height, r.score)
            for r in records
        ]
    if hasattr(records[0], "keypoints"):
        counts = [n for r in records for n in (len(r.keypoints), getattr(r, "num_keypoints", -1))]
        points = typed_array("d", [number for r in records for number in r.keypoints])
        return Piece(
            b"".join(rows),
            point_rows=struct.pack(f"{len(counts)}q", *counts),
            points=points.tobytes(),
        )
    if not hasattr(records[0], "segmentation"):
        return Piece(b"".join(rows))
    return Piece(b"".join(rows), *_pack_segmentations([r.segmentation for r in records]))


def _pack_segmentations(segmentations: list[Any]) -> tuple[bytes, bytes]:
    row = _packer(SEGMENTATION_FIELDS)
    if isinstance(segmentations[0], Raw):
        return b"".join([row(len(s), -1, -1) for s in segmentations]), b"".join(segmentations)
    rows = [row(len(s.counts), (size := s.size).height, size.width) for s in segmentations]
    return b"".join(rows), "".join([s.counts for s in segmentations]).encode("ascii")


def record_types(truth: bool, shape: Shape) -> list[type]:
    """The types to try on a piece, the most general last."""
    if shape == "keypoints":
        return [PosedObject if truth else PosedDetection]
    if truth:
        return [SegmentedObject if shape == "masks" else Object]
    return [RleDetection, SegmentedDetection] if shape == "masks" else [Detection]


def cut_into_pieces(array: Any) -> list[tuple[int, int]] | None:
    """Spans of whole records in the bytes of a JSON array; None if it is not one of objects.

    Cuts are made where one record seems to end and the next to begin with the same key. The first
    piece starts rightly, so if it decodes it ends rightly, and so on to the last.
    """
    opening = re.compile(rb'\s*\[\s*(\{\s*("\w+"))').match(array)
    tail = bytes(array[-4096:])
    if not opening or not tail.rstrip().endswith(b"]"):
        return None
    boundary = re.compile(rb"\}\s*,\s*(\{)\s*" + opening[2])
    spans, start = [], opening.start(1)
    while cut := boundary.search(array, start + PIECE_BYTES):
        spans.append((start, cut.start() + 1))
        start = cut.start(1)
        if len(spans) % 64 == 0:
            release(array, 0, start)
    release(array, 0, len(array))
    return [*spans, (start, len(array) - len(tail) + tail.rindex(b"]"))]


def piece_decoder(array: Any, types: list[type]) -> Callable[[tuple[int, int]], Piece]:
    """A function from a span of the array to its piece. It may raise OddRecordError."""
    decoders = [msgspec.json.Decoder(list[kind]) for kind in types]  # type: ignore[valid-type]

    def decode(span: tuple[int, int]) -> Piece:
        text = b"".join((b"[", memoryview(array)[span[0] : span[1]], b"]"))
        release(array, *span)
        for decoder in decoders:
            try:
                return pack(decoder.decode(text))
            except (msgspec.DecodeError, ValueError, RecursionError, struct.error):
                continue
        raise OddRecordError

    return decode


class OddRecordError(Exception):
    """The quick path cannot read this file; the lenient one will, or will say why not."""
