"""The tables of thresholds: one for each target, with a row for all classes and one for each."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from evalkit.analysis.explainer import Explainer
from evalkit.analysis.plan import ThresholdTargets
from evalkit.analysis.thresholds.option_text import class_prefixes, threshold_option
from evalkit.analysis.thresholds.sweep import ThresholdSweep, least_positives
from evalkit.errors import short_list
from evalkit.report.data import Column, Table, TaskReport, count_column, text_column
from evalkit.warning_codes import ReportWarning, make_warning

ROWS_SHOWN = 16
# The keys of a row that are None if no threshold meets the target.
VALUES = ("threshold", "precision", "recall", "fbeta", "tp", "fp", "fn", "fp_per_image")
FITTED_NOTE = (
    "These thresholds are fitted to this data. On new data they miss the target about half the "
    "time."
)
Row = dict[str, Any]


class _Target(NamedTuple):
    """What the thresholds of one table are chosen for."""

    name: str  # of the table
    title: str
    choose: Callable[[ThresholdSweep], int | None]
    rate: float | None = None  # the recall or precision to reach
    fitted_name: str | None = None  # for a target with confidence, the same target without it


def _targets(asked: ThresholdTargets, images: int) -> Iterator[_Target]:
    beta = asked.beta
    if beta is not None:
        title = f"Thresholds for the best F{beta:g}"
        yield _Target("best_f", title, lambda sweep: sweep.best_f(beta))
    if asked.target_recall is not None:
        yield from _rate_targets(
            "recall",
            asked.target_recall,
            ThresholdSweep.for_recall,
            ThresholdSweep.surely_for_recall,
        )
    if asked.target_precision is not None:
        yield from _rate_targets(
            "precision",
            asked.target_precision,
            ThresholdSweep.for_precision,
            ThresholdSweep.surely_for_precision,
        )
    most = asked.target_fp_per_image
    if most is not None:
        title = f"Thresholds for at most {most:g} false positives per image"
        yield _Target(
            "target_fp_per_image", title, lambda sweep: sweep.for_false_positives(most, images)
        )


def _rate_targets(
    metric: str,
    rate: float,
    choose_fitted: Callable[[ThresholdSweep, float], int | None],
    choose_surely: Callable[[ThresholdSweep, float], int | None],
) -> Iterator[_Target]:
    """Two targets for one rate: to reach it on this data, and to reach it with confidence."""
    fitted = _Target(
        name=f"target_{metric}",
        title=f"Thresholds for {metric} {rate:g}",
        choose=lambda sweep: choose_fitted(sweep, rate),
        rate=rate,
    )
    yield fitted
    yield _Target(
        name=f"confident_{metric}",
        title=f"{fitted.title}, with 95% confidence",
        choose=lambda sweep: choose_surely(sweep, rate),
        rate=rate,
        fitted_name=fitted.name,
    )


class ThresholdTables:
    """Builds the tables of all targets, in one pass over the scores of each class."""

    def __init__(
        self,
        report: TaskReport,
        explainer: Explainer,
        targets: ThresholdTargets,
        groups: np.ndarray | None,
    ) -> None:
        self.explainer = explainer
        self.groups = groups
        self.beta = targets.beta or 1.0
        self.images = report.counts.get("images")
        self.targets = list(_targets(targets, self.images or 1))
        self.names = {None: "(all)"} | {row["id"]: row["name"] for row in report.classes}
        self.prefixes = class_prefixes(report)
        self.rows: dict[str, list[Row]] = {target.name: [] for target in self.targets}
        self.saturated: list[str] = []  # the classes in which no threshold makes the chosen cut

    def build(self) -> tuple[list[Table], list[ReportWarning]]:
        """A table for each target, and any warning about the scores. Call it only once."""
        for scores in self.explainer.ranked_scores():
            if scores.support:
                sweep = ThresholdSweep(scores, self.groups)
                for target in self.targets:
                    self.rows[target.name].append(self._row(target, sweep))
        tables = [self._table(target) for target in self.targets]
        return tables, self._warnings()

    def _warnings(self) -> list[ReportWarning]:
        if not self.saturated:
            return []
        classes = short_list(list(dict.fromkeys(self.saturated)))
        message = (
            f"The probabilities of {classes} are too close to 0 or 1 for any threshold to separate "
            "them where it should. The metrics are those of the threshold shown; divide the logits "
            "by a temperature to get closer. If they are not logits, pass --scores raw."
        )
        return [make_warning("saturated_scores", message)]

    def _row(self, target: _Target, sweep: ThresholdSweep) -> Row:
        scores = sweep.ranked_scores
        row: Row = {
            "class": self.names[scores.class_id],
            "class_id": scores.class_id,
            "support": scores.support,
            **self._values(sweep, target.choose(sweep)),
        }
        fp = row["fp"]  # None without a threshold, and then so is what follows from it
        if scores.good_images:
            row["false_reject_rate"] = fp / scores.good_images if fp else fp
        if target.name == "target_recall":
            row["highest_recall"] = int(scores.hit.sum()) / scores.support
        if target.name == "confident_recall" and target.rate:
            row["effective_support"] = int(sweep.independent_positives(target.rate))
            fitted_row = self.rows["target_recall"][-1]
            row["extra_fp"] = fp - fitted_row["fp"] if fp else fp
        return row

    def _values(self, sweep: ThresholdSweep, cut: int | None) -> Row:
        """The threshold of a cut, and its metrics.

        They are counted at the threshold as it is printed, so typing it back gives them again.
        """
        if cut is None:
            return dict.fromkeys(VALUES)
        threshold = sweep.threshold(cut)
        counts = sweep.counts_at(threshold)
        if counts.tp + counts.fp != sweep.taken[cut]:
            self.saturated.append(self.names[sweep.ranked_scores.class_id])
        return {
            "threshold": threshold,
            "precision": float(counts.precision()),
            "recall": float(counts.recall()),
            "fbeta": float(counts.f_score(self.beta)),
            "tp": int(counts.tp),
            "fp": int(counts.fp),
            "fn": int(counts.fn),
            "fp_per_image": int(counts.fp) / self.images if self.images else None,
        }

    def _table(self, target: _Target) -> Table:
        rows = self.rows[target.name]
        columns = self._columns(target, rows)
        note = " ".join(self._notes(target, rows))
        if len(rows) > ROWS_SHOWN:  # put the empty rows last, so that they hide no others
            rows = sorted(rows, key=lambda row: row["threshold"] is None)
        return Table(
            target.name, target.title, columns, rows, note, role="explanation", lead=ROWS_SHOWN
        )

    def _columns(self, target: _Target, rows: list[Row]) -> list[Column]:
        columns = [
            text_column("class", "Class"),
            count_column("support", "Support"),
            Column("threshold", "Threshold", "exact", None),
            Column("precision", "Precision"),
            Column("recall", "Recall"),
        ]
        if target.name == "best_f":
            columns.append(Column("fbeta", f"F{self.beta:g}"))
        columns.append(Column("fp", "FP", "count", "lower"))
        if target.name == "confident_recall":
            columns.append(Column("extra_fp", "Extra FP", "count", "lower"))
        if rows and "false_reject_rate" in rows[0]:
            columns.append(Column("false_reject_rate", "Good rejected", better="lower"))
        elif self.images:
            columns.append(Column("fp_per_image", "FP/image", "number", "lower"))
        return columns

    def _notes(self, target: _Target, rows: list[Row]) -> Iterator[str]:
        """The sentences under a table: why rows are empty, and how to apply a threshold."""
        if target.fitted_name and target.rate:
            unsure = []  # the rows that reach the target on this data, but not with confidence
            for row, fitted_row in zip(rows, self.rows[target.fitted_name], strict=True):
                if row["threshold"] is None and fitted_row["tp"]:
                    unsure.append(row)
            yield from _why_unsure(target.rate, unsure)
        else:
            unreached = [_with_highest_recall(row) for row in rows if row["threshold"] is None]
            if unreached:
                yield f"No threshold reaches the target for {short_list(unreached)}."
            if target.rate and any(row["tp"] for row in rows):
                yield FITTED_NOTE
        with_threshold = [row for row in rows if row["threshold"] is not None]
        if with_threshold:
            yield f"Apply one as {self._example_option(with_threshold)}"

    def _example_option(self, rows: list[Row]) -> str:
        """The option that applies the threshold of all classes, or else that of the rarest."""
        row = min(rows, key=lambda row: (row["class_id"] is not None, row["support"]))
        prefix = self.prefixes[row["class_id"]]
        return threshold_option(self.explainer.threshold_flag, prefix, repr(row["threshold"]))


def _why_unsure(rate: float, rows: list[Row]) -> Iterator[str]:
    """The sentences that say why these rows have no threshold with confidence."""
    if rate == 1:
        yield "No amount of data can show a rate of 1."
        return
    needed = least_positives(rate)
    too_few = []
    others = []
    for row in rows:
        if "effective_support" in row and row["effective_support"] < needed:
            too_few.append(_with_support(row))
        else:
            others.append(row["class"])
    if too_few:
        yield f"This needs {needed:,} positives. Too few: {short_list(too_few)}."
    if others:
        yield f"There is too little data to be sure for {short_list(others)}."


def _with_highest_recall(row: Row) -> str:
    if "highest_recall" not in row:
        return row["class"]
    return f"{row['class']} (recall ends at {row['highest_recall']:.3f})"


def _with_support(row: Row) -> str:
    support = f"{row['support']:,}"
    if row["effective_support"] < row["support"]:
        support += f", which count as {row['effective_support']:,} because they are not independent"
    return f"{row['class']} ({support})"
