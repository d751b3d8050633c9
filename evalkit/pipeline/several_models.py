"""--models: ranking several models. Only the leader's outcomes stay in memory."""

from typing import Any, NamedTuple

from msgspec.structs import replace

from evalkit.analysis.assessment import assess, in_the_same_order
from evalkit.analysis.choice.leaderboard import (
    Candidate,
    candidate,
    check_rankable,
    leader_of,
    rank,
    ranking_metric,
    winner_tables,
)
from evalkit.analysis.metric_ref import MetricRef
from evalkit.analysis.samples import SampleKeys
from evalkit.analysis.stats.bootstrap import Bootstrap
from evalkit.analysis.stats.intervals import confidence_intervals
from evalkit.errors import InputError
from evalkit.pipeline.evaluation import Evaluation
from evalkit.pipeline.inherited_warnings import inherited_suspects
from evalkit.pipeline.refusals import marked_as_allowed, refuse_doubts
from evalkit.pipeline.steps import Computed, Finished, analyse, with_grouping
from evalkit.report.data import Column, TaskReport


def choose_model(evaluation: Evaluation) -> Finished:
    """Evaluate every model, and return the leader's report with the leaderboard."""
    plan = evaluation.job.plan
    inputs = evaluation.job.inputs
    if not plan.resamples and plan.needs_resampling:
        problem = f"{plan.needs_resampling[0]} needs resamples."
        raise InputError(problem, fix="Leave --resamples 0 out.")

    contest = _Contest(evaluation)
    candidates: list[Candidate] = []
    warnings_by_model = {}
    # zip() or enumerate() would hold each result in memory until the next one is there.
    for computed in evaluation.each(inputs):
        number = len(candidates)
        name = inputs.names[number]
        computed = with_grouping(computed, plan, inputs._replace(models=[inputs.models[number]]))
        candidates.append(contest.enter(name, computed))
        warnings_by_model[name] = computed.all_warnings
        if leader_of(candidates, contest.column) is candidates[-1]:
            best = computed
        del computed
    board, entries = rank(candidates, contest.column)
    leader = leader_of(candidates, contest.column)

    early_warnings = evaluation.early_warnings()
    for name, warnings in warnings_by_model.items():
        early_warnings += inherited_suspects(name, warnings, warnings_by_model[board.leader])
    baseline = evaluation.baseline
    if not plan.resamples and baseline.result:  # without samples, it is compared without tests
        baseline = baseline._replace(result=baseline.result._replace(samples=None))
    leader_plan = replace(plan, name=board.leader)
    report, gallery, _ = analyse(best, baseline, early_warnings, leader_plan, evaluation.runtime)

    metric, _ = ranking_metric(leader.report, plan.rank_by)
    tables = [*report.tables, *winner_tables(candidates, leader, metric, contest.column)]
    return Finished(replace(report, leaderboard=board, models=entries, tables=tables), gallery)


class _FirstModel(NamedTuple):
    name: str
    report: TaskReport
    keys: SampleKeys | None
    groups: Any


class _Contest:
    """Measures each model as it comes, with its samples in the order of the first model's."""

    column: Column  # of the metric that ranks the models

    def __init__(self, evaluation: Evaluation) -> None:
        self._evaluation = evaluation
        self._plan = evaluation.job.plan
        self._first: _FirstModel | None = None

    def enter(self, name: str, computed: Computed) -> Candidate:
        result = computed.result
        metric, self.column = ranking_metric(result.report, self._plan.rank_by)
        model = self._judged(name, computed, metric)
        if result.samples is None:
            return model
        if self._first is None:
            self._first = _FirstModel(name, model.report, result.samples.keys(), result.groups)
        first = self._first
        check_rankable(first.report, first.name, result.report, name)
        if not self._plan.resamples or model.entry.value is None:
            return model

        paired = in_the_same_order(first.report, first.keys, result, name)
        paired = paired._replace(groups=first.groups)
        bootstrap = Bootstrap(paired, self._plan.resamples, self._evaluation.runtime)
        (interval,) = confidence_intervals(bootstrap, [metric])
        (estimate,) = bootstrap.estimates([metric])
        entry = replace(model.entry, interval=interval.bounds)
        return model._replace(entry=entry, estimate=estimate)

    def _judged(self, name: str, computed: Computed, metric: MetricRef) -> Candidate:
        """Judge one model's gates. --intervals and --strict are left to the leader's analysis."""
        plan = replace(self._plan, intervals=False, strict=False)
        baseline = None
        if any(gate.needs_baseline for gate in plan.gates):
            baseline = self._evaluation.baseline.result
        statistics, verdicts, doubts = assess(
            plan, self._evaluation.runtime, computed.result, baseline, computed.slices
        )
        about_gates = [doubt for doubt in doubts if doubt.affects]
        refuse_doubts(about_gates, plan, computed.result.report.declared)
        warnings = marked_as_allowed(computed.all_warnings, plan)
        report = replace(computed.result.report, warnings=warnings)
        return candidate(name, report, metric, verdicts)._replace(slices=statistics.slices)
