"""The `evalkit` program: its commands, and how a run ends."""

import importlib
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, NoReturn

import typer

from evalkit import __version__
from evalkit.cli.tuning import tune_process

EXAMPLES = "Examples:\n\nevalkit classify preds.pt labels.pt\n\nevalkit detect coco.json dets.json"
COMMANDS = ("classify", "detect", "segment", "speed", "report")


def program(commands: Sequence[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode="rich",
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(epilog=EXAMPLES)(_program)
    for name in commands:
        module = importlib.import_module(f"evalkit.cli.{name}")
        app.command(name, epilog=module.EXAMPLES)(module.command)
    return app


def _show_version(asked: bool) -> None:
    if asked:
        print(f"evalkit {__version__}")
        raise typer.Exit


def _program(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Evaluate models from files, on the GPU when there is one.

    Exit status: 0 done, 1 a gate failed, 2 bad input or usage, 3 a bug in evalkit.
    """


def main() -> NoReturn:
    # Declaring the options of commands that will not run takes a noticeable part of a short run.
    app = program([name for name in sys.argv[1:2] if name in COMMANDS] or COMMANDS)
    if sys.argv[1:2] not in (["classify"], ["detect"], ["segment"]):
        sys.exit(app(prog_name="evalkit"))  # `speed` runs a user's code, so it ends as Python does
    tune_process()
    status = 0
    try:
        app(prog_name="evalkit")
    except SystemExit as ending:
        status = int(ending.code or 0)
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError):
            stream.flush()
    os._exit(status)  # taking NumPy and torch apart would add a tenth to the run
