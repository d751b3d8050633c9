"""The options in a configuration file, checked against their declarations and joined to the given.

A key is an option's Python keyword, and its value is whatever that keyword takes.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from evalkit.analysis.gates.config import EXAMPLES, TaskConfig, locate_and_read
from evalkit.errors import InputError, nearest, short_repr
from evalkit.options.commands import COMMANDS
from evalkit.options.declaration import Option, given_values
from evalkit.options.saved import COMPARING_OPTIONS
from evalkit.tasks.base import options_of, tasks_of

# These say where one run's results go, or which run it is, so a file cannot hold them.
FOR_ONE_RUN = (
    *("config", "update_baseline", "commit", "date"),
    *("output", "format", "full", "confusion", "plots", "plot_format", "errors_csv"),
    *("save_leaks", "to_coco"),
)
PATH_METAVARS = ("FILE", "FOLDER")


def load_configuration(command: str, given: Mapping[str, Any], search: bool = False) -> TaskConfig:
    """Read the file that --config names or, with `search`, the nearest one.

    Every table is checked, because a misspelt key might hold gates.
    """
    config = locate_and_read(command, given.get("config"), search)
    checked = {}
    for table, values in config.options_by_table.items():
        try:
            checked[table] = _checked_options(table, values, os.path.dirname(config.path))
        except InputError as error:
            place = f"[{table}]"
            raise InputError(error.located, file=config.path, record=place, fix=error.fix) from None
    if config.truth and not takes_truth(command):
        problem = f"{command} takes no ground truth."
        raise InputError(problem, file=config.path, fix="Remove the key 'truth'.")
    config = replace(config, options=checked.get(command, {}))
    if config.path and given.get("config") and not _has_effect(config):
        fix = f"Add them under [{command}]."
        raise InputError(f"it has no gates for {command}.", file=config.path, fix=fix)
    return config


def _has_effect(config: TaskConfig) -> bool:
    settings = (config.gates, config.warn, config.baseline, config.truth, config.options)
    return any(settings) or config.strict or config.only_devices


def with_configured(
    given: Mapping[str, Any], config: TaskConfig, options: Mapping[str, Option]
) -> dict[str, Any]:
    """Add the configured values of these options. A value that was given replaces the file's.

    A configured option that requires another is left out of the runs that lack the other.
    """
    joined = dict(given)
    for keyword, value in config.options.items():
        if keyword in options:
            required = options[keyword].requires
            if not required or required in given or required in config.options:
                joined.setdefault(keyword, value)
    return joined


@contextmanager
def naming_configured_options(config: TaskConfig, given: Mapping[str, Any]) -> Iterator[None]:
    """Make an error about an option that nobody typed say which file sets it."""
    try:
        yield
    except InputError as error:
        flags = re.findall(r"--([a-z-]+)", error.located)
        named = dict.fromkeys(flag.replace("-", "_") for flag in flags)
        keywords = [word for word in named if word in config.options and word not in given]
        if not keywords:
            raise
        fix = f"{error.fix} {config.path} sets {' and '.join(keywords)}.".strip()
        raise InputError(error.problem, file=error.file, record=error.record, fix=fix) from None


def takes_truth(command: str) -> bool:
    """Whether the command has an argument for the ground truth."""
    if command not in COMMANDS:
        return False
    usages = [task.usage for task in tasks_of(command) if task.usage]
    return any((usage.truth and usage.predictions) or usage.predictions_first for usage in usages)


def may_name_file(option: Option) -> bool:
    """Whether the option's value can be a path. A configured one starts from the file's folder."""
    return bool(option.metavar in PATH_METAVARS or option.open or "PathLike" in str(option.accepts))


def moved_paths(value: Any, option: Option, old_folder: str, new_folder: str) -> Any:
    """Rewrite the paths in a value, which start from one folder, to start from another.

    Where the option also takes other text, such as class names, only an existing file is a path.
    """
    if isinstance(value, list) and option.repeatable:
        return [moved_paths(item, option, old_folder, new_folder) for item in value]
    if not (isinstance(value, str) and value and may_name_file(option)):
        return value
    if option.metavar in PATH_METAVARS or os.path.isfile(os.path.join(old_folder, value)):
        return moved_path(value, old_folder, new_folder)
    side, _, path = value.partition(":")  # as in truth:map.txt
    if path and os.path.isfile(os.path.join(old_folder, path)):
        return f"{side}:{moved_path(path, old_folder, new_folder)}"
    return value


def moved_path(path: str, old_folder: str, new_folder: str) -> str:
    """Rewrite a relative path to start from another folder. "" is the working folder."""
    path = os.path.join(old_folder, path)
    if os.path.isabs(path) or not new_folder:
        return path
    return os.path.relpath(path, new_folder)


def _checked_options(command: str, values: Mapping[str, Any], folder: str) -> dict[str, Any]:
    """Check one table's options, and return them as if they had been given as keywords."""
    declared = options_of(tasks_of(command)) if command in COMMANDS else COMPARING_OPTIONS
    options = {
        keyword: option
        for keyword, option in declared.items()
        if option.is_on_command_line and keyword not in FOR_ONE_RUN
    }
    checked: dict[str, Any] = {}
    for key, value in values.items():
        keyword = key.replace("-", "_")
        if keyword in FOR_ONE_RUN:
            fix = f"Pass --{keyword.replace('_', '-')} on the command line."
            raise InputError(f"'{key}' cannot be configured.", fix=fix)
        if keyword not in options:
            raise InputError(f"there is no key '{key}'.", fix=nearest(key, [*EXAMPLES, *options]))
        if keyword != key and keyword in values:
            raise InputError(f"'{key}' and '{keyword}' are one option.", fix="Remove one.")
        checked |= _checked_value(
            moved_paths(value, options[keyword], folder, ""), options[keyword]
        )
    return checked


def _checked_value(value: Any, option: Option) -> dict[str, Any]:
    """Return the value under its keyword, or nothing for a switch that is off."""
    fix = f"--help shows the form of {option.flag}."
    if option.metavar in PATH_METAVARS and not isinstance(value, str):
        raise InputError(f"{option.keyword} is {short_repr(value)}.", fix="Give a path, in quotes.")
    try:
        given = given_values({option.keyword: value}, {option.keyword: option})
        if given and not may_name_file(option):  # another task's files need not be here
            option.convert(given[option.keyword], None)
    except TypeError as error:
        raise InputError(str(error), fix=fix) from None
    return given
