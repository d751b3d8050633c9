"""--models and --runs: several sets of predictions, of which only summaries are kept."""

from itertools import chain
from typing import Any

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
from evalkit.analysis.choice.runs import summarise
from evalkit.analysis.samples import SampleKeys
from evalkit.analysis.slices.measure import measure_slice
from evalkit.analysis.stats.bootstrap import Bootstrap
from evalkit.analysis.stats.intervals import confidence_intervals
from evalkit.errors import InputError
from evalkit.io.source import Source
from evalkit.pipeline.evaluation import Evaluation
from evalkit.pipeline.input_doubts import classes_without_truth
from evalkit.pipeline.refusals import marked_as_allowed, refuse_doubts
from evalkit.pipeline.steps import Computed, Finished, analyse, inherited_suspects, with_grouping
from evalkit.report.data import Column, Slice, TaskReport


def choose_model(evaluation: Evaluation) -> Finished:
    """The report of the leader, with the leaderboard. No other model's outcomes stay in memory."""
    job, runtime = evaluation.job, evaluation.runtime
    plan, inputs = job.plan, job.inputs
    if not plan.resamples and (wanted := plan.needs_resampling):
        raise InputError(f"{wanted[0]} needs resamples.", fix="Leave --resamples 0 out.")
    candidates, warnings, contest = list[Candidate](), {}, _Contest(evaluation)
    for computed in evaluation.each(inputs):  # zip() would hold it until the next one is there
        name, sources = inputs.names[len(candidates)], inputs.models[len(candidates)]
        computed = with_grouping(computed, plan, inputs._replace(models=[sources]))
        candidates.append(contest.enter(name, computed))
        warnings[name] = [*computed.result.report.warnings, *computed.warnings]
        if leader_of(candidates, contest.column) is candidates[-1]:
            best = computed
        del computed
    board, entries = rank(candidates, contest.column)
    leader, before = leader_of(candidates, contest.column), evaluation.warnings()
    for name, own in warnings.items():
        before += inherited_suspects(f"In {name}: ", own, warnings[board.leader])
    baseline = evaluation.baseline
    if not plan.resamples and baseline.result:
        baseline = baseline._replace(result=baseline.result._replace(samples=None))
    report, gallery = analyse(best, baseline, before, replace(plan, name=board.leader), runtime)
    winners = winner_tables(
        candidates, leader, ranking_metric(leader.report, plan.rank_by)[0], contest.column
    )
    return Finished(
        replace(report, leaderboard=board, models=entries, tables=[*report.tables, *winners]),
        gallery,
    )


class _Contest:
    """Measures each model as it comes, with its samples in the order of the first model's."""

    column: Column

    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation, self.plan = evaluation, evaluation.job.plan
        self.first: tuple[str, TaskReport, SampleKeys | None, Any] | None = None

    def enter(self, name: str, computed: Computed) -> Candidate:
        plan, runtime, result = self.plan, self.evaluation.runtime, computed.result
        ref, self.column = ranking_metric(result.report, plan.rank_by)
        old = self.evaluation.baseline.result if any(g.needs_baseline for g in plan.gates) else None
        statistics, verdicts, doubts = assess(
            replace(plan, intervals=False), runtime, result, old, computed.slices
        )
        refuse_doubts(
            [warning for warning in doubts if warning.affects], replace(plan, strict=False)
        )
        warned = replace(
            result.report,
            warnings=marked_as_allowed([*result.report.warnings, *computed.warnings], plan),
        )
        own = candidate(name, warned, ref, verdicts)._replace(slices=statistics.slices)
        if result.samples is None:
            return own
        self.first = self.first or (name, own.report, result.samples.keys(), result.groups)
        first_name, first, keys, groups = self.first
        check_rankable(first, first_name, result.report, name)
        if not plan.resamples or own.entry.value is None:
            return own
        paired = in_the_same_order(first, keys, result, name)._replace(groups=groups)
        bootstrap = Bootstrap(paired, plan.resamples, runtime)
        (interval,), (estimate,) = (
            confidence_intervals(bootstrap, [ref]),
            bootstrap.estimates([ref]),
        )
        return own._replace(entry=replace(own.entry, interval=interval.bounds), estimate=estimate)


def summarise_runs(evaluation: Evaluation) -> Finished:
    job, runtime = evaluation.job, evaluation.runtime
    plan, inputs = job.plan, job.inputs
    if wanted := plan.needs_samples:
        fix = (
            "Leave it out, or evaluate one run. A gate such as 'accuracy.min >= 0.9' is for the "
            "worst run."
        )
        raise InputError(f"{wanted[0]} is for one run, not for the mean of several.", fix=fix)
    truths: list[Source | None] = [*inputs.truths] or [inputs.truth for _ in inputs.models]
    each = [
        inputs._replace(truth=truth, models=[own])
        for truth, own in zip(truths, inputs.models, strict=True)
    ]
    computed = (
        chain.from_iterable(map(evaluation.each, each))
        if inputs.truths
        else evaluation.each(inputs)
    )
    results: list[tuple[TaskReport, list[Slice]]] = []
    before, hidden = evaluation.warnings(), []
    named_classes: set[str] = set()
    for run in computed:
        name, run = inputs.names[len(results)], with_grouping(run, plan, each[len(results)])
        report = replace(run.result.report, curves=[], tables=[], confusion=None)
        results.append((report, [measure_slice(run.result, part) for part in run.slices]))
        own_warnings = [*report.warnings, *run.warnings]
        before += inherited_suspects(f"In {name}: ", own_warnings, [])
        hidden += [
            replace(w, message=f"In {name}: {w.message}")
            for w in own_warnings
            if w.code == "hidden_class"
        ]
        settings, notes = run.settings, run.notes
        named_classes.update(run.result.named_classes)
        del run
    mean = summarise(inputs.names, results)._replace(named_classes=named_classes)
    before += classes_without_truth(mean)
    return analyse(
        Computed(mean, settings, notes, hidden[:1]), evaluation.baseline, before, plan, runtime
    )
