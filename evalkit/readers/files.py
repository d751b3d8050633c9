"""Opening users' files, with the operating system's errors put in their terms."""

import json
import mmap
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from evalkit.core.errors import InputError, nearest

Content = bytes | mmap.mmap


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


def read_content(path: str) -> Content:
    """The bytes of a file: mapped if it is on disk, read if it is a pipe."""
    with reading(path), open(path, "rb") as file:
        try:
            content: Content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except (OSError, ValueError):
            content = file.read()
    if not len(content):
        raise InputError("the file is empty.", file=path, fix="Check the step that wrote it.")
    return content


def release(content: object, start: int, stop: int) -> None:
    """Let go of the pages of a mapped file that have been read, so that memory stays flat."""
    if isinstance(content, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        first = start - start % mmap.PAGESIZE
        content.madvise(mmap.MADV_DONTNEED, first, stop - first)


def decode_text(content: Content, path: str) -> str:
    data = bytes(content)
    try:
        return data.decode(json.detect_encoding(data))  # UTF-8, -16 or -32, with or without a mark
    except UnicodeDecodeError as error:
        raise InputError(
            f"this is not Unicode text (byte {error.start:,} is 0x{data[error.start]:02x}).",
            file=path,
            fix="Check that it is the right file, and save it as UTF-8.",
        ) from None


def decode_json(content: Content, path: str) -> Any:
    """Any JSON, also with the NaN and Infinity that Python writes."""
    try:
        return msgspec.json.decode(memoryview(content))
    except (ValueError, RecursionError, msgspec.DecodeError):
        text = decode_text(content, path)
    try:
        return json.loads(text)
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
