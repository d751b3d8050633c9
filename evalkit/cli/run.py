"""What every command does around its evaluation: check, report, write, and pick the exit status."""

import functools
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import typer
from msgspec.structs import replace

from evalkit.analysis.plan import Plan
from evalkit.api.planning import make_plan
from evalkit.cli import console, outputs, ranks
from evalkit.cli.options import GIVEN_ONCE
from evalkit.core.errors import InputError, listing
from evalkit.core.report import Notice, Report
from evalkit.core.runtime import Runtime
from evalkit.render import formats
from evalkit.render.grids import Style
from evalkit.render.progress import progress_bar

if TYPE_CHECKING:
    from evalkit.core.evidence import Evaluated
    from evalkit.core.team import Team

GATE_FAILED, BAD_INPUT, BUG = 1, 2, 3
Planner = Callable[..., Plan]  # from the task, and the report if it is a saved one


def _status_of(work: Callable[[], int]) -> int:
    try:
        return work()
    except InputError as error:
        console.error(error.located, error.fix)
        return BAD_INPUT
    except MemoryError:
        console.error("there is not enough memory for this input.", "Use a larger machine.")
        return BAD_INPUT
    except Exception:
        import traceback

        traceback.print_exc(file=sys.stderr)
        console.error("this is a bug in evalkit.", "Please report it, with the lines above.")
        return BUG


def _keep_last_values(given: dict[str, Any]) -> list[Notice]:
    notices = []
    for name in given.keys() & GIVEN_ONCE:
        *earlier, given[name] = given[name] or [None]
        if dropped := [value for value in earlier if value != given[name]]:
            message = (
                f"--{name} takes one file, and only the last was used: {given[name]}. Not used: "
                f"{listing(dropped)}. Run evalkit once for each."
            )
            notices.append(Notice("option_repeated", message, suspect=True))
    return sorted(notices, key=lambda notice: notice.message)


def _plan(
    given: dict[str, Any],
    notices: list[Notice],
    writes: bool,
    task: str,
    saved: Report | None = None,
) -> Plan:
    page = outputs.wants_page(given)
    options = given | {"errors": given.get("errors") or given.get("errors_csv") is not None}
    plan = make_plan(options, task, saved, find=True, page=page or given["plots"] is not None)
    plan = replace(plan, notices=(*notices, *plan.notices))
    if writes:
        outputs.check(given, [plan.baseline])
    return plan if page else replace(plan, images=None)


def run(
    given: dict[str, Any],
    inputs: list[Any],
    evaluate: Callable[[Planner, Runtime], "Evaluated"],
    shared: bool = True,
) -> None:
    """`given` is the command's options. `shared`: under torchrun, the ranks do this together."""
    notices = _keep_last_values(given)

    def alone(team: "Team | None" = None) -> int:
        reports = team is None or team.rank == 0
        plan = functools.partial(_plan, given, notices, reports)
        if reports:  # another machine need not have its folders
            outputs.check(given, [*inputs, given.get("names"), given.get("slices")])
        with progress_bar(shown=reports) as progress:
            runtime = Runtime(given["device"], given["backend"], progress, team)
            evaluated = evaluate(plan, runtime)
        if reports:
            _present(given, evaluated)
        return GATE_FAILED if evaluated.report.blocked else 0

    def as_rank(team: "Team") -> int:
        with team.together():
            return alone(team)

    def together() -> int:
        with ranks.joined() as team:
            if team is None:
                return alone()
            # torchrun ends all ranks once one has failed, so none leaves until all have spoken.
            return max(team.exchange(_status_of(lambda: as_rank(team))))

    as_module = os.path.basename(sys.argv[0]) == "__main__.py"
    raise typer.Exit(
        _status_of(together if shared and ranks.is_one_of_several(as_module) else alone)
    )


def _present(given: dict[str, Any], evaluated: "Evaluated") -> None:
    report, format = evaluated.report, given["format"] or "table"
    style = Style(given.get("full", False), given.get("confusion") or "counts", evaluated.pictures)
    outputs.write(given, report, style)
    if format == "table":
        console.show(report, style)
    else:
        console.write(formats.render(format, report, style))
    console.warn(report.warnings)
    console.conclude(report, style, stderr=format != "table")
    outputs.tell_github(report, style)
