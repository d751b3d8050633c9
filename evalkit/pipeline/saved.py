"""Judging a saved report again, with new gates or a new baseline."""

from msgspec.structs import replace

from evalkit.analysis.gates.grammar import parse
from evalkit.analysis.plan import AnalysisPlan
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError, counted
from evalkit.pipeline.baseline import Baseline, saved_baseline, stored_result
from evalkit.pipeline.steps import Computed, Finished, analyse
from evalkit.report.data import ReportData
from evalkit.report.display_names import with_display_names
from evalkit.warning_codes import ReportWarning, make_warning


def judge_again(report: ReportData, plan: AnalysisPlan, runtime: Runtime) -> Finished:
    """Judge a saved report. Its old verdicts stay, unless gates were given to replace them."""
    if plan.errors and not any(table.role == "examples" for table in report.tables):
        raise InputError("this report lists no examples.", fix="Evaluate again with --errors.")
    kept_verdicts = report.gates
    early_warnings = list(plan.warnings)
    if plan.replaces_gates:
        kept_verdicts = []
        early_warnings += _failures_set_aside(report)
    if plan.baseline:
        # The old gates that compare with a baseline must hold against the new one too.
        old_gates = [parse(verdict.gate, verdict.level) for verdict in kept_verdicts]
        relative_gates = [gate for gate in old_gates if gate.factor is not None]
        plan = replace(plan, gates=(*relative_gates, *plan.gates))
        if not kept_verdicts:  # this warning was about another baseline
            warnings = [warning for warning in report.warnings if warning.code != "other_hardware"]
            report = replace(report, warnings=warnings)

    baseline = Baseline.saved(saved_baseline(plan, must_be_saved=True))
    computed = Computed.bare(stored_result(report))
    judged = analyse(computed, baseline, early_warnings, plan, runtime, kept_verdicts).report
    if report.leaderboard and plan.gates:
        judged = _with_models_judged(judged, report, plan, baseline)
    judged = replace(judged, commit=plan.commit or report.commit, date=plan.date or report.date)
    return Finished(with_display_names(judged, plan.paths))


def _failures_set_aside(report: ReportData) -> list[ReportWarning]:
    """Warn if the gates that are being replaced had failed."""
    failed = [verdict.gate for verdict in report.gates if verdict.blocks]
    if not failed:
        return []
    message = (
        f"The saved report failed {counted(len(failed), 'gate')}, which the gates given now "
        f"replace: {'; '.join(failed)}."
    )
    return [make_warning("gates_set_aside", message)]


def _with_models_judged(
    judged: ReportData, saved: ReportData, plan: AnalysisPlan, baseline: Baseline
) -> ReportData:
    """Apply the new gates to every model of a leaderboard, and not only to its leader.

    It stays the leader's report, so it recommends the leader or nobody.
    """
    from evalkit.analysis.choice.leaderboard import failures_of, merit
    from evalkit.analysis.choice.saved import SavedReport, each_model

    board = saved.leaderboard
    assert board is not None
    entries = []
    for entry, model in zip(saved.models, each_model(SavedReport("", "", saved)), strict=True):
        if entry.name == board.leader:
            failures = failures_of(judged.gates)
        else:
            old_failures = [] if plan.replaces_gates else entry.failures
            new_failures = _failures(model.report, plan, baseline)
            failures = list(dict.fromkeys([*old_failures, *new_failures]))
        entries.append(replace(entry, passed=not failures, failures=failures))
    leader = next(entry for entry in entries if entry.name == board.leader)
    merits = [merit(entry.value, board.rank_by) for entry in entries if entry.passed]
    is_best = leader.passed and merit(leader.value, board.rank_by) == max(merits)
    board = replace(board, recommended=leader.name if is_best else None)
    return replace(judged, leaderboard=board, models=entries)


def _failures(report: ReportData, plan: AnalysisPlan, baseline: Baseline) -> list[str]:
    """List the checks that a model fails. A gate that its saved numbers cannot answer is one."""
    from evalkit.analysis.assessment import assess
    from evalkit.analysis.choice.leaderboard import failures_of

    failures = []
    for gate in plan.gates:
        one_gate = replace(plan, gates=(gate,))
        try:
            _, verdicts, _ = assess(
                one_gate, Runtime("cpu"), stored_result(report), baseline.result
            )
        except InputError as error:
            if gate.level == "fail":
                failures.append(f"{gate.text} was not judged: {error.problem}")
        else:
            failures += failures_of(verdicts)
    return failures
