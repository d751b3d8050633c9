"""What every command does around its evaluation: check, report, write, and pick the exit status."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import typer
from msgspec.structs import replace

from evalkit.analysis.plan import Plan
from evalkit.api.planning import make_plan
from evalkit.cli import console, outputs
from evalkit.cli.progress import progress_bar
from evalkit.core.devices import usable_cores
from evalkit.core.errors import InputError
from evalkit.core.report import Report
from evalkit.core.runtime import Runtime
from evalkit.readers.config import find_config
from evalkit.render import formats
from evalkit.render.grids import Style

if TYPE_CHECKING:
    from evalkit.core.evidence import Evaluated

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


def plan_of(given: dict[str, Any], task: str, saved: Report | None = None) -> Plan:
    page = outputs.wants_page(given)
    options = given | {"errors": given.get("errors") or given.get("errors_csv") is not None}
    found = None if given["config"] else find_config()
    plan = make_plan(options, task, saved, found, page or given["plots"] is not None)
    outputs.check(given, [plan.baseline])
    return plan if page else replace(plan, images=None)


def run(
    given: dict[str, Any], inputs: list[Any], evaluate: Callable[[Runtime], "Evaluated"]
) -> None:
    """`given` is the command's options, among them those of `evalkit.cli.options`."""
    with exit_status():
        outputs.check(given, [*inputs, given.get("names"), given.get("slices")])
        with progress_bar() as progress:
            processes = min(usable_cores(), MOST_PROCESSES)
            runtime = Runtime(given["device"], given["backend"], processes, progress)
            evaluated = evaluate(runtime)
        report, format = evaluated.report, given["format"] or "table"
        style = Style(
            given.get("full", False), given.get("confusion") or "counts", evaluated.pictures
        )
        outputs.write(given, report, style)
        if format == "table":
            console.show(report, style)
        else:
            console.write(formats.render(format, report, style))
        console.warn(report.warnings)
        console.conclude(report, style, stderr=format != "table")
        outputs.tell_github(report, style)
    if any(verdict.blocks for verdict in report.gates):
        raise typer.Exit(GATE_FAILED)
