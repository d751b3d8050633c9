"""The kinds of thing that a source can be, and how each begins."""

import re
from typing import Literal

Kind = Literal[
    "memory",
    "folder",
    "image",
    "nifti",
    "npy",
    "zip",
    "workbook",
    "other workbook",
    "pickle",
    "safetensors",
    "parquet",
    "json",
    "xml",
    "text",
]
ARRAY_KINDS: tuple[Kind, ...] = ("memory", "npy", "zip", "pickle", "safetensors")
TEXT_KINDS: tuple[Kind, ...] = ("json", "xml", "text")
TABLE_KINDS: tuple[Kind, ...] = ("text", "json", "parquet", "workbook", "other workbook")
SIGNATURES: dict[Kind, bytes] = {
    "npy": rb"\x93NUMPY",
    "other workbook": rb"\xd0\xcf\x11\xe0|PK\x03\x04.{26}mimetypeapplication/vnd.oasis",
    "zip": rb"PK\x03\x04",  # .npz, and .pt
    "pickle": rb"\x80",  # also torch's older format
    "safetensors": rb"....\0\0\0\0\{",
    "parquet": rb"PAR1",
    "nifti": rb".{344}n\+1\0|....n\+2\0",
    "image": rb"\x89PNG|II[*+]\0|MM\0[*+]|GIF8|\xff\xd8\xff|BM....\0\0\0\0|RIFF....WEBP",
}
DESCRIPTIONS: dict[Kind, str] = {
    "memory": "data in memory",
    "image": "an image",
    "nifti": "a NIfTI volume",
    "npy": "a NumPy array",
    "zip": "a zip archive",
    "workbook": "an Excel workbook",
    "other workbook": "an .xls or .ods workbook, or one with a password",
    "pickle": "a pickle",
    "safetensors": "a safetensors file",
    "parquet": "a Parquet table",
}
JSON_START = r"""\{\s*["}]|\[\s*[-\d\[{"tf\]]"""


def binary_kind(start: bytes) -> Kind | None:
    """The kind whose signature these first bytes have, if any."""
    # The length that begins a safetensors file can look like any other signature.
    for kind in sorted(SIGNATURES, key=lambda kind: kind != "safetensors"):
        if re.match(SIGNATURES[kind], start, re.DOTALL):
            return kind
    return None


def text_kind(head: str) -> Kind:
    """The kind of a text that begins so."""
    if re.match(JSON_START, head):
        return "json"
    return "xml" if head.startswith("<") else "text"
