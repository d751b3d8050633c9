"""Saved reports: judged again, or compared with each other."""

from collections.abc import Sequence

from msgspec.structs import replace

from evalkit.analysis.gates.grammar import parse
from evalkit.analysis.plan import AnalysisPlan
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError, counted
from evalkit.io.sources import file_names
from evalkit.pipeline.baseline import Baseline, saved_baseline, stored_result
from evalkit.pipeline.steps import Computed, Finished, analyse, inherited_suspects, refuse_suspects
from evalkit.report.data import ReportData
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
    return analyse(
        Computed(stored_result(report), {}, [], []), baseline, before, plan, runtime, kept
    )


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
    refuse_suspects(warnings, plan)
    ref = leaderboard.ranking_metric(best, plan.rank_by)[0]
    return Finished(
        replace(
            best,
            warnings=warnings,
            inputs={"reports": file_names(path for _, path in sources if isinstance(path, str))},
            leaderboard=replace(board, costs=costs),
            models=saved.with_pareto_fronts(entries, column, costs),
            tables=[*best.tables, *leaderboard.winner_tables(candidates, leader, ref, column)],
        )
    )
