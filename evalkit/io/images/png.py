"""The usual label map, an 8-bit grey or palette PNG, decoded quicker than Pillow can.

The terms are those of the PNG specification (ISO/IEC 15948).
"""

import struct
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import deflate
import numpy as np

from evalkit import _native

SIGNATURE = b"\x89PNG\r\n\x1a\n"
HEADER = struct.Struct(">IIBBBBB")
EMPTY_CHUNK_BYTES = 12  # four each for the length, the type and the checksum
MODES = {0: "L", 3: "P"}  # by colour type, under Pillow's names
PALETTE_LENGTHS = range(3, 3 * 256 + 1, 3)
MOST_PIXELS = 1 << 26  # larger images are left to Pillow, which has a limit of its own
ANIMATION = {b"acTL", b"fcTL", b"fdAT"}


class UsualPng(NamedTuple):
    """An image as Pillow would give it."""

    pixels: np.ndarray
    mode: str
    palette: list[int] | None


def decode_usual_png(content: bytes) -> UsualPng | None:
    """The image, decoded by the native core. It is None for any other or any broken file."""
    if not content.startswith(SIGNATURE):
        return None
    chunks = list(_chunks(memoryview(content)))
    if not chunks or chunks[0][0] != b"IHDR" or len(chunks[0][1]) != HEADER.size:
        return None
    width, height, depth, colour_type, *methods = HEADER.unpack(chunks[0][1])
    mode = MODES.get(colour_type)
    if mode is None or depth != 8 or any(methods) or not 0 < width * height <= MOST_PIXELS:
        return None
    if not _has_usual_chunks([kind for kind, _ in chunks], has_palette=mode == "P"):
        return None
    palette = None
    if mode == "P":
        palette = list(dict(chunks)[b"PLTE"])
        if len(palette) not in PALETTE_LENGTHS:
            return None
    compressed = b"".join(data for kind, data in chunks if kind == b"IDAT")
    pixels = _pixels(compressed, width, height)
    return None if pixels is None else UsualPng(pixels, mode, palette)


def _chunks(content: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """The type and data of each chunk, up to the end of the image or to the first damaged one."""
    start = len(SIGNATURE)
    kind = b""
    while kind != b"IEND" and start + EMPTY_CHUNK_BYTES <= len(content):
        length, kind = struct.unpack_from(">I4s", content, start)
        stop = start + 8 + length
        checksum = deflate.crc32(content[start + 4 : stop]).to_bytes(4)
        if content[stop : stop + 4] != checksum or not kind.isalpha():
            return
        yield kind, content[start + 8 : stop]
        start = stop + 4


def _has_usual_chunks(kinds: list[bytes], has_palette: bool) -> bool:
    """Whether the chunks make up one complete still image, with its data in one stretch."""
    stretches = [kind for kind, _ in groupby(kinds)]
    if stretches.count(b"IDAT") != 1 or ANIMATION.intersection(kinds):
        return False
    critical = [kind for kind in kinds if kind[:1].isupper() and kind != b"IDAT"]
    if not has_palette:
        return critical == [b"IHDR", b"IEND"]
    return critical == [b"IHDR", b"PLTE", b"IEND"] and kinds.index(b"PLTE") < kinds.index(b"IDAT")


def _pixels(compressed: bytes, width: int, height: int) -> np.ndarray | None:
    size = height * (width + 1)  # each row begins with the number of its filter
    try:
        rows = deflate.zlib_decompress(compressed, size)
    except deflate.DeflateError:
        return None
    if len(rows) != size or not _native.kernels.unfilter_png(rows, width):
        return None
    return np.frombuffer(rows, np.uint8).reshape(height, width + 1)[:, 1:]
