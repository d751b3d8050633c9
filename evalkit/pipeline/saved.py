"""Saved reports: judged again, or compared with each other."""

from collections.abc import Sequence

from msgspec.structs import replace

from evalkit.analysis.gates.grammar import parse
from evalkit.analysis.plan import AnalysisPlan
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError, counted
from evalkit.io.source import display_name
from evalkit.pipeline.baseline import Baseline, saved_baseline, stored_result
from evalkit.pipeline.refusals import marked_as_allowed, refuse_doubts
from evalkit.pipeline.steps import Computed, Finished, analyse, inherited_suspects
from evalkit.report.data import ReportData
from evalkit.report.display_names import with_display_names, without_stored_folders
from evalkit.report.statistics import worst_of_each
from evalkit.warning_codes import make_warning


def judge_again(report: ReportData, plan: AnalysisPlan, runtime: Runtime) -> Finished:
    """Judge a saved report. Its old verdicts stay, unless gates were given to replace them."""
    if plan.errors and not any(table.role == "examples" for table in report.tables):
        raise InputError("this report lists no examples.", fix="Evaluate again with --errors.")
    kept, before = [] if plan.replaces_gates else report.gates, list(plan.warnings)
    if plan.replaces_gates and (failed := [v.gate for v in report.gates if v.blocks]):
        message = (
            f"The saved report failed {counted(len(failed), 'gate')}, which the gates given now "
            f"replace: {'; '.join(failed)}."
        )
        before.append(make_warning("gates_set_aside", message))
    if plan.baseline:
        again = (parse(verdict.gate, verdict.level) for verdict in kept)
        plan = replace(plan, gates=(*(g for g in again if g.factor is not None), *plan.gates))
        if not kept:  # that warning was about another baseline
            report = replace(
                report, warnings=[w for w in report.warnings if w.code != "other_hardware"]
            )
    baseline = Baseline.saved(saved_baseline(plan, only=True))
    stored = Computed(stored_result(report), {}, [], [])
    judged = analyse(stored, baseline, before, plan, runtime, kept).report
    if report.leaderboard and plan.gates:
        judged = _with_models_judged(judged, report, plan, baseline)
    return Finished(with_display_names(judged, plan.paths))


def _with_models_judged(
    judged: ReportData, saved: ReportData, plan: AnalysisPlan, baseline: Baseline
) -> ReportData:
    """A leaderboard on which every model has met the new gates, and not only its leader.

    It stays the leader's report. So it recommends the leader or nobody.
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
            failures = [] if plan.replaces_gates else entry.failures
            failures = [*dict.fromkeys([*failures, *_failures(model.report, plan, baseline)])]
        entries.append(replace(entry, passed=not failures, failures=failures))
    leader = next(entry for entry in entries if entry.name == board.leader)
    merits = [merit(entry.value, board.rank_by) for entry in entries if entry.passed]
    is_best = leader.passed and merit(leader.value, board.rank_by) == max(merits)
    board = replace(board, recommended=leader.name if is_best else None)
    return replace(judged, leaderboard=board, models=entries)


def _failures(report: ReportData, plan: AnalysisPlan, baseline: Baseline) -> list[str]:
    """The checks that a model fails. A gate that its saved numbers cannot answer counts as one."""
    from evalkit.analysis.assessment import assess
    from evalkit.analysis.choice.leaderboard import failures_of

    failures = []
    for gate in plan.gates:
        alone = replace(plan, gates=(gate,))
        try:
            failures += failures_of(
                assess(alone, Runtime("cpu"), stored_result(report), baseline.result)[1]
            )
        except InputError as error:
            if gate.level == "fail":
                failures.append(f"{gate.text} was not judged: {error.problem}")
    return failures


def compare_reports(
    sources: Sequence[tuple[str | None, str | ReportData]], plan: AnalysisPlan
) -> Finished:
    """From reports or their files, each with any name that was given for it.

    Each model is judged by the plan's gates, and by those that its reports were made with.
    """
    from evalkit.analysis.choice import leaderboard, saved
    from evalkit.analysis.gates.verdicts import judge

    models, warnings = saved.joined(
        [own for report in saved.named_reports(sources) for own in saved.each_model(report)]
    )
    candidates = []
    for name, report in models.items():
        ref, column = leaderboard.ranking_metric(report, plan.rank_by)
        verdicts = worst_of_each([*report.gates, *judge(report, report.statistics, plan.gates)])
        models[name], own = (
            replace(report, gates=verdicts),
            leaderboard.candidate(name, report, ref, verdicts),
        )
        key = ref.metric, ref.class_id(report)
        interval = next((i.bounds for i in report.intervals if (i.metric, i.class_id) == key), None)
        candidates.append(own._replace(entry=replace(own.entry, interval=interval)))
    board, entries = leaderboard.rank(candidates, column)
    best, leader = models[board.leader], leaderboard.leader_of(candidates, column)
    costs = [best.declared[name] for name in saved.COSTS if name in best.metrics]
    warnings = [*plan.warnings, *warnings, *best.warnings]
    for name, report in models.items():
        warnings += inherited_suspects(f"In {name}: ", report.warnings, warnings)
    stored = [warning for warning in warnings if warning not in plan.warnings]
    refuse_doubts(warnings, replace(plan, rank_by=plan.rank_by or best.display.headline), stored)
    ref = leaderboard.ranking_metric(best, plan.rank_by)[0]
    paths = [path for _, path in sources if isinstance(path, str)]
    ranked = replace(
        best,
        warnings=marked_as_allowed(warnings, plan),
        inputs={"reports": list(dict.fromkeys(map(display_name, paths)))},
        leaderboard=replace(board, costs=costs),
        models=saved.with_pareto_fronts(entries, column, costs),
        tables=[*best.tables, *leaderboard.winner_tables(candidates, leader, ref, column)],
    )
    return Finished(with_display_names(without_stored_folders(ranked), [*paths, *plan.paths]))
