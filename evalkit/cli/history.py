"""`evalkit history`: saved reports over time."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from msgspec import Struct

from evalkit.cli import console, statuses
from evalkit.io.model_names import split_name
from evalkit.options.declaration import (
    COMMON,
    OUTPUT,
    Option,
    build,
    declared_options,
    given_values,
)
from evalkit.options.history import HISTORY_OPTIONS, HistoryOptions
from evalkit.options.values import Texts, texts
from evalkit.render import files
from evalkit.render.options import RenderOptions


class HistoryOutput(Struct, frozen=True, kw_only=True):
    """What `history` prints, and which files it writes."""

    output: Annotated[
        tuple[str, ...],
        Option(
            "Also write the history to this file: .html or .json.",
            "FILE",
            COMMON,
            accepts=Texts,
            parse=texts,
            flags=("--output", "-o"),
            repeatable=True,
        ),
    ] = ()
    format: Annotated[Literal["table", "json"], Option("What to print.", "KIND", OUTPUT)] = "table"
    full: Annotated[bool, Option("Show every run and every drop.", heading=OUTPUT)] = False


HISTORY_COMMAND_OPTIONS = HISTORY_OPTIONS | declared_options([HistoryOutput], traits=())


def show_history(arguments: Sequence[str], values: Mapping[str, Any]) -> int:
    """Run `evalkit history`. It judges nothing, so past failures do not change its status."""
    from evalkit.analysis.history.build import build_history
    from evalkit.render.history import documents, terminal

    given = given_values(values, HISTORY_COMMAND_OPTIONS)
    output = build(HistoryOutput, given)
    sources = [split_name(argument) for argument in arguments]
    for path in output.output:
        documents.suffix_of(path)
        files.check_writable(path, [report_path for _, report_path in sources])
    history = build_history(sources, build(HistoryOptions, given))
    documents.save_history(history, output.output)
    if output.format == "json":
        console.write(documents.as_json(history))
    else:
        style = RenderOptions(full=output.full)
        console.draw(lambda screen: terminal.renderables(history, style, screen))
    return statuses.DONE
