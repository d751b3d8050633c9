"""Several models on one ground truth, ranked."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from evalkit.analysis.gates.grammar import parse_target
from evalkit.analysis.gates.selection import refs_of
from evalkit.analysis.metric_ref import MetricRef
from evalkit.analysis.stats.baseline import baseline_rows, check_comparable
from evalkit.analysis.stats.bootstrap import Estimate
from evalkit.analysis.stats.comparison import counterparts
from evalkit.analysis.stats.distributions import ALPHA
from evalkit.analysis.stats.paired import paired_test
from evalkit.errors import InputError, short_list
from evalkit.report.data import (
    Column,
    Leaderboard,
    ModelDetails,
    ModelEntry,
    Slice,
    Table,
    TaskReport,
    text_column,
)
from evalkit.report.statistics import Value, Verdict

WINNERS_SHOWN = 6


class Candidate(NamedTuple):
    """What is kept of each model. It holds none of its predictions."""

    entry: ModelEntry
    report: TaskReport  # without curves, tables or a confusion matrix
    slices: Sequence[Slice] = ()
    estimate: Estimate | None = None  # of the metric that ranks them


def ranking_metric(report: TaskReport, typed: str | None) -> tuple[MetricRef, Column]:
    target = parse_target(typed or report.display.headline)
    (ref,) = refs_of(target, report)
    column = ref.declared(report)
    if not column.better:
        raise target.error(
            f"{ref.metric} is neither better nor worse when it is higher.",
            "Rank by another metric.",
        )
    if ref.row is not None:
        name = report.classes[ref.row]["name"]
        column = replace(column, name=f"{ref.metric}[{name}]", label=f"{column.label} of {name}")
    return ref, column


def check_rankable(first: TaskReport, first_name: str, other: TaskReport, name: str) -> None:
    try:
        check_comparable(first, other, name)
    except InputError as error:
        fix = (
            "Evaluate all models on one ground truth, with the same options. For folds, pass "
            "--runs."
        )
        problem = f"it cannot be ranked with {first_name}: {error.problem}"
        raise InputError(problem, file=name, fix=fix) from None


def failures_of(verdicts: Sequence[Verdict]) -> list[str]:
    """The messages of the checks that stop a model."""
    return [c.message for v in verdicts if v.blocks for c in v.checks if c.status == "fail"]


def candidate(
    name: str, report: TaskReport, ref: MetricRef, verdicts: Sequence[Verdict]
) -> Candidate:
    failures = failures_of(verdicts)
    entry = ModelEntry(
        name=name,
        value=ref.value(report),
        metrics=report.metrics,
        classes=report.classes,
        passed=not failures,
        failures=failures,
        details=ModelDetails(
            report.display.title,
            report.display.notes,
            report.settings,
            report.counts,
            report.warnings,
        ),
    )
    return Candidate(entry, replace(report, curves=[], tables=[], confusion=None))


def merit(value: Value, column: Column) -> float:
    """A sort key for which higher is better. An undefined value is worst."""
    return -math.inf if value is None else value if column.better == "higher" else -value


def leader_of(candidates: Sequence[Candidate], column: Column) -> Candidate:
    """The best model that passes the gates, or else the best of all. A tie goes to the first."""
    return max(candidates, key=lambda c: (c.entry.passed, merit(c.entry.value, column)))


def rank(candidates: Sequence[Candidate], column: Column) -> tuple[Leaderboard, list[ModelEntry]]:
    """The leader was picked on this data, so it could have been any of the models.

    Its tests therefore share their 5% of error among all ordered pairs, by Bonferroni's rule.
    """
    if all(c.entry.value is None for c in candidates):
        raise InputError(
            f"{column.name} is undefined for every model.", fix="Choose another --rank-by."
        )
    leader, pairs = leader_of(candidates, column), len(candidates) * (len(candidates) - 1)

    def tested(own: Candidate) -> ModelEntry:
        if own is leader or own.estimate is None or leader.estimate is None:
            return own.entry
        test = paired_test(own.estimate, leader.estimate)
        p = min(pairs * min(test.p_worse, test.p_better), 1.0)
        if p > ALPHA:
            return replace(own.entry, standing="tied", p_value=p)
        return replace(
            own.entry, standing="worse" if test.p_worse < test.p_better else "better", p_value=p
        )

    name = leader.entry.name
    ordered = sorted(candidates, key=lambda c: -merit(c.entry.value, column))
    return Leaderboard(column, name, name if leader.entry.passed else None), list(
        map(tested, ordered)
    )


def winner_tables(
    candidates: Sequence[Candidate], leader: Candidate, ref: MetricRef, column: Column
) -> list[Table]:
    """Who is best on each class and each slice, with the leader's largest losses first."""
    report, tables = leader.report, []
    rows_in = [baseline_rows(report, c.report) for c in candidates]
    if by := report.display.weakest_by:
        metric = ref.declared(report) if ref.row is not None else report.declared[by]
        values = {
            n: [
                c.report.classes[rows[row["id"]]][metric.name] if row["id"] in rows else None
                for c, rows in zip(candidates, rows_in, strict=True)
            ]
            for n, row in enumerate(report.classes)
            if row["support"]
        }
        named = [(report.classes[n]["name"], own) for n, own in values.items()]
        tables.append(_winners("class", named, metric, candidates, leader))
    if leader.slices:
        own_refs = [counterparts(report, c.report, [ref])[0] for c in candidates]
        named = [
            (
                part.name,
                [
                    own and own.in_run(c.slices[n])
                    for c, own in zip(candidates, own_refs, strict=True)
                ],
            )
            for n, part in enumerate(leader.slices)
        ]
        tables.append(_winners("slice", named, column, candidates, leader))
    return tables


def _winners(
    noun: str,
    values: list[tuple[str, list[Value]]],
    metric: Column,
    candidates: Sequence[Candidate],
    leader: Candidate,
) -> Table:
    names = [c.entry.name for c in candidates]
    first, rows = names.index(leader.entry.name), list[dict[str, Any]]()
    for label, own in values:
        merits = [merit(value, metric) for value in own]
        best = first if merits[first] == max(merits) else merits.index(max(merits))
        if own[best] is not None:
            rows.append(
                {noun: label, "winner": names[best], "best": own[best], "leader": own[first]}
            )
    rows.sort(key=lambda row: merit(row["leader"], metric) - merit(row["best"], metric))
    wins = Counter(row["winner"] for row in rows).most_common()
    columns = [
        text_column(noun, noun.capitalize()),
        text_column("winner", "Winner"),
        replace(metric, name="best"),
        replace(metric, name="leader", label=names[first]),
    ]
    tally = short_list([f"{name} {count:,}" for name, count in wins])
    note = f"Wins: {tally}. Small leads may be noise."
    return Table(
        f"{noun}_winners",
        f"Best on each {noun}",
        columns,
        rows,
        note,
        lead=WINNERS_SHOWN,
        role="choice",
    )
