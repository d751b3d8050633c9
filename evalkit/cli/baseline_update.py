"""`--update-baseline`: a run's report becomes the baseline, if it passes the gates."""

import os
from collections.abc import Callable, Collection

from msgspec.structs import replace

from evalkit.analysis.gates.grammar import NOT_WORSE, parse
from evalkit.analysis.gates.selection import refs_of
from evalkit.analysis.plan import AnalysisPlan
from evalkit.cli import console
from evalkit.errors import InputError, counted, short_list
from evalkit.io.source import Source
from evalkit.pipeline.inherited_warnings import BASELINE, inherited_from_baseline, origin_prefix
from evalkit.pipeline.refusals import refuse_doubts
from evalkit.pipeline.steps import Finished
from evalkit.render import files, formats
from evalkit.render.options import RenderOptions
from evalkit.report.data import ReportData

FLAG = "--update-baseline"


class BaselineUpdate:
    """One update. Call `run`, and then pass its report to `store`."""

    def __init__(self, plan: AnalysisPlan, outputs: Collection[str]) -> None:
        """Refuse an update that cannot work. `outputs` are the other files that the run writes."""
        if plan.baseline is None:
            fix = 'Add baseline = "baselines/main.json" to the configuration, or pass --baseline.'
            raise InputError(f"{FLAG} needs the baseline's path.", fix=fix)
        self.path = plan.baseline.path
        self.is_first = not os.path.exists(self.path)
        _check_plan(plan)
        _check_path(self.path, outputs)
        self._plan = plan
        self._skipped = []
        if self.is_first:
            self._skipped = [gate for gate in plan.gates if gate.needs_baseline]

    def run(self, evaluate: Callable[[AnalysisPlan], Finished]) -> Finished:
        """Evaluate and judge the model. Refuse one that the next run would refuse as a baseline."""
        plan = self._plan
        if self.is_first:
            gates = tuple(gate for gate in plan.gates if gate not in self._skipped)
            plan = replace(plan, baseline=None, gates=gates)
        try:
            finished = evaluate(plan)
        except InputError as error:
            if error.file != self.path:
                raise
            fix = "To start a new baseline, delete this one and run again."
            raise InputError(error.problem, file=error.file, fix=fix) from None
        if not finished.report.blocked:
            check_as_baseline(finished.report, self._plan)
        return finished

    def store(self, report: ReportData) -> None:
        """Write the baseline unless a gate failed, and say what was done."""
        if report.blocked:
            console.note(self._why_not_stored(report))
            return
        files.write_all([(self.path, baseline_bytes(report))])
        message = f"This run is now the baseline, in {self.path}."
        skipped = [gate.text for gate in self._skipped]
        if skipped:
            message += (
                f" There was none before, so {counted(len(skipped), 'gate')} did not run: "
                f"{short_list(skipped)}."
            )
        console.note(message)

    def _why_not_stored(self, report: ReportData) -> str:
        message = f"A gate failed, so {self.path} was not written."
        failed = [verdict.gate for verdict in report.gates if verdict.blocks]
        if all(map(_needs_baseline, failed)):
            message += " To accept this model all the same, delete that file and run again."
        return message


def check_as_baseline(report: ReportData, plan: AnalysisPlan) -> None:
    """Refuse a report against which the plan's gates could not be judged."""
    for gate in plan.gates:
        if gate.needs_baseline:
            refs_of(gate, report)  # a gate that was skipped may hold a typo
    warnings = as_baseline(report).warnings
    refuse_doubts(inherited_from_baseline(warnings, warnings), plan, report.declared)


def baseline_bytes(report: ReportData) -> bytes:
    """The content of a baseline's file."""
    return formats.render("json", as_baseline(report), RenderOptions()).encode()


def as_baseline(report: ReportData) -> ReportData:
    """The report without what it says about the previous baseline.

    So the file depends on the model alone, and storing one model twice changes nothing.
    """
    prefix = origin_prefix(BASELINE)
    warnings = [
        warning
        for warning in report.warnings
        if warning.code != "other_hardware" and not warning.message.startswith(prefix)
    ]
    return replace(
        report,
        comparison=None,
        slices=[replace(part, comparison=None) for part in report.slices],
        gates=[verdict for verdict in report.gates if not _needs_baseline(verdict.gate)],
        warnings=warnings,
    )


def refuse_missing_baseline(plan: AnalysisPlan, configured: str | None) -> None:
    """Say how to make the configured baseline, if the run needs it and it does not exist."""
    if plan.baseline and plan.baseline.path == configured and not os.path.exists(configured):
        fix = f"To make this run the baseline, add {FLAG}."
        raise InputError("the configured baseline does not exist.", file=configured, fix=fix)


def _needs_baseline(gate: str) -> bool:
    try:
        return parse(gate).needs_baseline
    except InputError:  # a saved report of `compare` can hold "the gates of its leaderboard"
        return False


def _check_plan(plan: AnalysisPlan) -> None:
    if plan.models:
        raise InputError(f"{FLAG} stores one model.", fix="Run it on the model that you choose.")
    for gate in plan.gates:
        if gate.operator == NOT_WORSE:
            raise gate.error(
                f"it needs predictions as the baseline, and {FLAG} stores a report.",
                f"Copy the predictions yourself, or write '{gate.metric} >= baseline - 0.01'.",
            )


def _check_path(path: str, outputs: Collection[str]) -> None:
    from evalkit.report.storage import is_report

    is_other_file = os.path.exists(path) and not is_report(Source(path))
    if is_other_file or not path.lower().endswith(".json"):
        fix = "Give the baseline a new path that ends in .json. Predictions are never replaced."
        raise InputError(f"{FLAG} stores a report, and this is none.", file=path, fix=fix)
    if os.path.realpath(path) in map(os.path.realpath, outputs):
        raise InputError("-o writes it too.", file=path, fix="Leave that -o out.")
    files.check_folder(os.path.dirname(path) or os.curdir)
