"""What kind of thing a path holds, by its first bytes."""

import gzip
import os
import zlib
from contextlib import suppress
from typing import Literal

from evalkit.io.files import GZIP_MARK, reading
from evalkit.io.sources import InMemorySource, Source

ARRAY_MARKS = (b"\x93NUMPY", b"PK\x03\x04", b"\x80")
IMAGE_MARKS = (b"\x89PNG", b"II*\x00", b"MM\x00*", b"GIF8", b"\xff\xd8\xff")


Kind = Literal["folder", "image", "array", "text"]


def is_safetensors(start: bytes) -> bool:
    return start[4:9] == b"\0\0\0\0{"


def kind_of(path: Source, pipe: Kind = "text") -> Kind:
    if isinstance(path, InMemorySource):
        return "array"
    if os.path.isdir(path):
        return "folder"
    if os.path.exists(path) and not os.path.isfile(path):
        return pipe  # it cannot be looked into without using it up
    with reading(path), open(path, "rb") as file:
        start = file.read(16)
    if start.startswith(GZIP_MARK):
        with suppress(OSError, EOFError, zlib.error), gzip.open(path) as unpacked:
            start = unpacked.read(16)
    if start.startswith(ARRAY_MARKS) or is_safetensors(start):
        return "array"
    is_bitmap = start[:2] == b"BM" and start[6:10] == bytes(4)
    return "image" if start.startswith(IMAGE_MARKS) or is_bitmap else "text"
