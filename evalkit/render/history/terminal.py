"""A history for the terminal."""

from collections.abc import Iterator

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.text import Text

from evalkit.render.history import text
from evalkit.render.options import RenderOptions
from evalkit.render.tables.metrics import cell, printable
from evalkit.render.tables.text_table import TextTable, without_empty_columns
from evalkit.render.terminal_table import draw_table
from evalkit.report.history import HistoryData, PastRun

RUNS_SHOWN = 15
EVENTFUL_RUNS_SHOWN = 4
CLASSES_SHOWN = 3  # for each run
DROP_MARK = "*"


def renderables(
    history: HistoryData, style: RenderOptions, console: Console
) -> Iterator[RenderableType]:
    """The lead, the table of runs, and what happened in each. By default only the latest runs."""
    yield Text(text.lead(history), "bold")
    yield Text()
    yield Text(text.title(history), "bold")
    runs = history.runs if style.full else history.runs[-RUNS_SHOWN:]
    yield from draw_table(_table(history, runs), console)
    if any(run.drops for run in runs):
        yield Text(f"{DROP_MARK} dropped. {text.drop_rule(history)}", "dim")

    eventful = [n for n in range(len(history.runs)) if text.events(history, n, 0)]
    told = eventful if style.full else eventful[-EVENTFUL_RUNS_SHOWN:]
    for position in told:
        yield Text()
        yield Text(f"At {printable(history.runs[position].label)}", "bold")
        for line in text.events(history, position, style.limit(CLASSES_SHOWN)):
            yield Padding(Text(line), (0, 0, 0, 2), expand=False)
    if len(runs) < len(history.runs) or len(told) < len(eventful):
        yield Text()
        yield Text("--full shows the earlier runs too.", "dim")


def _table(history: HistoryData, runs: list[PastRun]) -> TextTable:
    text_header = ["Run", "Date", "Changed", "Gates"]
    text_rows = [
        [printable(run.label), text.day(run), _changed(run), text.gates_word(run)] for run in runs
    ]
    header, rows = without_empty_columns(text_header, text_rows)
    text_columns = len(header)
    for metric in history.metrics:
        header.append(printable(metric.label) + " ")
        for run, row in zip(runs, rows, strict=True):
            mark = DROP_MARK if run.has_dropped(metric.name) else " "
            row.append(cell(run.metrics[metric.name], metric) + mark)
    return TextTable("", header, rows, text_columns)


def _changed(run: PastRun) -> str:
    if run.truth_changed:
        return "truth"
    return "settings" if run.settings_changed else ""
