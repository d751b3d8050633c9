"""Opening users' files, with the operating system's errors put in their terms."""

import json
import mmap
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

import msgspec

from evalkit.errors import InputError, NoExamplesError, counted, nearest, short_list
from evalkit.warning_codes import ReportWarning, make_warning

Content = bytes | mmap.mmap
PEEK_BYTES = 1 << 14
GZIP_MARK = b"\x1f\x8b"
MOST_BYTES = 8 << 30  # of anything that is decompressed
MOST_EXPANSION, ALWAYS_EXPANDED = 200, 64 << 20  # results shrink about tenfold
_PIPES: list[dict[str, bytes]] = []
_ENCODING: ContextVar[str | None] = ContextVar("encoding", default=None)


@contextmanager
def reading(path: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        folder = os.path.dirname(path) or "."
        siblings = sorted(os.listdir(folder)) if os.path.isdir(folder) else []
        fix = nearest(os.path.basename(path), siblings) if siblings else "Check the path."
        raise InputError("there is no such file.", file=path, fix=fix) from None
    except OSError as error:
        reason = error.strerror or str(error)
        raise InputError(f"cannot be read: {reason}.", file=path, fix="Check the path.") from None


@contextmanager
def remembering_pipes() -> Iterator[None]:
    """A pipe can be read only once. Within this block, reading it again gives the same bytes."""
    _PIPES.append({})
    try:
        yield
    finally:
        _PIPES.pop()


@contextmanager
def text_encoding(name: str | None) -> Iterator[None]:
    """Within this block, text files are in this encoding. None stands for Unicode."""
    token = _ENCODING.set(name)
    try:
        yield
    finally:
        _ENCODING.reset(token)


def given_encoding() -> str | None:
    return _ENCODING.get()


def encoding_of(data: bytes) -> str:
    """The one that --encoding names, or else UTF-8, -16 or -32, with or without a BOM."""
    return given_encoding() or json.detect_encoding(data)


def _stored_bytes(path: str) -> Content:
    """The file's bytes, memory-mapped if it is on disk."""
    pipes = _PIPES[0] if _PIPES else {}
    if path not in pipes:
        with reading(path), open(path, "rb") as file:
            with suppress(OSError, ValueError):
                return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            pipes[path] = file.read()
    return pipes[path]


def read_content(path: str) -> Content:
    """The bytes of a file or pipe, decompressed."""
    content = _stored_bytes(path)
    if content[:2] == GZIP_MARK:
        content = _decompressed(content, path)
    if not len(content):
        raise NoExamplesError("the file is empty.", file=path, fix="Check the step that wrote it.")
    return content


def expansion_limit(size: int) -> int:
    """The most bytes that a compressed file of this size may hold."""
    return min(max(MOST_EXPANSION * size, ALWAYS_EXPANDED), MOST_BYTES)


def _decompressed(content: Content, path: str) -> bytes:
    import gzip
    import io
    import zlib

    room, parts = expansion_limit(len(content)), []
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(content)) as file:
            while part := file.read(1 << 22):
                parts.append(part)
                if len(parts) << 22 > room + (1 << 22):
                    problem = (
                        f"it expands to over {room >> 20:,} MiB, beyond the limit for its size."
                    )
                    raise InputError(
                        problem, file=path, fix="If that is right, decompress it first."
                    )
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"its gzip data is damaged ({error}).", file=path, fix="Save it again."
        ) from None
    return b"".join(parts)


def read_start(path: str) -> bytes:
    """Enough of a file to recognise it by."""
    start = _stored_bytes(path)[:PEEK_BYTES]
    if start[:2] == GZIP_MARK:
        import zlib

        with suppress(zlib.error):
            return zlib.decompressobj(31).decompress(start, PEEK_BYTES)
    return start


def files_under(folder: str, suffixes: tuple[str, ...]) -> list[str]:
    """At any depth, sorted, and without hidden files."""

    def fail(error: OSError) -> None:
        raise error

    found = []
    with reading(folder):
        for parent, folders, files in os.walk(folder, onerror=fail, followlinks=True):
            folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
            wanted = (name for name in files if name[0] != "." and name.lower().endswith(suffixes))
            found += [os.path.join(parent, name) for name in wanted]
    return sorted(found)


def relative_paths(paths: Iterable[str], folder: str) -> list[str]:
    """With forward slashes on every system."""
    return [os.path.relpath(path, folder).replace(os.sep, "/") for path in paths]


def names_under(folder: str, suffixes: tuple[str, ...]) -> list[str]:
    """As `files_under`, but relative to the folder."""
    return sorted(relative_paths(files_under(folder, suffixes), folder))


def unused_file_warnings(files: list[str], reason: str, fix: str) -> list[ReportWarning]:
    """For the files of a folder that look like input and were not read."""
    if not files:
        return []
    message = f"Left out {counted(len(files), 'file')} ({short_list(files, 3)}): {reason}. {fix}"
    return [make_warning("unused_files", message)]


def read_text(path: str) -> str:
    """A small file, which may be empty."""
    return decode_text(_stored_bytes(path), path)


def decode_text(content: Content, path: str) -> str:
    data = bytes(content)
    try:
        return data.decode(encoding_of(data))
    except UnicodeDecodeError as error:
        raise InputError(
            f"this is not {given_encoding() or 'Unicode'} text (byte {error.start:,} is "
            f"0x{data[error.start]:02x}).",
            file=path,
            fix="Save it as UTF-8, or name its encoding: Excel's CSV in Western languages needs "
            "--encoding cp1252.",
        ) from None


def decode_json(content: Content, path: str) -> Any:
    """Any JSON, also with the NaN and Infinity that Python writes."""
    try:
        return msgspec.json.decode(memoryview(content))
    except (ValueError, RecursionError, msgspec.DecodeError):
        text = decode_text(content, path)
    try:
        return _documents(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"this is not valid JSON: {error.msg.removesuffix(' at')}.",
            file=path,
            record=f"line {error.lineno:,}, column {error.colno:,}",
            fix="If the file was cut short, write it again with json.dump.",
        ) from None
    except (ValueError, RecursionError):
        problem = "the JSON is nested too deeply, or holds a number of thousands of digits."
        raise InputError(problem, file=path, fix="Check that it is the right file.") from None


def _documents(text: str) -> Any:
    """One document; or, for JSON Lines, the list of them."""
    decoder, space, end = json.JSONDecoder(), re.compile(r"\s*"), 0
    documents: list[Any] = []
    while (start := space.match(text, end).end()) < len(text) or not documents:  # type: ignore[union-attr]
        if documents and "\n" not in text[end:start] and "\r" not in text[end:start]:
            raise json.JSONDecodeError("Extra data", text, start)
        document, end = decoder.raw_decode(text, start)
        documents.append(document)
    return documents if len(documents) > 1 else documents[0]
