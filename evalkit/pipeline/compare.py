"""Ranking models by their saved reports."""

from collections.abc import Sequence

from msgspec.structs import replace

from evalkit.analysis.choice import leaderboard, saved
from evalkit.analysis.choice.costs import cheapest_first, shown_costs, with_pareto_fronts
from evalkit.analysis.gates.verdicts import judge
from evalkit.analysis.metric_ref import MetricRef
from evalkit.analysis.plan import AnalysisPlan
from evalkit.io.source import display_name
from evalkit.pipeline.inherited_warnings import inherited_suspects
from evalkit.pipeline.refusals import marked_as_allowed, refuse_doubts
from evalkit.pipeline.steps import Finished
from evalkit.report.data import ReportData
from evalkit.report.display_names import with_display_names, without_stored_folders
from evalkit.report.statistics import worst_of_each


def compare_reports(
    sources: Sequence[tuple[str | None, str | ReportData]], plan: AnalysisPlan
) -> Finished:
    """Return the best model's report, with the leaderboard.

    `sources` are reports or their files, each with any name that was given for it. Each model is
    judged by the plan's gates, and by those that its reports were made with.
    """
    parts = [model for report in saved.named_reports(sources) for model in saved.each_model(report)]
    reports, joining_warnings = saved.joined(parts)
    costs = shown_costs(reports.values())
    reports = cheapest_first(reports, costs)
    candidates = []
    for name, report in reports.items():
        metric, column = leaderboard.ranking_metric(report, plan.rank_by)
        verdicts = worst_of_each([*report.gates, *judge(report, report.statistics, plan.gates)])
        candidate = leaderboard.candidate(name, report, metric, verdicts)
        candidates.append(_with_stored_interval(candidate, report, metric))
        reports[name] = replace(report, gates=verdicts)
    board, entries = leaderboard.rank(candidates, column)
    leader = leaderboard.leader_of(candidates, column)
    best = reports[board.leader]

    warnings = [*plan.warnings, *joining_warnings, *best.warnings]
    for name, report in reports.items():
        warnings += inherited_suspects(name, report.warnings, warnings)
    stored_warnings = [warning for warning in warnings if warning not in plan.warnings]
    ranking_plan = replace(plan, rank_by=plan.rank_by or best.display.headline)
    refuse_doubts(warnings, ranking_plan, best.declared, stored_warnings)

    metric, _ = leaderboard.ranking_metric(best, plan.rank_by)
    paths = [source for _, source in sources if isinstance(source, str)]
    ranked = replace(
        best,
        warnings=marked_as_allowed(warnings, plan),
        inputs={"reports": list(dict.fromkeys(map(display_name, paths)))},
        leaderboard=replace(board, costs=costs),
        models=with_pareto_fronts(entries, column, costs),
        tables=[*best.tables, *leaderboard.winner_tables(candidates, leader, metric, column)],
    )
    return Finished(with_display_names(without_stored_folders(ranked), [*paths, *plan.paths]))


def _with_stored_interval(
    candidate: leaderboard.Candidate, report: ReportData, metric: MetricRef
) -> leaderboard.Candidate:
    """Give a candidate the report's interval of the ranking metric, if it has one."""
    class_id = metric.class_id(report)
    for interval in report.intervals:
        if interval.metric == metric.metric and interval.class_id == class_id:
            return candidate._replace(entry=replace(candidate.entry, interval=interval.bounds))
    return candidate
