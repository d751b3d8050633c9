"""What kind of thing a source is, by its content. Every reader recognises its input here."""

import json
import os
import re
import sys
from functools import cached_property
from typing import Literal

from evalkit.errors import short_repr
from evalkit.io.files import decode_text, files_under, read_content, read_start
from evalkit.io.sources import InMemorySource, Source

Kind = Literal[
    "memory",
    "folder",
    "image",
    "npy",
    "zip",
    "pickle",
    "safetensors",
    "parquet",
    "json",
    "xml",
    "text",
]
ARRAY_KINDS: tuple[Kind, ...] = ("memory", "npy", "zip", "pickle", "safetensors")
TEXT_KINDS: tuple[Kind, ...] = ("json", "xml", "text")
SIGNATURES: dict[Kind, bytes] = {
    "npy": rb"\x93NUMPY",
    "zip": rb"PK\x03\x04",  # .npz, and .pt
    "pickle": rb"\x80",  # also torch's older format
    "safetensors": rb"....\0\0\0\0\{",
    "parquet": rb"PAR1",
    "image": rb"\x89PNG|II\*\0|MM\0\*|GIF8|\xff\xd8\xff|BM....\0\0\0\0",
}
DESCRIPTIONS: dict[Kind, str] = {
    "memory": "data in memory",
    "folder": "a folder",
    "image": "an image",
    "npy": "a NumPy array",
    "zip": "a zip archive",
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
        return self._start.decode(json.detect_encoding(self._start), errors="replace").lstrip()

    @cached_property
    def kind(self) -> Kind:
        if isinstance(self.source, InMemorySource):
            return "memory"
        if os.path.isdir(self.path):
            return "folder"
        # The length that begins a safetensors file can look like any other signature.
        for kind in sorted(SIGNATURES, key=lambda kind: kind != "safetensors"):
            if re.match(SIGNATURES[kind], self._start, re.DOTALL):
                return kind
        if re.match(JSON_START, self.text):
            return "json"
        return "xml" if self.text.startswith("<") else "text"

    def description(self) -> str:
        """For a refusal: what the source appears to be."""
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
