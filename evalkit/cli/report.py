"""`evalkit report`."""

from typing import TYPE_CHECKING, Any

import typer

from evalkit.cli import options as shared
from evalkit.cli.options import argument, takes
from evalkit.cli.run import Planner, run
from evalkit.compute.runtime import Runtime

if TYPE_CHECKING:
    from evalkit.analysis.samples import TaskResult

EXAMPLES = """Examples:

evalkit report new.json -o report.html

evalkit report new.json --baseline old.json --gate 'map >= baseline - 0.01'"""


class Saved:
    saved: str = argument("SAVED", "A report that -o report.json wrote.")
    # Accepted though nothing is computed, so that one set of flags serves every command.
    device: str | None = typer.Option(None, hidden=True)
    backend: str | None = typer.Option(None, hidden=True)


@takes(Saved, shared.Common, shared.Gating, shared.Output, shared.ClassOutput, shared.Strictness)
def command(saved: str, **given: Any) -> None:
    """Show, compare or gate a saved report again."""

    def evaluate(plan: Planner, runtime: Runtime) -> "TaskResult":
        from evalkit.report.storage import read_report
        from evalkit.wiring.assess import reassess

        report = read_report(saved)
        return reassess(report, plan(report.task, report), runtime)

    run(given, [saved], evaluate, shared=False)
