"""An input, and everything that can be asked of it: its bytes, its text, its kind, its name."""

import io
import json
import os
import re
import stat
import sys
from collections import Counter
from contextlib import suppress
from functools import cached_property
from typing import Any

import msgspec

from evalkit.errors import InputError, NoExamplesError, counted, short_list, short_repr
from evalkit.io.files import GZIP_MARK, Content, decompressed, files_under, stored_bytes
from evalkit.io.json_text import parse_json
from evalkit.io.kinds import DESCRIPTIONS, Kind, binary_kind, text_kind

PEEK_BYTES = 1 << 14
CHANGED_FIX = "Wait until the step that writes it has finished, and run evalkit again."

Version = tuple[int, int]  # a file's size, and when it was last written


class Source:
    """A file, a folder or a pipe. Every reader takes its input from here."""

    value: Any = None  # of an `InMemorySource`

    def __init__(self, path: str, encoding: str | None = None) -> None:
        """`path` is as it was typed. Without an `encoding`, text is UTF-8, -16 or -32."""
        self.path = path
        self.encoding = encoding
        self._piped: bytes | None = None  # a pipe can be read only once
        self._versions: dict[str, Version] = {}  # of this file and those it holds, when first read

    def __str__(self) -> str:
        return self.path

    @property
    def display_name(self) -> str:
        """What reports call it. It has no folders, which are private to this machine."""
        return display_name(self.path)

    def at(self, path: str) -> "Source":
        """A file that this source holds or points to. It has the same encoding."""
        if path == self.path:
            return self
        inner = Source(path, self.encoding)
        inner._versions = self._versions
        return inner

    def check_unchanged(self) -> None:
        """Refuse a file that was written since it was first read, as it may be in use still."""
        version = _version_of(self.path)
        if version is not None and self._versions.setdefault(self.path, version) != version:
            problem = "it changed while evalkit was reading it."
            raise InputError(problem, file=self.path, fix=CHANGED_FIX)

    def is_same(self, other: "Source") -> bool:
        """Whether the two are one file, or one object."""
        if isinstance(self, InMemorySource) or isinstance(other, InMemorySource):
            return self.value is other.value
        both_exist = os.path.exists(self.path) and os.path.exists(other.path)
        return both_exist and os.path.samefile(self.path, other.path)

    def content(self) -> Content:
        """The bytes, decompressed. An empty file is refused."""
        content = self._stored_bytes()
        if content[:2] == GZIP_MARK:
            content = decompressed(content, self.path)
        if not len(content):
            fix = "Check the step that wrote it."
            raise NoExamplesError("the file is empty.", file=self.path, fix=fix)
        return content

    def text(self) -> str:
        """The whole text, which may be empty."""
        data = bytes(self.content()) if self.start else b""
        try:
            return data.decode(self.encoding or json.detect_encoding(data))
        except UnicodeDecodeError as error:
            raise InputError(
                f"this is not {self.encoding or 'Unicode'} text (byte {error.start:,} is "
                f"0x{data[error.start]:02x}).",
                file=self.path,
                fix="Save it as UTF-8, or name its encoding: Excel's CSV in Western languages "
                "needs --encoding cp1252.",
            ) from None

    def json(self) -> Any:
        """The JSON document; or, for JSON Lines, the list of them."""
        content = self.content()
        with suppress(ValueError, RecursionError, msgspec.DecodeError):
            return msgspec.json.decode(memoryview(content))
        return parse_json(self.text(), self.path)

    def seekable(self) -> str | io.BytesIO:
        """For libraries that open files themselves: the path, or the bytes of a pipe or gzip."""
        content = self.content()
        return io.BytesIO(content) if isinstance(content, bytes) else self.path

    def files(self, *suffixes: str) -> list[str]:
        """The paths of a folder's files that have one of these endings, at any depth."""
        return [path for path in self._all_files if path.lower().endswith(suffixes)]

    @cached_property
    def start(self) -> bytes:
        """The first bytes of a file, decompressed. They are enough to recognise it by."""
        if os.path.isdir(self.path):
            return b""
        start = self._stored_bytes()[:PEEK_BYTES]
        if start[:2] == GZIP_MARK:
            import zlib

            with suppress(zlib.error):
                return zlib.decompressobj(31).decompress(start, PEEK_BYTES)
        return start

    @cached_property
    def head(self) -> str:
        """`start` as text, without leading space."""
        encoding = self.encoding or json.detect_encoding(self.start)
        return self.start.decode(encoding, errors="replace").lstrip()

    @cached_property
    def kind(self) -> Kind:
        """What it is, judged by its content and not by its name."""
        if os.path.isdir(self.path):
            return "folder"
        kind = binary_kind(self.start)
        if kind == "zip" and "xl/workbook.xml" in self.members:
            return "workbook"
        return kind or text_kind(self.head)

    @cached_property
    def members(self) -> dict[str, int]:
        """The files in a zip archive, with their sizes. A damaged archive has none."""
        import zipfile

        try:
            with zipfile.ZipFile(self.seekable()) as archive:
                return {entry.filename: entry.file_size for entry in archive.infolist()}
        except (zipfile.BadZipFile, NotImplementedError, OSError, ValueError):
            return {}

    def description(self) -> str:
        """For a refusal: what it appears to be."""
        if self.kind == "folder":
            endings = Counter(os.path.splitext(path)[1].lower() for path in self._all_files)
            held = [counted(n, f"{ending} file".strip()) for ending, n in endings.most_common()]
            return f"this is a folder with {short_list(held) or 'no files'}"
        if self.kind in DESCRIPTIONS:
            return f"this is {DESCRIPTIONS[self.kind]}"
        self.content()  # refuses an empty file
        return f"this is text that begins {short_repr(self.text()[:200])}"

    def has_key(self, key: str, after: str = "", within: int = sys.maxsize) -> bool:
        """Whether a JSON file has this key: anywhere, or within some bytes after another key."""
        content = self.content()
        encoding = json.detect_encoding(content[:4]).removesuffix("-sig")

        def spelled(name: str) -> bytes:
            return f'"{name}"'.encode(encoding).removeprefix("".encode(encoding))

        start = content.find(spelled(after)) if after else 0
        stop = min(start + within, len(content))
        return start >= 0 and content.find(spelled(key), start, stop) >= 0

    @cached_property
    def _all_files(self) -> list[str]:
        return files_under(self.path, ("",)) if self.kind == "folder" else []

    def _stored_bytes(self) -> Content:
        """A mapping is not kept, since each holds a file descriptor."""
        if self._piped is not None:
            return self._piped
        self.check_unchanged()
        content = stored_bytes(self.path)
        if isinstance(content, bytes) and not os.path.isfile(self.path):
            self._piped = content
        return content


class InMemorySource(Source):
    """Arrays, tensors or parsed JSON, in any shape that a file could hold them."""

    def __init__(
        self, name: str, value: Any, encoding: str | None = None, is_share: bool = False
    ) -> None:
        """`name` is what messages call it. With `is_share`, each rank has its own part of it."""
        super().__init__(name, encoding)
        self.value = value
        self.is_share = is_share
        self.kind = "memory"
        self.start = b""

    @property
    def display_name(self) -> str:
        """Its name."""
        return self.path

    def check_unchanged(self) -> None:
        """There is no file to check."""

    def json(self) -> Any:
        """The value, which is parsed already."""
        return self.value


def display_name(path: str) -> str:
    """The last part of a path, whichever system wrote it."""
    return re.split(r"[/\\]", os.path.abspath(path).rstrip("/\\"))[-1]


def _version_of(path: str) -> Version | None:
    """What changes when a file is written or replaced. Anything but a file on disk has none."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    return status.st_size, status.st_mtime_ns
