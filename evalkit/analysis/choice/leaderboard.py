"""Several models on one ground truth, ranked."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from evalkit.analysis.gates.grammar import parse_target
from evalkit.analysis.gates.selection import refs_of
from evalkit.analysis.metric_ref import MetricRef
from evalkit.analysis.stats.baseline import check_comparable
from evalkit.analysis.stats.bootstrap import Estimate
from evalkit.analysis.stats.counterparts import baseline_refs, baseline_rows
from evalkit.analysis.stats.distributions import ALPHA
from evalkit.analysis.stats.paired import paired_test
from evalkit.errors import InputError, counted, short_list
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
TIED_SHOWN = 3
ROUNDING = 1e-12  # values that differ by less than this share are equal


class Candidate(NamedTuple):
    """What is kept of a model to rank it. None of its predictions are."""

    entry: ModelEntry
    report: TaskReport  # without curves, tables or a confusion matrix
    slices: Sequence[Slice] = ()
    estimate: Estimate | None = None  # of the metric that ranks them


def ranking_metric(report: TaskReport, typed: str | None) -> tuple[MetricRef, Column]:
    """The number that ranks the models, and its column. `typed` is the value of --rank-by."""
    target = parse_target(typed or report.display.headline)
    (ref,) = refs_of(target, report)
    column = ref.column(report)
    if not column.better:
        raise target.error(
            f"{ref.metric} is neither better nor worse when it is higher.",
            "Rank by another metric.",
        )
    return ref, column


def check_rankable(first: TaskReport, first_name: str, other: TaskReport, name: str) -> None:
    """Refuse a model that has another task, other settings or other ground truth than the first."""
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
    messages = []
    for verdict in verdicts:
        if verdict.blocks:
            messages += [check.message for check in verdict.checks if check.status == "fail"]
    return messages


def candidate(
    name: str, report: TaskReport, ref: MetricRef, verdicts: Sequence[Verdict]
) -> Candidate:
    """A model as a candidate that is ranked by the number `ref`."""
    failures = failures_of(verdicts)
    details = ModelDetails(
        title=report.display.title,
        notes=report.display.notes,
        settings=report.settings,
        counts=report.counts,
        warnings=report.warnings,
    )
    entry = ModelEntry(
        name=name,
        value=ref.value(report),
        metrics=report.metrics,
        classes=report.classes,
        passed=not failures,
        failures=failures,
        details=details,
    )
    return Candidate(entry, replace(report, curves=[], tables=[], confusion=None))


def merit(value: Value, column: Column) -> float:
    """A sort key for which higher is better. An undefined value is worst."""
    if value is None:
        return -math.inf
    return value if column.better == "higher" else -value


def leader_of(candidates: Sequence[Candidate], column: Column) -> Candidate:
    """The best model that passes the gates, or else the best of all. A tie goes to the first."""
    return max(candidates, key=lambda model: (model.entry.passed, merit(model.entry.value, column)))


def rank(candidates: Sequence[Candidate], column: Column) -> tuple[Leaderboard, list[ModelEntry]]:
    """The leaderboard, and the models from best to worst, each tested against the leader."""
    if all(model.entry.value is None for model in candidates):
        raise InputError(
            f"{column.name} is undefined for every model.", fix="Choose another --rank-by."
        )
    leader = leader_of(candidates, column)
    recommended = leader.entry.name if leader.entry.passed else None
    board = Leaderboard(rank_by=column, leader=leader.entry.name, recommended=recommended)
    best_first = sorted(candidates, key=lambda model: -merit(model.entry.value, column))
    entries = [_tested_entry(model, leader, len(candidates)) for model in best_first]
    return board, entries


def _tested_entry(model: Candidate, leader: Candidate, model_count: int) -> ModelEntry:
    """The model's entry, with its standing against the leader if both have an estimate.

    The leader was picked on this same data, and could have been any of the models. So the tests
    share their 5% of error among all ordered pairs of models, by Bonferroni's rule.
    """
    if model is leader or model.estimate is None or leader.estimate is None:
        return model.entry
    test = paired_test(model.estimate, leader.estimate)
    ordered_pairs = model_count * (model_count - 1)
    p = min(ordered_pairs * min(test.p_worse, test.p_better), 1.0)
    if p > ALPHA:
        standing = "tied"
    elif test.p_worse < test.p_better:
        standing = "worse"
    else:
        standing = "better"
    return replace(model.entry, standing=standing, p_value=p)


class _Standings(NamedTuple):
    """How all the models do on one class or slice."""

    name: str
    values: list[Value]  # in the order of the candidates


def winner_tables(
    candidates: Sequence[Candidate], leader: Candidate, ref: MetricRef, column: Column
) -> list[Table]:
    """Tables of the best model on each class and on each slice.

    `ref` and `column` are those of the number that ranks the models.
    """
    report = leader.report
    tables = []
    if report.display.weakest_by:
        name = report.display.weakest_by if ref.row is None else ref.metric
        by_class = _standings_by_class(candidates, report, name)
        tables.append(_winner_table("class", by_class, report.declared[name], candidates, leader))
    if leader.slices:
        by_slice = _standings_by_slice(candidates, leader, ref)
        tables.append(_winner_table("slice", by_slice, column, candidates, leader))
    return tables


def _standings_by_class(
    candidates: Sequence[Candidate], report: TaskReport, metric: str
) -> list[_Standings]:
    """The models' values of a metric, for each class of the report that has ground truth."""
    classes = [row for row in report.classes if row["support"]]
    standings = [_Standings(row["name"], []) for row in classes]
    for model in candidates:
        row_in_model = baseline_rows(report, model.report)
        for row, of_class in zip(classes, standings, strict=True):
            value = None
            if row["id"] in row_in_model:
                value = model.report.classes[row_in_model[row["id"]]][metric]
            of_class.values.append(value)
    return standings


def _standings_by_slice(
    candidates: Sequence[Candidate], leader: Candidate, ref: MetricRef
) -> list[_Standings]:
    """The models' values of the ranking number, for each of the leader's slices.

    Slices are found by name, since each model's file can have other values in their column.
    """
    standings = [_Standings(part.name, []) for part in leader.slices]
    for model in candidates:
        (ref_in_model,) = baseline_refs(leader.report, model.report, [ref])
        slice_named = {part.name: part for part in model.slices}
        for of_slice in standings:
            value = None
            if ref_in_model is not None and of_slice.name in slice_named:
                value = ref_in_model.value(slice_named[of_slice.name])
            of_slice.values.append(value)
    return standings


def _winner_table(
    noun: str,
    standings: list[_Standings],
    metric: Column,
    candidates: Sequence[Candidate],
    leader: Candidate,
) -> Table:
    """The winner of each class or slice, the leader's largest losses first. A tie is no win."""
    models = [model.entry.name for model in candidates]
    leading = models.index(leader.entry.name)
    rows: list[dict[str, Any]] = []
    wins: Counter[str] = Counter()
    for name, values in standings:
        best = max(values, key=lambda value: merit(value, metric))
        if best is None:
            continue
        winners = [
            model
            for model, value in zip(models, values, strict=True)
            if value is not None and math.isclose(value, best, rel_tol=ROUNDING)
        ]
        if len(winners) == 1:
            winner = winners[0]
            wins[winner] += 1
        else:
            winner = f"tie: {short_list(winners, TIED_SHOWN)}"
        rows.append({noun: name, "winner": winner, "best": best, "leader": values[leading]})
    rows.sort(key=lambda row: merit(row["leader"], metric) - merit(row["best"], metric))

    columns = [
        text_column(noun, noun.capitalize()),
        text_column("winner", "Winner"),
        replace(metric, name="best"),
        replace(metric, name="leader", label=leader.entry.name),
    ]
    return Table(
        name=f"{noun}_winners",
        title=f"Best on each {noun}",
        columns=columns,
        rows=rows,
        note=_tally(wins, ties=len(rows) - wins.total()),
        lead=WINNERS_SHOWN,
        role="choice",
    )


def _tally(wins: Counter[str], ties: int) -> str:
    if not wins:
        return "No model wins alone anywhere."
    tally = short_list([f"{model} {count:,}" for model, count in wins.most_common()])
    if ties:
        tally += f"; {counted(ties, 'tie')}"
    return f"Wins: {tally}. Small leads may be noise."
