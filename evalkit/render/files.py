"""Output files: checked before the work. Only evalkit's own are replaced, and only as a whole."""

import os
import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress

from evalkit.errors import InputError
from evalkit.render.ownership import refuse_foreign_file


def check_writable(path: str, inputs: Sequence[str], new_start: bytes = b"") -> None:
    """Raise `InputError` if the file cannot be written, or if that would destroy a user's file."""
    folder = os.path.dirname(os.path.realpath(path))
    if not os.path.isdir(folder):
        raise InputError("its folder does not exist.", file=path, fix="Create it first.")
    if os.path.isdir(path) or not os.access(folder, os.W_OK):
        raise InputError("it cannot be written.", file=path, fix="Choose another path.")
    if any(_is_same_file(path, input_path) for input_path in inputs):
        raise InputError("it is one of the inputs.", file=path, fix="Choose another name.")
    refuse_foreign_file(path, new_start)


def _is_same_file(first: str, second: str) -> bool:
    return os.path.exists(first) and os.path.exists(second) and os.path.samefile(first, second)


def check_folder(path: str) -> None:
    """Check that the path is a writable folder, or that one can be made there."""
    nearest = os.path.abspath(path)
    while not os.path.exists(nearest):
        nearest = os.path.dirname(nearest)
    if not os.path.isdir(nearest) or not os.access(nearest, os.W_OK):
        raise InputError(
            "this is not a folder that can be written to.", file=path, fix="Choose another path."
        )


def write_all(documents: Iterable[tuple[str, bytes]]) -> None:
    """Write each path's content. No file is replaced until all are written beside their targets."""
    drafts: dict[str, str] = {}  # by their targets
    path = ""  # the file in hand, which an error names
    try:
        for path, content in documents:
            if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device
                _write(path, content)
            else:
                refuse_foreign_file(path, content)
                target = os.path.realpath(path)
                if target in drafts:
                    problem = "two outputs of this run would be written to it."
                    raise InputError(problem, file=path, fix="Give each its own name.")
                drafts[target] = f"{target}.{os.urandom(6).hex()}.part"  # one for each writer
                _write_draft(drafts[target], target, content)
        for path, draft in drafts.items():
            os.replace(draft, path)
    except OSError as error:
        problem = f"it cannot be written: {error.strerror}."
        raise InputError(problem, file=path, fix="Choose another path.") from None
    finally:
        for draft in drafts.values():
            with suppress(OSError):
                os.remove(draft)


def _write_draft(draft: str, target: str, content: bytes) -> None:
    """The draft gets the permissions of the file that it will replace."""
    os.makedirs(os.path.dirname(target), exist_ok=True)
    _write(draft, content)
    if os.path.exists(target):
        os.chmod(draft, stat.S_IMODE(os.stat(target).st_mode))


def _write(path: str, content: bytes) -> None:
    with open(path, "wb") as file:
        file.write(content)
