"""Each task's gates and settings, from evalkit.toml or [tool.evalkit] in pyproject.toml."""

import functools
import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec import Struct

from evalkit.analysis.gates.grammar import parse
from evalkit.compute.devices import is_device_name
from evalkit.errors import InputError, nearest, short_repr
from evalkit.io.source import Source
from evalkit.options.commands import COMMANDS, COMPARE
from evalkit.warning_codes import ReportWarning, make_warning

OWN_FILE, SHARED_FILE = "evalkit.toml", "pyproject.toml"
MISNAMED_FILE = ".evalkit.toml"
GATE_KEYS = ("gates", "gate", "warn")
FOR_ALL_TASKS = ("strict", "allow", "device")  # these may also stand above the tasks' tables
EXAMPLES = {
    "gates": '["f1[*] >= 0.8"]',
    "warn": '["f1[*] >= 0.8"]',
    "baseline": '"reports/main.json"',
    "strict": "true",
    "allow": '["detection_cap"]',
    "device": '"cpu"',
}


class TaskConfig(Struct, frozen=True):
    gates: list[str] = []
    warn: list[str] = []
    baseline: str | None = None
    strict: bool = False
    allow: list[str] = []
    device: str | None = None
    only_devices: bool = False  # the whole file sets nothing else, so it was not meant to gate


class FoundConfig(NamedTuple):
    path: str | None  # of the file whose gates and settings apply
    device: str | None  # from a nearer file that sets nothing else
    warnings: list[ReportWarning]  # about gates that will not run


def find_config(task: str) -> FoundConfig:
    """The nearest file. One that sets only the device hides nothing."""
    chosen = None
    device = None
    has_gates = False
    warnings = []
    for path in _files_nearby():
        if chosen is None and not path.endswith(MISNAMED_FILE) and _is_for_evalkit(path):
            config = read_config(path, task)
            if config.only_devices:
                device = device or config.device
                warnings += misplaced_gates(path, task)
            else:
                chosen = path
                has_gates = bool(config.gates)
        elif has_gates and os.path.dirname(path) != os.path.dirname(chosen or ""):
            break  # a nearer folder's own gates are meant to replace these
        else:
            warnings += _hidden_gates(path, task, chosen)
    return FoundConfig(chosen, device, warnings)


def _hidden_gates(path: str, task: str, chosen: str | None) -> list[ReportWarning]:
    """A warning if this file, which is not read, has gates for the task."""
    try:
        document = _document(path)
    except InputError:  # this run does not depend on the file
        return []
    warnings = misplaced_gates(path, task)
    settings = _settings(document, path)
    if isinstance(settings, dict) and _holds_gates(settings.get(task), ["gates"]):
        reason = f"{chosen} is read instead" if chosen else f"the file must be called {OWN_FILE}"
        fix = f"Move them, or pass --config {path} or --config none."
        warnings.append(_not_run(f"The gates for {task} in {path}", reason, fix))
    return warnings


def _files_nearby() -> Iterator[str]:
    """In the working folder and above it, up to the root of the repository."""
    folder = os.getcwd()
    while True:
        for name in (OWN_FILE, SHARED_FILE, MISNAMED_FILE):
            if os.path.isfile(path := os.path.join(folder, name)):
                yield os.path.relpath(path)
        if os.path.exists(os.path.join(folder, ".git")) or folder == os.path.dirname(folder):
            return
        folder = os.path.dirname(folder)


def _is_for_evalkit(path: str) -> bool:
    if os.path.basename(path) == OWN_FILE:
        return True
    return "evalkit" in Source(path).text() and _settings(_document(path), path) is not None


def _document(path: str) -> dict[str, Any]:
    return _parsed(Source(path).text(), path)


@functools.lru_cache(8)
def _parsed(text: str, path: str) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"this is not valid TOML: {error}.", file=path, fix="Correct it."
        ) from None


def _place(document: dict[str, Any], path: str) -> tuple[str, ...]:
    """The keys that lead to evalkit's settings."""
    is_shared = "tool" in document or os.path.basename(path) == SHARED_FILE
    return ("tool", "evalkit") if is_shared else ()


def _settings(document: dict[str, Any], path: str) -> Any:
    settings: Any = document
    for key in _place(document, path):
        settings = settings.get(key) if isinstance(settings, dict) else None
    return settings


def misplaced_gates(path: str, task: str) -> list[ReportWarning]:
    """A warning for each table outside evalkit's own that looks like this task's gates."""
    if not os.path.isfile(path):  # a pipe has been read already
        return []
    document = _document(path)
    place = _place(document, path)
    warnings = []
    for keys, table in _tables(document, ()):
        words = [re.sub("[^a-z]", "", key.lower()) for key in keys]
        is_for_other_task = task not in words and not {*COMMANDS, COMPARE}.isdisjoint(words)
        is_read = keys == (*place, task)
        if not (is_read or is_for_other_task) and _holds_gates(table, GATE_KEYS):
            where = f"The gates under [{'.'.join(keys)}] in {path}"
            fix = f"Rename it to [{'.'.join([*place, task])}]."
            warnings.append(_not_run(where, "evalkit does not read that table", fix))
    return warnings


def _holds_gates(table: Any, keys: Collection[str]) -> bool:
    """Whether one of these keys has text that reads as a gate. Other tools use such keys too."""
    if not isinstance(table, dict):
        return False
    for key, value in table.items():
        if key.lower() in keys:
            for text in value if isinstance(value, list) else [value]:
                with suppress(InputError):
                    return bool(parse(str(text)))
    return False


def _tables(table: dict[str, Any], keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    yield keys, table
    for key, value in table.items() if len(keys) < 8 else ():
        for inner in value if isinstance(value, list) else [value]:
            if isinstance(inner, dict):
                yield from _tables(inner, (*keys, key))


def _not_run(gates: str, reason: str, fix: str) -> ReportWarning:
    return make_warning("gates_not_run", f"{gates} would not run: {reason}. {fix}")


def read_config(path: str, task: str) -> TaskConfig:
    """The whole file is checked: a misspelt table would otherwise be a gate that never runs."""
    settings = _settings(_document(path), path)
    if settings is None:
        raise InputError(
            "it has no [tool.evalkit] table.", file=path, fix=f"Add [tool.evalkit.{task}]."
        )
    _check_keys(settings, (*COMMANDS, COMPARE, *FOR_ALL_TASKS), path, "")
    common = {key: settings[key] for key in FOR_ALL_TASKS if key in settings}
    _check_values(common, path, "")
    for name in settings.keys() & {*COMMANDS, COMPARE}:
        _check_keys(settings[name], EXAMPLES, path, f"[{name}]")
        _check_values(settings[name], path, f"[{name}]")
    table = common | settings.get(task, {})
    table["allow"] = [*common.get("allow", []), *table.get("allow", [])]
    if "baseline" in table:
        table["baseline"] = os.path.join(os.path.dirname(path), table["baseline"])
    keys = {key for _, own in _tables(settings, ()) for key in own} - {*COMMANDS, COMPARE}
    return TaskConfig(**table, only_devices=keys == {"device"})


def _check_values(table: dict[str, Any], path: str, place: str) -> None:
    for key, value in table.items():
        is_texts = isinstance(value, list) and all(isinstance(item, str) for item in value)
        fits = {"baseline": isinstance(value, str), "strict": isinstance(value, bool)}
        fits["device"] = is_device_name(value)
        if not fits.get(key, is_texts):
            fix = f"Write {key} = {EXAMPLES[key]}."
            raise InputError(f"{key} is {short_repr(value)}.", file=path, record=place, fix=fix)


def _check_keys(table: Any, known: Iterable[str], path: str, place: str) -> None:
    if not isinstance(table, dict):
        raise InputError(
            f"{short_repr(table)} is no table.",
            file=path,
            record=place,
            fix="Write [classify], then gates = [...].",
        )
    for key in table:
        if key not in known:
            raise InputError(
                f"there is no key '{key}'.", file=path, record=place, fix=nearest(key, known)
            )
