"""Gates for each task, from evalkit.toml or the [tool.evalkit] table of pyproject.toml."""

import os
from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from evalkit.core.errors import InputError, nearest, show
from evalkit.readers.files import read_text

TASKS = ("classify", "detect", "segment", "speed")


class TaskConfig(Struct, frozen=True):
    gates: list[str] = []
    warn: list[str] = []
    baseline: str | None = None


def find_config() -> str | None:
    """In the working folder or above it, up to the root of the repository."""
    folder = os.getcwd()
    while True:
        own, shared = (os.path.join(folder, name) for name in ("evalkit.toml", "pyproject.toml"))
        if os.path.isfile(own):
            return os.path.relpath(own)
        if (
            os.path.isfile(shared)
            and "evalkit" in read_text(shared)
            and _settings(shared) is not None
        ):
            return os.path.relpath(shared)
        if os.path.exists(os.path.join(folder, ".git")) or folder == os.path.dirname(folder):
            return None
        folder = os.path.dirname(folder)


def _settings(path: str) -> Any:
    import tomllib

    try:
        document = tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"this is not valid TOML: {error}.", file=path, fix="Correct it."
        ) from None
    if "tool" not in document and os.path.basename(path) != "pyproject.toml":
        return document
    tools = document.get("tool")
    return tools.get("evalkit") if isinstance(tools, dict) else None


def read_config(path: str, task: str) -> TaskConfig:
    """The whole file is checked: a misspelt table would otherwise be a gate that never runs."""
    settings = _settings(path)
    if settings is None:
        raise InputError(
            "it has no [tool.evalkit] table.", file=path, fix=f"Add [tool.evalkit.{task}]."
        )
    _check_keys(settings, TASKS, path, "")
    for name, table in settings.items():
        _check_keys(table, TaskConfig.__struct_fields__, path, f"[{name}]")
        for key, value in table.items():
            texts = isinstance(value, list) and all(isinstance(item, str) for item in value)
            if not (isinstance(value, str) if key == "baseline" else texts):
                example = '"reports/main.json"' if key == "baseline" else '["f1[*] >= 0.8"]'
                raise InputError(
                    f"{key} is {show(value)}.",
                    file=path,
                    record=f"[{name}]",
                    fix=f"Write {key} = {example}.",
                )
    table = settings.get(task, {})
    if "baseline" in table:
        table["baseline"] = os.path.join(os.path.dirname(path), table["baseline"])
    return TaskConfig(**table)


def _check_keys(table: Any, known: Iterable[str], path: str, place: str) -> None:
    if not isinstance(table, dict):
        raise InputError(
            f"{show(table)} is no table.",
            file=path,
            record=place,
            fix="Write [classify], then gates = [...].",
        )
    for key in table:
        if key not in known:
            raise InputError(
                f"there is no key '{key}'.", file=path, record=place, fix=nearest(key, known)
            )
