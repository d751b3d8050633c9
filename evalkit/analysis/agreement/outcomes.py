"""What a task hands over when it has compared two models: their decisions, side by side."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from evalkit.analysis.samples import SampleKeys
from evalkit.io.classes.table import Classes
from evalkit.report.fingerprint import Fingerprint
from evalkit.report.overlays import Overlay
from evalkit.warning_codes import ReportWarning

NOTHING = -1  # in place of a class: the other side has no decision there

# The two sides, as tables and pictures call them.
REFERENCE = "Reference"
OTHER = "Other"


class Decisions(NamedTuple):
    """A row for each decision of either side. Classes are positions.

    A decision is an example's class, a confident detection, or a pixel's class. So where the two
    sides agree, each has a row.
    """

    sample: np.ndarray
    is_reference: np.ndarray
    label: np.ndarray
    opposite_label: np.ndarray  # what the other side has there, or NOTHING
    amount: np.ndarray  # how many decisions the row stands for: 1, or a number of pixels
    score: np.ndarray | None = None
    opposite_score: np.ndarray | None = None  # the other side's for this class; NaN if it has none
    iou: np.ndarray | None = None  # with its partner; NaN if it has none

    @property
    def is_shared(self) -> np.ndarray:
        """Whether the other side makes each decision too."""
        return self.label == self.opposite_label

    def score_differences(self) -> np.ndarray:
        """The absolute difference of the two scores in each row, or NaN where there is none."""
        if self.score is None or self.opposite_score is None:
            return np.full(len(self.sample), np.nan)
        return np.abs(self.score - self.opposite_score)

    @classmethod
    def joined(cls, first: "Decisions", second: "Decisions") -> "Decisions":
        """The rows of both. They must have the same columns."""
        columns: list[Any] = []
        for first_column, second_column in zip(first, second, strict=True):
            if first_column is None:
                columns.append(None)
            else:
                columns.append(np.concatenate([first_column, second_column]))
        return cls(*columns)


class ScoreDifferences(NamedTuple):
    """The absolute differences between the two sides' scores, summed up for each sample."""

    largest: np.ndarray  # NaN if the sample has none
    total: np.ndarray
    terms: np.ndarray  # how many differences are in `total`

    @classmethod
    def one_for_each(cls, differences: np.ndarray) -> "ScoreDifferences":
        """From one difference for each sample."""
        return cls(differences, differences, np.ones(len(differences)))

    @classmethod
    def of_decisions(cls, decisions: Decisions, samples: int) -> "ScoreDifferences":
        """From the decisions that have a score on both sides."""
        differences = decisions.score_differences()
        is_known = ~np.isnan(differences)
        sample = decisions.sample[is_known]
        return cls(
            largest=largest_of_each(sample, differences[is_known], samples),
            total=np.bincount(sample, differences[is_known], samples),
            terms=np.bincount(sample, minlength=samples),
        )


def largest_of_each(group: np.ndarray, values: np.ndarray, groups: int) -> np.ndarray:
    """The largest value in each group, or NaN if the group has none. NaNs are passed over."""
    largest = np.full(groups, np.nan)
    np.fmax.at(largest, group, values)
    return largest


class AgreementOutcomes(Struct, frozen=True, kw_only=True):
    """Two models' decisions on the same samples, and how they were read."""

    title: str  # what was compared, such as "classifiers"
    unit: str  # what `agreement` is a share of, such as "pixel"
    keys: SampleKeys
    classes: Classes
    decisions: Decisions
    # For each sample: how many units it has, and on how many of them the sides disagree.
    units: np.ndarray
    disagreements: np.ndarray
    score_differences: ScoreDifferences | None  # None if the sides have no comparable scores
    are_probabilities: bool = False  # the scores that were compared, of a classifier
    settings: dict[str, Any]
    fingerprint: Fingerprint  # of the reference
    notes: list[str]
    warnings: list[ReportWarning]
    overlay: Callable[[int], Overlay] | None = None  # what to draw on a sample's picture

    @property
    def are_examples(self) -> bool:
        """Whether each sample is one unit, as a classifier's examples are."""
        return self.unit == "example"

    @property
    def sample_noun(self) -> str:
        """What a sample is called."""
        return "example" if self.are_examples else "image"
