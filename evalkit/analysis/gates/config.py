"""Each task's gates and settings, from evalkit.toml or [tool.evalkit] in pyproject.toml."""

import functools
import os
import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from evalkit.analysis.gates.grammar import parse
from evalkit.compute.devices import is_device_name
from evalkit.errors import InputError, nearest, short_repr
from evalkit.io.source import Source
from evalkit.options.commands import COMMANDS, COMPARE
from evalkit.warning_codes import ReportWarning, make_warning

EVALKIT_FILE = "evalkit.toml"
SHARED_FILE = "pyproject.toml"
MISNAMED_FILE = ".evalkit.toml"  # never read, but gates in it get a warning
TASK_TABLES = (*COMMANDS, COMPARE)
GATE_KEYS = ("gates", "gate", "warn")  # where a user may have put gates
DEEPEST_TABLE = 8  # how far down to look for misplaced gates
FOR_ALL_TASKS = ("strict", "allow", "device")  # these may also stand above the tasks' tables
PATH_KEYS = ("baseline", "truth")
# The keys of a task's table that are read here, each with the value that errors show as an example.
# Any other key is an option of the task, which `pipeline/configuration.py` checks.
EXAMPLES = {
    "gates": '["f1[*] >= 0.8"]',
    "warn": '["f1[*] >= 0.8"]',
    "baseline": '"reports/main.json"',
    "truth": '"data/val.json"',
    "strict": "true",
    "allow": '["detection_cap"]',
    "device": '"cpu"',
}


class TaskConfig(Struct, frozen=True):
    """What a configuration file sets for one task. Its paths start from the working folder."""

    path: str = ""  # of the file; empty if there is none
    gates: list[str] = []
    warn: list[str] = []
    baseline: str | None = None
    truth: str | None = None
    strict: bool = False
    allow: list[str] = []
    device: str | None = None
    only_devices: bool = False  # the whole file sets nothing else, so it was not meant to gate
    options_by_table: dict[str, dict[str, Any]] = {}  # as written, for each task that has any
    options: dict[str, Any] = {}  # those of this task, once they are checked
    warnings: list[ReportWarning] = []  # about gates that will not run


class FoundConfig(NamedTuple):
    """The outcome of searching for a configuration file."""

    path: str | None  # of the file whose gates and settings apply
    device: str | None  # from a nearer file that sets nothing else
    warnings: list[ReportWarning]  # about gates that will not run


def locate_and_read(task: str, named: str | None, search: bool) -> TaskConfig:
    """The task's settings in the file that is named or, with `search`, in the nearest one."""
    location = FoundConfig(None if named == "none" else named, None, [])
    if search and not named:
        location = find_config(task)
    if not location.path:
        return TaskConfig(device=location.device, warnings=location.warnings)
    config = read_config(location.path, task)
    warnings = [*location.warnings, *misplaced_gates(location.path, task)]
    return replace(config, device=location.device or config.device, warnings=warnings)


def read_config(path: str, task: str) -> TaskConfig:
    """The settings of one task.

    The whole file is checked, because the gates in a misspelt table would never run.
    """
    settings = _settings(_document(path), path)
    if settings is None:
        raise InputError(
            "it has no [tool.evalkit] table.", file=path, fix=f"Add [tool.evalkit.{task}]."
        )
    _check_is_table(settings, path, "")
    _check_top_keys(settings, path)
    common = {key: settings[key] for key in FOR_ALL_TASKS if key in settings}
    _check_values(common, path, "")
    options_by_table = {}
    for name in TASK_TABLES:
        table = settings.get(name, {})
        _check_is_table(table, path, f"[{name}]")
        _check_values(_general_keys(table), path, f"[{name}]")
        options = {key: value for key, value in table.items() if key not in EXAMPLES}
        if options:
            options_by_table[name] = options

    table = common | _general_keys(settings.get(task, {}))
    table["allow"] = [*common.get("allow", []), *table.get("allow", [])]
    for key in PATH_KEYS:
        if key in table:
            table[key] = os.path.join(os.path.dirname(path), table[key])
    only_devices = _sets_only_devices(settings)
    return TaskConfig(path, **table, only_devices=only_devices, options_by_table=options_by_table)


def _general_keys(table: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if key in EXAMPLES}


def _sets_only_devices(settings: dict[str, Any]) -> bool:
    keys: set[str] = set()
    for _, table in _tables(settings, ()):
        keys.update(table)
    return keys.difference(TASK_TABLES) == {"device"}


def _check_is_table(table: Any, path: str, place: str) -> None:
    if not isinstance(table, dict):
        raise InputError(
            f"{short_repr(table)} is no table.",
            file=path,
            record=place,
            fix="Write [classify], then gates = [...].",
        )


def _check_top_keys(settings: dict[str, Any], path: str) -> None:
    known = (*TASK_TABLES, *FOR_ALL_TASKS)
    for key, value in settings.items():
        if key not in known:
            fix = nearest(key, known)
            if not isinstance(value, dict) and not fix.startswith("Did you mean"):
                fix = "Put it under a command's table, such as [detect]."
            raise InputError(f"there is no key '{key}'.", file=path, fix=fix)


def _check_values(table: dict[str, Any], path: str, place: str) -> None:
    for key, value in table.items():
        if not _is_valid(key, value):
            fix = f"Write {key} = {EXAMPLES[key]}."
            raise InputError(f"{key} is {short_repr(value)}.", file=path, record=place, fix=fix)


def _is_valid(key: str, value: Any) -> bool:
    if key in PATH_KEYS:
        return isinstance(value, str) and value != ""
    if key == "strict":
        return isinstance(value, bool)
    if key == "device":
        return is_device_name(value)
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def find_config(task: str) -> FoundConfig:
    """Search the working folder and those above it for the nearest configuration file.

    A file that sets only the device does not end the search. The files beyond the chosen one
    are searched for gates that would not run.
    """
    chosen = None
    device = None
    chosen_has_gates = False
    warnings = []
    for path in _files_nearby():
        if chosen is None and _is_for_evalkit(path):
            config = read_config(path, task)
            if config.only_devices:
                device = device or config.device
                warnings += misplaced_gates(path, task)
            else:
                chosen = path
                chosen_has_gates = bool(config.gates)
        elif chosen and chosen_has_gates and os.path.dirname(path) != os.path.dirname(chosen):
            break  # the gates of a nearer folder are meant to replace those further up
        else:
            warnings += _hidden_gates(path, task, chosen)
    return FoundConfig(chosen, device, warnings)


def _files_nearby() -> Iterator[str]:
    """The files that may hold settings, from the working folder up to the repository's root."""
    folder = os.getcwd()
    while True:
        for name in (EVALKIT_FILE, SHARED_FILE, MISNAMED_FILE):
            path = os.path.join(folder, name)
            if os.path.isfile(path):
                yield os.path.relpath(path)
        parent = os.path.dirname(folder)
        if os.path.exists(os.path.join(folder, ".git")) or parent == folder:
            return
        folder = parent


def _is_for_evalkit(path: str) -> bool:
    name = os.path.basename(path)
    if name != SHARED_FILE:
        return name == EVALKIT_FILE
    return "evalkit" in Source(path).text() and _settings(_document(path), path) is not None


def _hidden_gates(path: str, task: str, chosen: str | None) -> list[ReportWarning]:
    """Warnings about the task's gates in a file that is not read."""
    try:
        document = _document(path)
    except InputError:  # this run does not depend on the file
        return []
    warnings = misplaced_gates(path, task)
    settings = _settings(document, path)
    if isinstance(settings, dict) and _holds_gates(settings.get(task), ["gates"]):
        if chosen:
            reason = f"{chosen} is read instead"
        else:
            reason = f"the file must be called {EVALKIT_FILE}"
        fix = f"Move them, or pass --config {path} or --config none."
        warnings.append(_not_run(f"The gates for {task} in {path}", reason, fix))
    return warnings


def misplaced_gates(path: str, task: str) -> list[ReportWarning]:
    """A warning for each table that evalkit does not read, but that seems to hold its gates."""
    if not os.path.isfile(path):  # a pipe has been read already
        return []
    document = _document(path)
    keys_of_task = (*_keys_to_settings(document, path), task)
    warnings = []
    for keys, table in _tables(document, ()):
        if keys == keys_of_task or _is_for_other_task(keys, task):
            continue
        if _holds_gates(table, GATE_KEYS):
            gates = f"The gates under [{'.'.join(keys)}] in {path}"
            fix = f"Rename it to [{'.'.join(keys_of_task)}]."
            warnings.append(_not_run(gates, "evalkit does not read that table", fix))
    return warnings


def _is_for_other_task(keys: tuple[str, ...], task: str) -> bool:
    words = {re.sub("[^a-z]", "", key.lower()) for key in keys}
    return task not in words and not words.isdisjoint(TASK_TABLES)


def _holds_gates(table: Any, keys: Collection[str]) -> bool:
    """Whether one of these keys has text that parses as a gate. Other tools use such keys too."""
    if not isinstance(table, dict):
        return False
    for key, value in table.items():
        if key.lower() in keys and any(_is_gate(str(item)) for item in _as_list(value)):
            return True
    return False


def _is_gate(text: str) -> bool:
    try:
        parse(text)
    except InputError:
        return False
    return True


def _not_run(gates: str, reason: str, fix: str) -> ReportWarning:
    return make_warning("gates_not_run", f"{gates} would not run: {reason}. {fix}")


def _document(path: str) -> dict[str, Any]:
    return _parse_toml(Source(path).text(), path)


@functools.lru_cache(8)
def _parse_toml(text: str, path: str) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"this is not valid TOML: {error}.", file=path, fix="Correct it."
        ) from None


def _keys_to_settings(document: dict[str, Any], path: str) -> tuple[str, ...]:
    """The keys that lead from the top of the document to evalkit's settings."""
    is_shared = "tool" in document or os.path.basename(path) == SHARED_FILE
    return ("tool", "evalkit") if is_shared else ()


def _settings(document: dict[str, Any], path: str) -> Any:
    """evalkit's part of the document, or None if it has none."""
    settings: Any = document
    for key in _keys_to_settings(document, path):
        if not isinstance(settings, dict):
            return None
        settings = settings.get(key)
    return settings


def _tables(table: dict[str, Any], keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    """This table and those inside it, each with the keys that lead to it."""
    yield keys, table
    if len(keys) >= DEEPEST_TABLE:
        return
    for key, value in table.items():
        for inner in _as_list(value):
            if isinstance(inner, dict):
                yield from _tables(inner, (*keys, key))


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
