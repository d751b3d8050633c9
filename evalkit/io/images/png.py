"""The usual label map, an 8-bit grey or palette PNG, decoded quicker than Pillow can."""

import struct
from collections.abc import Iterator
from itertools import groupby

import deflate
import numpy as np

from evalkit import _native

SIGNATURE = b"\x89PNG\r\n\x1a\n"
MODES = {0: "L", 3: "P"}  # by colour type, under Pillow's names
MOST_PIXELS = 1 << 26  # larger images are left to Pillow, which has a limit of its own
ANIMATION = {b"acTL", b"fcTL", b"fdAT"}


def decode_usual_png(content: bytes) -> tuple[np.ndarray, str, list[int] | None] | None:
    """Pixels, mode and palette, by the native core. None for any other or any broken file."""
    chunks = list(_chunks(memoryview(content))) if content.startswith(SIGNATURE) else []
    order = [kind for kind, _ in groupby(kind for kind, _ in chunks)]
    critical = [kind for kind, _ in chunks if kind[:1].isupper() and kind != b"IDAT"]
    if order[:1] != [b"IHDR"] or order.count(b"IDAT") != 1 or len(chunks[0][1]) != 13:
        return None
    width, height, depth, colour, *methods = struct.unpack(">IIBBBBB", chunks[0][1])
    mode = MODES.get(colour)
    if mode is None or depth != 8 or any(methods) or not 0 < width * height <= MOST_PIXELS:
        return None
    palette = list(dict(chunks).get(b"PLTE", b"")) if mode == "P" else None
    if palette is None:
        is_complete = critical == [b"IHDR", b"IEND"]
    else:
        is_complete = critical == [b"IHDR", b"PLTE", b"IEND"] and len(palette) in range(3, 769, 3)
        is_complete = is_complete and order.index(b"PLTE") < order.index(b"IDAT")
    if not is_complete or ANIMATION.intersection(order):
        return None
    pixels = _pixels(b"".join(data for kind, data in chunks if kind == b"IDAT"), width, height)
    return None if pixels is None else (pixels, mode, palette)


def _chunks(content: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """Each one's type and data, up to the end of the image or to the first that is damaged."""
    start, kind = len(SIGNATURE), b""
    while kind != b"IEND" and start + 12 <= len(content):
        length, kind = struct.unpack_from(">I4s", content, start)
        stop = start + 8 + length
        checksum = deflate.crc32(content[start + 4 : stop]).to_bytes(4)
        if content[stop : stop + 4] != checksum or not kind.isalpha():
            return
        yield kind, content[start + 8 : stop]
        start = stop + 4


def _pixels(compressed: bytes, width: int, height: int) -> np.ndarray | None:
    size = height * (width + 1)  # each row begins with the number of its filter
    try:
        rows = deflate.zlib_decompress(compressed, size)
    except deflate.DeflateError:
        return None
    if len(rows) != size or not _native.kernels.unfilter_png(rows, width):
        return None
    return np.frombuffer(rows, np.uint8).reshape(height, width + 1)[:, 1:]
