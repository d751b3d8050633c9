"""Reports over time, from Python."""

import io
import json
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import msgspec

from evalkit.api.keywords import with_keywords
from evalkit.api.report import named_reports
from evalkit.errors import counted
from evalkit.options.declaration import build, given_values
from evalkit.options.history import HISTORY_OPTIONS, HistoryOptions
from evalkit.options.values import Path
from evalkit.render.history import documents
from evalkit.render.options import RenderOptions
from evalkit.render.tables.metrics import without_ci_commands
from evalkit.report.history import HistoryData

if TYPE_CHECKING:
    from rich.console import Console


class History:
    """The metrics and verdicts of several runs. Printing it shows what the command shows."""

    def __init__(self, _history: HistoryData) -> None:
        """Do not call this. `evalkit.history` returns one."""
        self._history = _history

    @property
    def runs(self) -> list[dict[str, Any]]:
        """A dict for each run, the oldest first, with `label`, `date`, `metrics`, `passed`, `drops`
        and `truth_changed`.
        """
        return msgspec.to_builtins(self._history.runs)

    def to_dict(self) -> dict[str, Any]:
        """The whole history, as its JSON file holds it."""
        return json.loads(documents.as_json(self._history))

    def save(self, *paths: Path) -> None:
        """Write the history to each path, as .html or .json."""
        documents.save_history(self._history, [os.fspath(path) for path in paths])

    def __repr__(self) -> str:
        return f"<History {self._history.task}, {counted(len(self._history.runs), 'run')}>"

    def __rich_console__(self, console: "Console", options: object) -> Iterator[Any]:
        from evalkit.render.history import terminal

        yield from terminal.renderables(self._history, RenderOptions(), console)

    def __str__(self) -> str:
        from rich.console import Console

        text = io.StringIO()
        Console(file=text, color_system=None, force_jupyter=False).print(self)
        return without_ci_commands("\n".join(map(str.rstrip, text.getvalue().splitlines())))


@with_keywords(HISTORY_OPTIONS, {})
def history(reports: Any, **keywords: Any) -> History:
    """Follow metrics and gates over reports or report files, given as a list or a dict by label.

    The runs are ordered by their `date` if all have one, or else as given.
    """
    from evalkit.analysis.history.build import build_history

    options = build(HistoryOptions, given_values(keywords, HISTORY_OPTIONS))
    return History(build_history(named_reports(reports), options))
