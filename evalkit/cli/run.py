"""What every command does around its evaluation: check, report, write, and pick the exit status."""

import functools
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import typer
from msgspec.structs import replace

from evalkit.analysis.plan import AnalysisPlan
from evalkit.cli import console, outputs, ranks
from evalkit.cli.options import GIVEN_ONCE
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError, short_list
from evalkit.report.data import ReportData
from evalkit.report.render import formats
from evalkit.report.render.options import RenderOptions
from evalkit.report.render.progress import progress_bar
from evalkit.warning_codes import ReportWarning, make_warning
from evalkit.wiring.planning import make_plan

if TYPE_CHECKING:
    from evalkit.analysis.samples import TaskResult
    from evalkit.compute.ranks import ProcessGroup

GATE_FAILED, BAD_INPUT, BUG = 1, 2, 3
Planner = Callable[..., AnalysisPlan]  # from the task, and the report if it is a saved one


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


def _keep_last_values(given: dict[str, Any]) -> list[ReportWarning]:
    warnings = []
    for name in given.keys() & GIVEN_ONCE:
        *earlier, given[name] = given[name] or [None]
        if dropped := [value for value in earlier if value != given[name]]:
            message = (
                f"--{name} takes one file, and only the last was used: {given[name]}. Not used: "
                f"{short_list(dropped)}. Run evalkit once for each."
            )
            warnings.append(make_warning("option_repeated", message))
    return sorted(warnings, key=lambda warning: warning.message)


def _plan(
    given: dict[str, Any],
    warnings: list[ReportWarning],
    writes: bool,
    task: str,
    saved: ReportData | None = None,
) -> AnalysisPlan:
    page = outputs.wants_page(given)
    options = given | {"errors": given.get("errors") or given.get("errors_csv") is not None}
    plan = make_plan(options, task, saved, find=True, page=page or given["plots"] is not None)
    plan = replace(plan, warnings=(*warnings, *plan.warnings))
    if writes:
        outputs.check(given, [plan.baseline])
    return plan if page else replace(plan, images=None)


def run(
    given: dict[str, Any],
    inputs: list[Any],
    evaluate: Callable[[Planner, Runtime], "TaskResult"],
    shared: bool = True,
) -> None:
    """`given` is the command's options. `shared`: under torchrun, the ranks do this together."""
    warnings = _keep_last_values(given)

    def alone(process_group: "ProcessGroup | None" = None) -> int:
        reports = process_group is None or process_group.rank == 0
        plan = functools.partial(_plan, given, warnings, reports)
        if reports:  # another machine need not have its folders
            outputs.check(given, [*inputs, given.get("names"), given.get("slices")])
        with progress_bar(shown=reports) as progress:
            runtime = Runtime(given["device"], given["backend"], progress, process_group)
            result = evaluate(plan, runtime)
        if reports:
            _present(given, result)
        return GATE_FAILED if result.report.blocked else 0

    def as_rank(process_group: "ProcessGroup") -> int:
        with process_group.together():
            return alone(process_group)

    def together() -> int:
        with ranks.joined() as process_group:
            if process_group is None:
                return alone()
            # torchrun ends all ranks once one has failed, so none leaves until all have spoken.
            return max(process_group.exchange(_status_of(lambda: as_rank(process_group))))

    as_module = os.path.basename(sys.argv[0]) == "__main__.py"
    raise typer.Exit(
        _status_of(together if shared and ranks.is_one_of_several(as_module) else alone)
    )


def _present(given: dict[str, Any], result: "TaskResult") -> None:
    report, format = result.report, given["format"] or "table"
    style = RenderOptions(
        given.get("full", False), given.get("confusion") or "counts", result.pictures
    )
    outputs.write(given, report, style)
    if format == "table":
        console.show(report, style)
    else:
        console.write(formats.render(format, report, style))
    console.warn(report.warnings)
    console.conclude(report, style, stderr=format != "table")
    outputs.tell_github(report, style)
