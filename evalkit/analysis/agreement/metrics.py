"""The metrics of `diff`. All are the same whichever model is the reference, except two counts."""

from typing import NamedTuple

import numpy as np

from evalkit.analysis.agreement.outcomes import AgreementOutcomes, largest_of_each
from evalkit.analysis.metric import Metric, Trials
from evalkit.analysis.rate_metrics import support_metric
from evalkit.compute.rates import ratio


class WeightedAgreement(NamedTuple):
    """What the metrics are computed from. A weight of n counts a sample n times."""

    outcomes: AgreementOutcomes
    weights: np.ndarray

    def by_class(self, values: np.ndarray | int = 1) -> np.ndarray:
        """For each class, the weighted sum of a value for each of its decisions."""
        decisions = self.outcomes.decisions
        weighted = values * decisions.amount * self.weights[decisions.sample]
        return np.bincount(decisions.label, weighted, len(self.outcomes.classes))

    def count_by_class(self, is_counted: np.ndarray | int = 1) -> np.ndarray:
        """For each class, the number of its decisions that are marked."""
        return self.by_class(is_counted).astype(np.int64)

    def sums_of_known(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each class, the sum of the values that are not NaN, and their number."""
        return self.by_class(np.nan_to_num(values)), self.by_class(~np.isnan(values))


def _disagreements(state: WeightedAgreement) -> np.ndarray:
    return state.weights @ state.outcomes.disagreements


def _agreement(state: WeightedAgreement) -> np.ndarray:
    units = state.weights @ state.outcomes.units
    return ratio(units - _disagreements(state), units)


def _agreement_trials(state: WeightedAgreement, label: int | None) -> Trials | None:
    """Only a classifier's agreement is a share of independent samples."""
    outcomes = state.outcomes
    if not outcomes.are_examples:
        return None
    return Trials(np.arange(len(outcomes.units)), outcomes.disagreements == 0)


def _max_score_difference(state: WeightedAgreement) -> float:
    differences = state.outcomes.score_differences
    if differences is None:
        return np.nan
    return np.fmax.reduce(differences.largest[state.weights > 0], initial=np.nan)


def _mean_score_difference(state: WeightedAgreement) -> np.ndarray | float:
    differences = state.outcomes.score_differences
    if differences is None:
        return np.nan
    return ratio(state.weights @ differences.total, state.weights @ differences.terms)


def _iou_sums(state: WeightedAgreement) -> tuple[np.ndarray, np.ndarray]:
    iou = state.outcomes.decisions.iou
    assert iou is not None
    return state.sums_of_known(iou)


def _partner_iou(state: WeightedAgreement) -> np.ndarray:
    total, partners = _iou_sums(state)
    return ratio(total.sum(), partners.sum())


def _class_agreement(state: WeightedAgreement) -> np.ndarray:
    """For examples and pixels this is Dice's coefficient, also called positive agreement."""
    return ratio(state.by_class(state.outcomes.decisions.is_shared), state.by_class())


def _class_max_score_difference(state: WeightedAgreement) -> np.ndarray:
    decisions = state.outcomes.decisions
    is_present = state.weights[decisions.sample] > 0
    differences = decisions.score_differences()[is_present]
    return largest_of_each(decisions.label[is_present], differences, len(state.outcomes.classes))


def _class_mean_score_difference(state: WeightedAgreement) -> np.ndarray:
    return ratio(*state.sums_of_known(state.outcomes.decisions.score_differences()))


def _samples_with_units(state: WeightedAgreement, label: int | None) -> np.ndarray:
    return np.flatnonzero(state.outcomes.units)


def _samples_with_class(state: WeightedAgreement, label: int | None) -> np.ndarray:
    decisions = state.outcomes.decisions
    return np.unique(decisions.sample[decisions.label == label])


# An overall metric and that of a class have one row in the manual.
MEANINGS = {
    "agreement": "The share of the decisions on either side that the other side makes too",
    "max": "The largest absolute difference between the two sides' scores. For a class, it is "
    "over that class's decisions",
    "mean": "The mean difference of partners' scores, or the mean of each example's or pixel's "
    "largest difference. For a class, it is over that class's decisions",
    "iou": "The mean IoU of the confident detections with their partners",
}

AGREEMENT: Metric[WeightedAgreement] = Metric(
    "agreement",
    "Agreement",
    _agreement,
    trials=_agreement_trials,
    involved=_samples_with_units,
    meaning=MEANINGS["agreement"],
)
OF_ALL_TASKS: list[Metric[WeightedAgreement]] = [
    AGREEMENT,
    Metric(
        "disagreements",
        "Disagreements",
        _disagreements,
        "count",
        "lower",
        involved=_samples_with_units,
        meaning="The number of examples or pixels that differ, or of confident detections that "
        "have no partner",
    ),
    Metric(
        "max_score_difference",
        "Max score difference",
        _max_score_difference,
        "measure",
        "lower",
        meaning=MEANINGS["max"],
    ),
    Metric(
        "mean_score_difference",
        "Mean score difference",
        _mean_score_difference,
        "measure",
        "lower",
        meaning=MEANINGS["mean"],
    ),
]
PARTNER_IOU: Metric[WeightedAgreement] = Metric(
    "partner_iou",
    "IoU of partners",
    _partner_iou,
    involved=_samples_with_units,
    meaning=MEANINGS["iou"],
)

OF_EVERY_CLASS: list[Metric[WeightedAgreement]] = [
    support_metric(
        "Decisions",
        "The decisions for the class on both sides together",
        lambda state: state.count_by_class(),
        _samples_with_class,
    ),
    Metric(
        "reference",
        "Reference",
        lambda state: state.count_by_class(state.outcomes.decisions.is_reference),
        "count",
        None,
        involved=_samples_with_class,
        meaning="The examples, confident detections or pixels that the reference gives the class",
    ),
    Metric(
        "other",
        "Other",
        lambda state: state.count_by_class(~state.outcomes.decisions.is_reference),
        "count",
        None,
        involved=_samples_with_class,
        meaning="The same for the other model",
    ),
    Metric(
        "agreement",
        "Agreement",
        _class_agreement,
        involved=_samples_with_class,
        meaning=MEANINGS["agreement"],
    ),
    Metric(
        "max_score_difference",
        "Max score difference",
        _class_max_score_difference,
        "measure",
        "lower",
        involved=_samples_with_class,
        meaning=MEANINGS["max"],
    ),
    Metric(
        "mean_score_difference",
        "Mean score difference",
        _class_mean_score_difference,
        "measure",
        "lower",
        involved=_samples_with_class,
        meaning=MEANINGS["mean"],
    ),
]
CLASS_PARTNER_IOU: Metric[WeightedAgreement] = Metric(
    "partner_iou",
    "IoU of partners",
    lambda state: ratio(*_iou_sums(state)),
    involved=_samples_with_class,
    meaning=MEANINGS["iou"],
)


def overall_metrics(has_partners: bool) -> list[Metric[WeightedAgreement]]:
    """The overall metrics. Boxes and masks have partners."""
    if has_partners:
        return [*OF_ALL_TASKS, PARTNER_IOU]
    return OF_ALL_TASKS


def class_metrics(has_partners: bool) -> list[Metric[WeightedAgreement]]:
    """The metrics of each class."""
    if has_partners:
        return [*OF_EVERY_CLASS, CLASS_PARTNER_IOU]
    return OF_EVERY_CLASS
