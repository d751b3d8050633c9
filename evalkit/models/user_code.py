"""Running the user's code, and tracing its errors back to the user's files."""

import os
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from evalkit.errors import InputError

PACKAGE_FOLDER = f"{Path(__file__).parents[1]}{os.sep}"
LONGEST_REASON = 400  # characters


@contextmanager
def users_code(file: str, doing: str, fix: str) -> Iterator[None]:
    """Raise any failure in the block as an `InputError`, since it is the model's and not evalkit's.

    The message says that `doing` failed. It names the last line of the user's that ran, or `file`
    if there is none.
    """
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise _as_input_error(error, file, doing, fix) from error


def is_users_file(path: str) -> bool:
    """Whether a file belongs neither to Python, nor to evalkit, nor to a library."""
    if "site-packages" in path or "dist-packages" in path:
        return False
    if path.startswith((PACKAGE_FOLDER, sysconfig.get_path("stdlib"))):
        return False
    return os.path.isfile(path)


def describe_error(error: BaseException, longest: int) -> str:
    """The error's type and message on one line, with the message cut to `longest` characters."""
    message = " ".join(str(error).split())
    return f"{type(error).__name__}: {message[:longest]}"


def _as_input_error(error: BaseException, file: str, doing: str, fix: str) -> InputError:
    frames = traceback.extract_tb(error.__traceback__)
    users_frames = [frame for frame in frames if is_users_file(frame.filename)]
    place = ""
    quoted_line = ""
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        file = _from_working_folder(error.filename)
        place = f"line {error.lineno}"
    elif users_frames:
        frame = users_frames[-1]
        file = _from_working_folder(frame.filename)
        place = f"line {frame.lineno}"
        if frame.line:
            quoted_line = f" at `{frame.line}`"
    problem = f"{doing} failed{quoted_line}: {describe_error(error, LONGEST_REASON)}"
    return InputError(problem, file=file, record=place, fix=fix)


def _from_working_folder(path: str) -> str:
    return path.removeprefix(os.getcwd() + os.sep)
