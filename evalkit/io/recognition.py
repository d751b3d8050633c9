"""What kind of thing a source is, by its content. Every reader recognises its input here."""

import io
import json
import os
import re
import sys
from collections import Counter
from functools import cached_property
from typing import Literal

from evalkit.errors import counted, short_list, short_repr
from evalkit.io.files import decode_text, encoding_of, files_under, read_content, read_start
from evalkit.io.sources import InMemorySource, Source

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
    "image": rb"\x89PNG|II\*\0|MM\0\*|GIF8|\xff\xd8\xff|BM....\0\0\0\0|RIFF....WEBP",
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


class Probe:
    """What can be seen of a source without reading all of it."""

    def __init__(self, source: Source) -> None:
        self.source, self.path = source, str(source)
        self.value = source.value if isinstance(source, InMemorySource) else None

    @cached_property
    def _start(self) -> bytes:
        return (
            b""
            if isinstance(self.source, InMemorySource) or os.path.isdir(self.path)
            else read_start(self.path)
        )

    @cached_property
    def text(self) -> str:
        """The beginning of a file, decoded."""
        return self._start.decode(encoding_of(self._start), errors="replace").lstrip()

    @cached_property
    def kind(self) -> Kind:
        if isinstance(self.source, InMemorySource):
            return "memory"
        if os.path.isdir(self.path):
            return "folder"
        # The length that begins a safetensors file can look like any other signature.
        for kind in sorted(SIGNATURES, key=lambda kind: kind != "safetensors"):
            if re.match(SIGNATURES[kind], self._start, re.DOTALL):
                return "workbook" if kind == "zip" and "xl/workbook.xml" in self.members else kind
        if re.match(JSON_START, self.text):
            return "json"
        return "xml" if self.text.startswith("<") else "text"

    @cached_property
    def members(self) -> dict[str, int]:
        """The files in a zip archive, with their sizes. A damaged archive has none."""
        import zipfile

        try:
            with zipfile.ZipFile(self.seekable()) as archive:
                return {entry.filename: entry.file_size for entry in archive.infolist()}
        except (zipfile.BadZipFile, NotImplementedError, OSError, ValueError):
            return {}

    def seekable(self) -> str | io.BytesIO:
        """For libraries that open files themselves: the path, or the bytes of a pipe or gzip."""
        content = read_content(self.path)
        return io.BytesIO(content) if isinstance(content, bytes) else self.path

    def description(self) -> str:
        """For a refusal: what the source appears to be."""
        if self.kind == "folder":
            endings = Counter(os.path.splitext(path)[1].lower() for path in self._all_files)
            held = short_list(
                [counted(n, f"{end} file".strip()) for end, n in endings.most_common()]
            )
            return f"this is a folder with {held or 'no files'}"
        if self.kind in DESCRIPTIONS:
            return f"this is {DESCRIPTIONS[self.kind]}"
        text = decode_text(read_content(self.path), self.path)
        return f"this is text that begins {short_repr(text[:200])}"

    def files(self, *suffixes: str) -> list[str]:
        """Those of a folder, at any depth."""
        return [path for path in self._all_files if path.lower().endswith(suffixes)]

    @cached_property
    def _all_files(self) -> list[str]:
        return files_under(self.path, ("",)) if self.kind == "folder" else []

    def has_key(self, key: str, after: str = "", within: int = sys.maxsize) -> bool:
        """Whether a JSON file has this key: anywhere, or within some bytes after another key."""
        content = read_content(self.path)
        encoding = json.detect_encoding(content[:4]).removesuffix("-sig")

        def spelled(name: str) -> bytes:
            return f'"{name}"'.encode(encoding).removeprefix("".encode(encoding))

        start = content.find(spelled(after)) if after else 0
        return (
            start >= 0 and content.find(spelled(key), start, min(start + within, len(content))) >= 0
        )
