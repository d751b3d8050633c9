"""Opening users' files, with the operating system's errors put in their terms."""

import mmap
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from evalkit.errors import InputError, counted, nearest, short_list
from evalkit.warning_codes import ReportWarning, make_warning

Content = bytes | mmap.mmap
GZIP_MARK = b"\x1f\x8b"
MOST_BYTES = 8 << 30  # of anything that is decompressed
MOST_EXPANSION = 200  # results shrink about tenfold
ALWAYS_EXPANDED = 64 << 20  # bytes
MOST_VISITS = 100  # of one folder, through links
PART_BYTES = 1 << 22
FILES_AT_ONCE = 1024  # of a folder, between two reports of progress


@contextmanager
def reading(path: str) -> Iterator[None]:
    """Turn the system's errors within the block into refusals of this path."""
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


def stored_bytes(path: str) -> Content:
    """A file's bytes: memory-mapped if it is on disk, or read to their end if it is a pipe."""
    with reading(path), open(path, "rb") as file:
        with suppress(OSError, ValueError):
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return file.read()


def release_pages(content: Content) -> None:
    """Take a mapped file out of the process's memory. Pages come back if they are read again."""
    if isinstance(content, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        content.madvise(mmap.MADV_DONTNEED)


def expansion_limit(size: int) -> int:
    """The most bytes that a compressed file of this size may hold."""
    return min(max(MOST_EXPANSION * size, ALWAYS_EXPANDED), MOST_BYTES)


def decompressed(content: Content, path: str) -> bytes:
    """The content of a gzip file."""
    import gzip
    import io
    import zlib

    room = expansion_limit(len(content))
    parts: list[bytes] = []
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(content)) as file:
            while part := file.read(PART_BYTES):
                if len(parts) * PART_BYTES > room:
                    raise InputError(
                        f"it expands to over {room >> 20:,} MiB, beyond the limit for its size.",
                        file=path,
                        fix="If that is right, decompress it first.",
                    )
                parts.append(part)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"its gzip data is damaged ({error}).", file=path, fix="Save it again."
        ) from None
    return b"".join(parts)


def files_under(folder: str, suffixes: tuple[str, ...]) -> list[str]:
    """The paths of the files with one of these endings: at any depth, sorted, and not hidden."""
    with reading(folder):
        return sorted(_walk(folder, suffixes, frozenset(), Counter()))


def _walk(
    folder: str, suffixes: tuple[str, ...], ancestors: frozenset[str], visits: Counter[str]
) -> list[str]:
    """Links to folders are followed, except back up to one that holds the walk's own path."""
    real_path = os.path.join(os.path.realpath(folder), "")
    if any(ancestor.startswith(real_path) for ancestor in ancestors):
        return []
    visits[real_path] += 1
    if visits[real_path] > MOST_VISITS:  # folders that link to each other have countless paths
        problem = f"links lead to this folder by over {MOST_VISITS} paths."
        raise InputError(problem, file=folder, fix="Remove the links between the folders.")
    paths = []
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith((".", "__MACOSX")):
                continue
            if entry.is_dir():
                paths += _walk(entry.path, suffixes, ancestors | {real_path}, visits)
            elif entry.name.lower().endswith(suffixes):
                paths.append(entry.path)
    return paths


def relative_paths(paths: Iterable[str], folder: str) -> list[str]:
    """The paths as seen from the folder, with forward slashes on every system."""
    prefix = os.path.join(folder, "")
    relative = (
        path[len(prefix) :] if path.startswith(prefix) else os.path.relpath(path, folder)
        for path in paths
    )
    return [path.replace(os.sep, "/") for path in relative]


def names_under(folder: str, suffixes: tuple[str, ...]) -> list[str]:
    """As `files_under`, but relative to the folder."""
    return sorted(relative_paths(files_under(folder, suffixes), folder))


def unused_file_warnings(files: list[str], reason: str, fix: str) -> list[ReportWarning]:
    """For the files of a folder that look like input and were not read."""
    if not files:
        return []
    message = f"Left out {counted(len(files), 'file')} ({short_list(files, 3)}): {reason}. {fix}"
    return [make_warning("unused_files", message)]
