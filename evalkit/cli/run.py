"""What every command does around its evaluation: check, report, write, and pick the exit status."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import typer

from evalkit.cli import console, outputs
from evalkit.cli.progress import progress_bar
from evalkit.core.devices import usable_cores
from evalkit.core.errors import InputError
from evalkit.core.report import Report
from evalkit.core.runtime import Runtime
from evalkit.render import formats
from evalkit.render.grids import Style

GATE_FAILED, BAD_INPUT, BUG, INTERRUPTED = 1, 2, 3, 130
MOST_PROCESSES = 16


@contextmanager
def exit_status() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        console.error(error.located, error.fix)
        raise typer.Exit(BAD_INPUT) from None
    except MemoryError:
        console.error("there is not enough memory for this input.", "Use a larger machine.")
        raise typer.Exit(BAD_INPUT) from None
    except KeyboardInterrupt:
        raise typer.Exit(INTERRUPTED) from None
    except Exception:
        import traceback

        traceback.print_exc(file=sys.stderr)
        console.error("this is a bug in evalkit.", "Please report it, with the lines above.")
        raise typer.Exit(BUG) from None


def run(
    given: dict[str, Any], inputs: list[str | None], evaluate: Callable[[Runtime], Report]
) -> None:
    """`given` is the command's parameters, among them those of `evalkit.cli.options`."""
    with exit_status():
        paths = given["output"] or []
        outputs.check(paths, [path for path in inputs if path])
        if given["allow"] and not given["strict"]:
            raise InputError("--allow has no effect without --strict.", fix="Add --strict.")
        with progress_bar() as progress:
            processes = min(usable_cores(), MOST_PROCESSES)
            report = evaluate(Runtime(given["device"], str(given["backend"]), processes, progress))
        if given["strict"]:
            _refuse_suspects(report, given["allow"] or [])
        style = Style(given.get("full", False), given.get("confusion", "counts"))
        outputs.write(paths, report, style)
        if given["format"] == "table":
            console.show(report, style)
        else:
            console.write(formats.render(given["format"], report, style))
        console.warn(report.warnings)
        console.conclude(report, style, stderr=given["format"] != "table")
        outputs.tell_github(report, style)
    if any(verdict.blocks for verdict in report.gates):
        raise typer.Exit(GATE_FAILED)


def _refuse_suspects(report: Report, allow: list[str]) -> None:
    allowed = {code.strip() for codes in allow for code in codes.split(",")}
    if suspects := [n for n in report.warnings if n.suspect and n.code not in allowed]:
        codes = " ".join(f"--allow {code}" for code in sorted({n.code for n in suspects}))
        problem = " ".join(notice.message for notice in suspects)
        raise InputError(problem, file="--strict", fix=f"Correct the input, or pass {codes}.")
