"""Reading the many small files of a folder, on threads."""

import os
import re
from collections.abc import Iterator, Sequence

from evalkit import _native
from evalkit.compute.runtime import Runtime
from evalkit.compute.threads import map_on_threads
from evalkit.io.files import FILES_AT_ONCE, GZIP_MARK
from evalkit.io.source import Source

OTHER_BLANKS = re.compile(r"[^\S\t\r\n]")  # such as a space that does not break


def contents(folder: Source, paths: Sequence[str], runtime: Runtime) -> Iterator[bytes]:
    """The bytes of each file, decompressed. `folder` may also be the one file itself."""

    def read(path: str) -> bytes:
        file = folder.at(path)
        return bytes(file.content()) if file.start else b""

    for start in range(0, len(paths), FILES_AT_ONCE):
        runtime.progress(f"Reading {folder}", start, len(paths))
        batch = paths[start : start + FILES_AT_ONCE]
        if not _native.enabled() or folder.path in batch:  # a pipe is read by its own source
            yield from map_on_threads(read, batch, runtime.threads)
            continue
        stored = _native.kernels.read_files(list(map(os.fsencode, batch)), runtime.threads)
        for path, content in zip(batch, stored, strict=True):
            yield read(path) if content is None or content.startswith(GZIP_MARK) else content


def texts(folder: Source, paths: Sequence[str], runtime: Runtime) -> Iterator[bytes]:
    """The text of each file as UTF-8, with plain spaces, and lines that end in a line feed."""
    for path, content in zip(paths, contents(folder, paths, runtime), strict=True):
        if not content.isascii() or b"\0" in content:
            content = OTHER_BLANKS.sub(" ", folder.at(path).text()).encode(errors="replace")
        if b"\r" in content:
            content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        yield content
