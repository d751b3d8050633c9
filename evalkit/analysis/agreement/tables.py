"""Where two models disagree: the commonest changes, the samples, and single decisions."""

from typing import Any

import numpy as np

from evalkit.analysis.agreement.outcomes import NOTHING, OTHER, REFERENCE, AgreementOutcomes
from evalkit.analysis.agreement.samples import AgreementSamples
from evalkit.analysis.explainer import (
    MOST_LISTED,
    ErrorAnalysis,
    ListedRows,
    WithoutScores,
    by_class_table,
    example_table,
    ranked,
)
from evalkit.compute.arrays import count_pairs
from evalkit.compute.backend import NumpyBackend
from evalkit.compute.rates import ratio
from evalkit.report.data import Column, Table, count_column, defined, text_column
from evalkit.report.overlays import Overlay, OverlayPanel

FIRST_CHANGES = 5  # shown without --full
SIDE_COLUMNS = [text_column("reference", REFERENCE), text_column("other", OTHER)]
SCORE_DIFFERENCE = Column("max_score_difference", "Max score difference", "measure", "lower")


def side_by_side(outcomes: AgreementOutcomes) -> np.ndarray:
    """The cells of the two sides' confusion matrix: the reference's class, the other's, a count.

    The position after the last class stands for nothing. Each pair of decisions counts once.
    """
    decisions = outcomes.decisions
    nothing = len(outcomes.classes)
    rows = np.flatnonzero(decisions.is_reference | (decisions.opposite_label == NOTHING))
    label = decisions.label[rows]
    opposite = decisions.opposite_label[rows]
    opposite = np.where(opposite == NOTHING, nothing, opposite)
    is_reference = decisions.is_reference[rows]
    reference = np.where(is_reference, label, opposite)
    other = np.where(is_reference, opposite, label)
    return count_pairs(NumpyBackend(), reference, other, nothing + 1, decisions.amount[rows])


def changes_table(outcomes: AgreementOutcomes) -> Table:
    """Which classes of the reference become which in the other model, the commonest first."""
    names = [*outcomes.classes.names, None]
    reference, other, count = side_by_side(outcomes).T
    of_class = np.bincount(reference, count, len(names))
    rows = []
    for cell in ranked(count, np.flatnonzero(reference != other))[:MOST_LISTED].tolist():
        name = names[reference[cell]]
        share = None if name is None else float(count[cell] / of_class[reference[cell]])
        rows.append(
            {
                "reference": name,
                "other": names[other[cell]],
                "count": int(count[cell]),
                "share": share,
            }
        )
    columns = [
        *SIDE_COLUMNS,
        count_column("count", f"{outcomes.unit.capitalize()}s"),
        Column("share", "Share of the class", better="lower"),
    ]
    has_gaps = any(None in (row["reference"], row["other"]) for row in rows)
    return Table(
        "changes",
        "Commonest changes",
        columns,
        rows,
        note="A dash means that this side has nothing there." if has_gaps else "",
        lead=FIRST_CHANGES,
        role="explanation",
        class_columns=["reference", "other"],
    )


def most_different(outcomes: AgreementOutcomes) -> np.ndarray:
    """The samples that differ at all, by their disagreements and then by their scores."""
    severity: np.ndarray = outcomes.disagreements
    if outcomes.unit == "pixel":  # images differ in size
        severity = ratio(outcomes.disagreements, outcomes.units, 0.0)
    score_difference = np.zeros(len(severity))
    if outcomes.score_differences is not None:
        score_difference = np.nan_to_num(outcomes.score_differences.largest)
    differing = np.flatnonzero((severity > 0) | (score_difference > 0))
    return ranked(severity, ranked(score_difference, differing))


def samples_table(samples: AgreementSamples) -> Table:
    """The samples that differ most."""
    outcomes = samples.outcomes
    differences = outcomes.score_differences
    columns = [text_column(samples.noun, samples.noun.capitalize())]
    if outcomes.are_examples:
        columns += SIDE_COLUMNS
    else:
        columns.append(count_column("disagreements", "Disagreements"))
        columns.append(Column("agreement", "Agreement"))
    if differences is not None:
        columns.append(SCORE_DIFFERENCE)

    def row(sample: int) -> dict[str, Any]:
        cells: dict[str, Any] = {samples.noun: outcomes.keys.name(sample)}
        if outcomes.are_examples:
            cells["reference"] = samples.decision_text(sample, of_reference=True)
            cells["other"] = samples.decision_text(sample, of_reference=False)
        else:
            units = int(outcomes.units[sample])
            cells["disagreements"] = int(outcomes.disagreements[sample])
            cells["agreement"] = defined(ratio(units - cells["disagreements"], units))
        if differences is not None:
            cells[SCORE_DIFFERENCE.name] = defined(differences.largest[sample])
        return cells

    title = f"{samples.noun.capitalize()}s that differ most"
    listed = ListedRows.of(most_different(outcomes), row)
    return example_table("worst_examples", title, columns, listed)


class AgreementExplainer(WithoutScores):
    """It lists the decisions that only one side makes, and draws both sides on a picture."""

    def __init__(self, samples: AgreementSamples) -> None:
        self.outcomes = samples.outcomes
        self.noun = samples.noun

    def errors(self) -> ErrorAnalysis:
        outcomes = self.outcomes
        decisions = outcomes.decisions
        columns = [
            text_column(self.noun, self.noun.capitalize()),
            text_column("side", "Only in"),
            text_column("decision", "Class"),
            text_column("instead", "In its place"),
        ]
        severity = decisions.amount
        if outcomes.unit == "pixel":
            columns.append(count_column("pixels", "Pixels"))
        if decisions.score is not None:
            columns.append(Column("score", "Score", "number", None))
            severity = decisions.score
        unshared = ranked(severity, np.flatnonzero(~decisions.is_shared))
        listed = ListedRows.of(unshared, self._decision_row)
        table = example_table("disagreements", "Decisions of one side only", columns, listed)
        by_class = None
        if outcomes.classes:
            ids = outcomes.classes.ids
            by_class = by_class_table(columns, ids, unshared, [decisions.label], self._decision_row)
        return ErrorAnalysis([table], most_different(outcomes).tolist(), by_class)

    def _decision_row(self, row: int) -> dict[str, Any]:
        outcomes = self.outcomes
        decisions = outcomes.decisions
        names = outcomes.classes.names
        opposite = decisions.opposite_label[row]
        cells: dict[str, Any] = {
            self.noun: outcomes.keys.name(decisions.sample[row]),
            "side": "reference" if decisions.is_reference[row] else "other",
            "decision": names[decisions.label[row]],
            "instead": None if opposite == NOTHING else names[opposite],
        }
        if outcomes.unit == "pixel":
            cells["pixels"] = int(decisions.amount[row])
        if decisions.score is not None:
            cells["score"] = float(decisions.score[row])
        return cells

    def overlay(self, sample: int) -> Overlay:
        if self.outcomes.overlay is None:
            return Overlay([OverlayPanel("", [])])
        return self.outcomes.overlay(sample)
