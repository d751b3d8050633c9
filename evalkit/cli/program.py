"""The `evalkit` program: its commands."""

import importlib
from collections.abc import Sequence
from typing import Annotated

import typer

from evalkit import __version__, _native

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
        print(f"evalkit {__version__} ({_native.status()})")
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
