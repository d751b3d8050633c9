"""Output files: checked before the work. Only evalkit's own are replaced, and only as a whole."""

import os
import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress

from evalkit.errors import InputError
from evalkit.render.ownership import refuse_foreign_file


def check_writable(path: str, inputs: Sequence[str]) -> None:
    folder = os.path.dirname(os.path.realpath(path))
    if not os.path.isdir(folder):
        raise InputError("its folder does not exist.", file=path, fix="Create it first.")
    if os.path.isdir(path) or not os.access(folder, os.W_OK):
        raise InputError("it cannot be written.", file=path, fix="Choose another path.")
    if os.path.exists(path) and any(
        os.path.exists(i) and os.path.samefile(i, path) for i in inputs
    ):
        raise InputError("it is one of the inputs.", file=path, fix="Choose another name.")
    refuse_foreign_file(path)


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
    """Every file is written beside its target before any target is replaced."""
    drafts: dict[str, str] = {}
    path = ""
    try:
        for path, content in documents:
            if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device
                with open(path, "wb") as file:
                    file.write(content)
                continue
            refuse_foreign_file(path)
            target = os.path.realpath(path)
            os.makedirs(os.path.dirname(target), exist_ok=True)
            drafts[target] = draft = f"{target}.{os.getpid()}.part"
            with open(draft, "wb") as file:
                file.write(content)
            if os.path.exists(target):
                os.chmod(draft, stat.S_IMODE(os.stat(target).st_mode))
        for path, draft in drafts.items():
            os.replace(draft, path)
    except OSError as error:
        problem = f"it cannot be written: {error.strerror}."
        raise InputError(problem, file=path, fix="Choose another path.") from None
    finally:
        for draft in drafts.values():
            with suppress(OSError):
                os.remove(draft)
