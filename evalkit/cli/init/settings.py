"""The text of a first configuration file."""

import json
import os
import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, get_args

from evalkit.analysis.gates.proposals import Proposal
from evalkit.options.declaration import Option
from evalkit.pipeline.configuration import moved_path, moved_paths
from evalkit.render.tables.metrics import printable

COMMENT_WIDTH = 96


class SettingsFile:
    """Collects the lines of a configuration. Paths are given as they were typed."""

    def __init__(self, path: str, table: str, ci_command: str) -> None:
        self._folder = os.path.dirname(path)
        self._lines = [
            f"# The quality gate. Its exit status fails the build:\n#   {printable(ci_command)}",
            "# Add --update-baseline to make a model that passes the new baseline.",
            "",
            f"[{table}]",
        ]

    def add_path(self, key: str, path: str, comment: str) -> None:
        """Add a key whose value is a path."""
        self._comment(comment)
        self._lines.append(f"{key} = {_toml(moved_path(path, '', self._folder))}")

    def add_option(self, option: Option, value: Any, terms: Mapping[str, str]) -> None:
        """Add an option, under the first sentence of its help."""
        sentence, _, _ = option.help.format_map(terms).partition(". ")
        self._comment(sentence.removesuffix(".") + ".")
        value = moved_paths(_as_written_by_hand(value, option), option, "", self._folder)
        self._lines.append(f"{option.keyword} = {_toml(value)}")

    def add_gates(self, key: str, gates: Sequence[Proposal], comment: str) -> None:
        """Add a list of gates, unless it is empty."""
        if not gates:
            return
        self._lines.append("")
        self._comment(comment)
        self._lines.append(f"{key} = [")
        for gate in gates:
            remark = f"  # {printable(gate.comment)}" if gate.comment else ""
            self._lines.append(f"    {_toml(gate.gate)},{remark}")
        self._lines.append("]")

    def text(self) -> str:
        """The whole file."""
        return "\n".join(self._lines) + "\n"

    def _comment(self, text: str) -> None:
        self._lines += [f"# {line}" for line in textwrap.wrap(text, COMMENT_WIDTH)]


def _as_written_by_hand(value: Any, option: Option) -> Any:
    """A flag that was typed once needs no list, and a number needs no quotes."""
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    takes_numbers = float in get_args(option.accepts)
    if takes_numbers and isinstance(value, str) and re.fullmatch(r"[0-9]+\.[0-9]+", value):
        return float(value)
    return value


def _toml(value: Any) -> str:
    """Write a value from the command line. TOML spells these as JSON does, apart from infinity."""
    if isinstance(value, float):
        return repr(value)
    return json.dumps(value, ensure_ascii=False)
