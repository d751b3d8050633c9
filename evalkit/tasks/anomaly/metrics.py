"""The metrics of anomaly maps: over pixels, over images, and of the decisions at a threshold."""

from collections.abc import Callable

import numpy as np

from evalkit.analysis.metric import Metric, Trials
from evalkit.analysis.rate_metrics import (
    FN,
    FP,
    PRECISION,
    TP,
    of_counts,
    support_metric,
)
from evalkit.compute.rates import Counts, ratio
from evalkit.tasks.anomaly.options import AnomalyOptions
from evalkit.tasks.anomaly.outcomes import WeightedImages

AnomalyMetric = Metric[WeightedImages]
SUMMARIES = [  # of a curve: the field, its label and its meaning
    ("auroc", "AUROC", "The area under the ROC curve"),
    ("average_precision", "AP", "Average precision"),
    ("f1_max", "F1 max", "The best F1 at any threshold"),
]
# A metric's name, label and meaning, the curve that it is of, and its field in the summary.
CURVE_METRICS = [
    ("aupro", "AUPRO", "The area under the per-region overlap curve", "pixel", "aupro"),
    *(
        (
            f"{level}_{field}",
            f"{level.capitalize()} {label}",
            f"{meaning}, over {level}s",
            level,
            field,
        )
        for level in ("pixel", "image")
        for field, label, meaning in SUMMARIES
    ),
]


def _defective(m: WeightedImages, kind: int | None) -> np.ndarray:
    return np.flatnonzero(m.outcomes.is_defective if kind is None else m.defects.kind == kind)


def _scarcer(m: WeightedImages, kind: int | None) -> np.ndarray:
    """The defective or the good images, whichever are fewer. They limit the precision."""
    return min(_defective(m, kind), np.flatnonzero(~m.outcomes.is_defective), key=len)


INVOLVED = {"pixel": _defective, "image": _scarcer}


def _overall(curve: str, field: str) -> Callable[[WeightedImages], float]:
    return lambda m: getattr(getattr(m, curve), field)


def _by_kind(curve: str, field: str) -> Callable[[WeightedImages], np.ndarray]:
    return lambda m: np.array([getattr(own, field) for own in getattr(m, f"{curve}_by_kind")])


def _caught(m: WeightedImages, kind: int | None) -> Trials:
    images = _defective(m, kind)
    return Trials(images, m.rejected[images])


def _rightly_rejected(m: WeightedImages, kind: int | None) -> Trials:
    return Trials(np.flatnonzero(m.rejected), m.outcomes.is_defective[m.rejected], paired=False)


def _wrongly_rejected(m: WeightedImages, kind: int | None) -> Trials:
    # McNemar's test takes a success for the better outcome, so changes go to the bootstrap.
    good = ~m.outcomes.is_defective
    return Trials(np.flatnonzero(good), m.rejected[good], paired=False)


def _decisions(m: WeightedImages) -> Counts:
    return m.decisions


def _false_reject_rate(m: WeightedImages) -> np.ndarray:
    return ratio(m.decisions.fp, m.weights[~m.outcomes.is_defective].sum())


def overall_metrics(options: AnomalyOptions) -> list[AnomalyMetric]:
    metrics = [
        Metric(name, label, _overall(curve, field), involved=INVOLVED[curve], meaning=meaning)
        for name, label, meaning, curve, field in CURVE_METRICS
    ]
    for curve in ("pixel", "image"):
        compute, label = _overall(curve, "f1_max_threshold"), f"{curve.capitalize()} threshold"
        metrics.append(
            Metric(
                f"{curve}_f1_max_threshold",
                label,
                compute,
                "exact",
                None,
                meaning=f"The score at which the F1 of {curve}s is highest",
            )
        )
    if options.threshold is None:
        return metrics
    return [
        *metrics,
        Metric(
            "recall",
            "Recall",
            lambda m: ratio(m.decisions.tp, m.by_kind().sum()),
            trials=_caught,
            involved=_defective,
            meaning="The share of defective images that are rejected",
        ),
        of_counts(
            PRECISION,
            _decisions,
            trials=_rightly_rejected,
            meaning="The share of rejected images that are defective",
        ),
        Metric(
            "false_reject_rate",
            "Good rejected",
            _false_reject_rate,
            better="lower",
            trials=_wrongly_rejected,
            meaning="The share of good images that are rejected",
        ),
        of_counts(
            TP,
            _decisions,
            label="Caught",
            involved=_defective,
            meaning="The number of defective images that are rejected",
        ),
        of_counts(
            FP,
            _decisions,
            label="False alarms",
            meaning="The number of good images that are rejected",
        ),
        of_counts(
            FN,
            _decisions,
            label="Missed",
            involved=_defective,
            meaning="The number of defective images that pass",
        ),
    ]


def kind_metrics(options: AnomalyOptions) -> list[AnomalyMetric]:
    metrics: list[AnomalyMetric] = [
        support_metric(
            "Images",
            "The number of images with this kind of defect",
            lambda m: m.by_kind(),
            _defective,
        ),
        *(
            Metric(name, label, _by_kind(curve, field), involved=INVOLVED[curve], meaning=meaning)
            for name, label, meaning, curve, field in CURVE_METRICS
        ),
    ]
    if options.threshold is None:
        return metrics
    return [
        *metrics,
        Metric(
            "recall",
            "Recall",
            lambda m: ratio(m.by_kind(m.rejected), m.by_kind()),
            trials=_caught,
            involved=_defective,
            meaning="The share of defective images that are rejected",
        ),
        Metric(
            "tp",
            "Caught",
            lambda m: m.by_kind(m.rejected),
            "count",
            involved=_defective,
            meaning="The number of defective images that are rejected",
        ),
        Metric(
            "fn",
            "Missed",
            lambda m: m.by_kind(~m.rejected),
            "count",
            "lower",
            involved=_defective,
            meaning="The number of defective images that pass",
        ),
    ]
