"""What kind of thing a path holds, by its first bytes."""

import os
from typing import Literal

from evalkit.readers.files import reading

ARRAY_MARKS = (b"\x93NUMPY", b"PK", b"\x80")
IMAGE_MARKS = (b"\x89PNG", b"II*\x00", b"MM\x00*", b"BM", b"GIF8", b"\xff\xd8\xff")


def kind_of(path: str) -> Literal["folder", "image", "array", "text"]:
    if os.path.isdir(path):
        return "folder"
    if os.path.exists(path) and not os.path.isfile(path):
        return "text"  # a pipe cannot be looked into without using it up
    with reading(path), open(path, "rb") as file:
        start = file.read(8)
    if start.startswith(ARRAY_MARKS):
        return "array"
    return "image" if start.startswith(IMAGE_MARKS) else "text"
