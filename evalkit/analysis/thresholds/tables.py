"""The tables of thresholds: one for each target, with a row for all classes and one for each."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from evalkit.analysis.explainer import Explainer
from evalkit.analysis.plan import ThresholdTargets
from evalkit.analysis.thresholds.grid import class_prefixes, threshold_option
from evalkit.analysis.thresholds.sweep import ThresholdSweep, least_positives
from evalkit.errors import short_list
from evalkit.report.data import Column, Table, TaskReport, count_column, text_column
from evalkit.warning_codes import ReportWarning, make_warning

ROWS_SHOWN = 16
VALUES = ("threshold", "precision", "recall", "fbeta", "tp", "fp", "fn", "fp_per_image")
FITTED_NOTE = (
    "These thresholds are fitted to this data. On new data they miss the target about half the "
    "time."
)
Row = dict[str, Any]


class _Target(NamedTuple):
    name: str
    title: str
    choose: Callable[[ThresholdSweep], int | None]
    target: float | None = None  # for a rate
    plain: str | None = None  # for a target with confidence: the same one without


def _targets(targets: ThresholdTargets, images: int) -> Iterator[_Target]:
    def for_rate(
        rate: str, target: float, plainly: Callable[..., Any], surely: Callable[..., Any]
    ) -> Iterator[_Target]:
        name, title = f"target_{rate}", f"Thresholds for {rate} {target:g}"
        yield _Target(name, title, lambda c: plainly(c, target), target)
        title += ", with 95% confidence"
        yield _Target(f"confident_{rate}", title, lambda c: surely(c, target), target, name)

    if (beta := targets.beta) is not None:
        yield _Target("best_f", f"Thresholds for the best F{beta:g}", lambda c: c.best_f(beta))
    if (recall := targets.target_recall) is not None:
        yield from for_rate(
            "recall", recall, ThresholdSweep.for_recall, ThresholdSweep.surely_for_recall
        )
    if (precision := targets.target_precision) is not None:
        yield from for_rate(
            "precision",
            precision,
            ThresholdSweep.for_precision,
            ThresholdSweep.surely_for_precision,
        )
    if (most := targets.target_fp_per_image) is not None:
        title = f"Thresholds for at most {most:g} false positives per image"
        yield _Target("target_fp_per_image", title, lambda c: c.for_false_positives(most, images))


class ThresholdTables:
    def __init__(
        self,
        report: TaskReport,
        explainer: Explainer,
        targets: ThresholdTargets,
        groups: np.ndarray | None,
    ) -> None:
        self.explainer, self.beta, self.groups = explainer, targets.beta or 1.0, groups
        self.images = report.counts.get("images")
        self.targets = list(_targets(targets, self.images or 1))
        self.names = {None: "(all)"} | {row["id"]: row["name"] for row in report.classes}
        self.prefixes = class_prefixes(report)
        self.rows: dict[str, list[Row]] = {aim.name: [] for aim in self.targets}
        self.saturated: list[str] = []

    def build(self) -> tuple[list[Table], list[ReportWarning]]:
        for ranked_scores in self.explainer.ranked_scores():
            if ranked_scores.support:
                sweep = ThresholdSweep(ranked_scores, self.groups)
                for aim in self.targets:
                    self.rows[aim.name].append(self._row(aim, sweep))
        warnings = []
        if self.saturated:
            message = (
                f"The probabilities of {short_list(list(dict.fromkeys(self.saturated)))} are too "
                "close to 0 or 1 for any threshold to separate them where it should. The metrics "
                "are those of the threshold shown; divide the logits by a temperature to get "
                "closer. If they are not logits, pass --scores raw."
            )
            warnings.append(make_warning("saturated_scores", message))
        return list(map(self._table, self.targets)), warnings

    def _row(self, aim: _Target, sweep: ThresholdSweep) -> Row:
        ranked_scores = sweep.ranked_scores
        row: Row = {
            "class": self.names[ranked_scores.class_id],
            "class_id": ranked_scores.class_id,
            "support": ranked_scores.support,
            **self._values(sweep, aim.choose(sweep)),
        }
        if good := ranked_scores.good_images:
            row["false_reject_rate"] = row["fp"] and row["fp"] / good
        if aim.name == "target_recall":
            row["highest_recall"] = int(ranked_scores.hit.sum()) / ranked_scores.support
        if aim.name == "confident_recall" and aim.target:
            row["effective_support"] = int(sweep.independent_positives(aim.target))
            row["extra_fp"] = row["fp"] and row["fp"] - self.rows["target_recall"][-1]["fp"]
        return row

    def _values(self, sweep: ThresholdSweep, cut: int | None) -> Row:
        """They are counted at the threshold as printed, so typing it back gives them again."""
        if cut is None:
            return dict.fromkeys(VALUES)
        threshold = sweep.threshold(cut)
        counts = sweep.counts_at(threshold)
        if counts.tp + counts.fp != sweep.taken[cut]:
            self.saturated.append(self.names[sweep.ranked_scores.class_id])
        rates = map(float, (counts.precision(), counts.recall(), counts.f_score(self.beta)))
        per_image = int(counts.fp) / self.images if self.images else None
        return dict(zip(VALUES, (threshold, *rates, *map(int, counts), per_image), strict=True))

    def _table(self, aim: _Target) -> Table:
        rows = self.rows[aim.name]
        columns = [
            text_column("class", "Class"),
            count_column("support", "Support"),
            Column("threshold", "Threshold", "exact", None),
            Column("precision", "Precision"),
            Column("recall", "Recall"),
        ]
        if aim.name == "best_f":
            columns.append(Column("fbeta", f"F{self.beta:g}"))
        columns.append(Column("fp", "FP", "count", "lower"))
        if aim.name == "confident_recall":
            columns.append(Column("extra_fp", "Extra FP", "count", "lower"))
        if rows and "false_reject_rate" in rows[0]:
            columns.append(Column("false_reject_rate", "Good rejected", better="lower"))
        elif self.images:
            columns.append(Column("fp_per_image", "FP/image", "number", "lower"))
        if aim.plain and aim.target:
            reached = zip(rows, self.rows[aim.plain], strict=True)
            unsure = [r for r, plain in reached if r["threshold"] is None and plain["tp"]]
            notes = [*_why_unsure(aim.target, unsure), *self._flag(rows)]
        else:
            fitted = aim.target and any(row["tp"] for row in rows)
            notes = [*_out_of_reach(rows), *([FITTED_NOTE] if fitted else []), *self._flag(rows)]
        if len(rows) > ROWS_SHOWN:  # so that the visible rows are not all empty
            rows = sorted(rows, key=lambda row: row["threshold"] is None)
        return Table(
            aim.name,
            aim.title,
            columns,
            rows,
            " ".join(notes),
            role="explanation",
            lead=ROWS_SHOWN,
        )

    def _flag(self, rows: list[Row]) -> Iterator[str]:
        """The option that applies a threshold: the one for all classes, or else for the rarest."""
        if found := [row for row in rows if row["threshold"] is not None]:
            row = min(found, key=lambda row: (row["class_id"] is not None, row["support"]))
            prefix = self.prefixes[row["class_id"]]
            option = threshold_option(self.explainer.threshold_flag, prefix)
            yield f"Apply one as {repr(row['threshold']).join(option.rsplit('{}', 1))}"


def _out_of_reach(rows: list[Row]) -> Iterator[str]:
    def described(row: Row) -> str:
        highest = row.get("highest_recall")
        return row["class"] + ("" if highest is None else f" (recall ends at {highest:.3f})")

    if names := [described(row) for row in rows if row["threshold"] is None]:
        yield f"No threshold reaches the target for {short_list(names)}."


def _why_unsure(target: float, rows: list[Row]) -> Iterator[str]:
    def described(row: Row) -> str:
        worth = row["effective_support"]
        together = f", which count as {worth:,} because they are not independent"
        return f"{row['class']} ({row['support']:,}{together if worth < row['support'] else ''})"

    if target == 1:
        yield "No amount of data can show a rate of 1."
        return
    needed = least_positives(target)
    if few := [row for row in rows if row.get("effective_support", needed) < needed]:
        yield f"This needs {needed:,} positives. Too few: {short_list(list(map(described, few)))}."
    if others := [row["class"] for row in rows if row not in few]:
        yield f"There is too little data to be sure for {short_list(others)}."
