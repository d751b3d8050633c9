"""A user's model, and tracing its errors back to the user's own code."""

import os
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from evalkit.errors import InputError

ModelInputs = tuple[tuple[Any, ...], dict[str, Any]]  # positional and keyword arguments


class Model(Struct, frozen=True):
    kind: Literal["module", "exported", "torchscript", "onnx"]
    file: str
    name: str
    network: Any  # a torch module or an exported program; for ONNX, None
    example_inputs: ModelInputs | None = None


@contextmanager
def users_code(file: str, doing: str, fix: str) -> Iterator[None]:
    """Whatever goes wrong inside is the model's fault: bad input, not a bug in evalkit."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if is_users_file(f.filename)]
        place, source = "", ""
        if isinstance(error, SyntaxError) and error.filename and error.lineno:
            file, place = _short(error.filename), f"line {error.lineno}"
        elif frames:
            file, place = _short(frames[-1].filename), f"line {frames[-1].lineno}"
            source = f" at `{frames[-1].line}`" if frames[-1].line else ""
        reason = " ".join(str(error).split())[:400]
        problem = f"{doing} failed{source}: {type(error).__name__}: {reason}"
        raise InputError(problem, file=file, record=place, fix=fix) from error


def is_users_file(path: str) -> bool:
    """Whether a file belongs neither to Python, nor to evalkit, nor to a library."""
    ours = f"{Path(__file__).parents[1]}{os.sep}"
    installed = "site-packages" in path or "dist-packages" in path
    return (
        os.path.isfile(path)
        and not installed
        and not path.startswith((ours, sysconfig.get_path("stdlib")))
    )


def _short(path: str) -> str:
    return path.removeprefix(os.getcwd() + os.sep)
