"""`evalkit report`."""

from typing import Annotated

from evalkit.cli import gate_options as gating
from evalkit.cli import options as shared
from evalkit.cli.options import argument
from evalkit.cli.run import run
from evalkit.core.report import Report
from evalkit.core.runtime import Runtime

EXAMPLES = """Examples:

evalkit report new.json --format markdown

evalkit report new.json --baseline old.json --gate 'map >= baseline - 0.01'"""


def command(
    saved: Annotated[str, argument("SAVED", "A report that -o report.json wrote.")],
    gate: gating.Gates = None,
    warn: gating.Warn = None,
    baseline: gating.SavedBaseline = None,
    config: gating.Config = None,
    format: shared.FormatOption = shared.Format.table,
    output: shared.OutputOption = None,
    confusion: shared.MatrixOption = shared.Matrix.counts,
    full: shared.FullOption = False,
    strict: shared.StrictOption = False,
    allow: shared.AllowOption = None,
    device: shared.IdleDevice = "auto",
    backend: shared.IdleBackend = shared.Library.auto,
) -> None:
    """Show, compare or gate a saved report again."""
    given = dict(locals())

    def evaluate(runtime: Runtime) -> Report:
        from evalkit.api.assess import reassess
        from evalkit.readers.saved_report import read_report

        report = read_report(saved)
        return reassess(report, gating.plan(given, report.task, report), runtime)

    run(given, [saved], evaluate)
