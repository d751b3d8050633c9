"""The metrics of anomaly maps: over pixels, over images, and of the decisions at a threshold."""

from collections.abc import Callable

import numpy as np

from evalkit.analysis.metric import Metric, Trials
from evalkit.compute.rates import ratio
from evalkit.tasks.anomaly.options import AnomalyOptions
from evalkit.tasks.anomaly.outcomes import WeightedImages

AnomalyMetric = Metric[WeightedImages]
CURVE_LABELS = {"auroc": "AUROC", "average_precision": "AP", "f1_max": "F1 max"}
# A metric's name and label, the curve that it is of, and its field in that curve's summary.
CURVE_METRICS = [
    ("aupro", "AUPRO", "pixel", "aupro"),
    *(
        (f"{level}_{field}", f"{level.capitalize()} {label}", level, field)
        for level in ("pixel", "image")
        for field, label in CURVE_LABELS.items()
    ),
]


def _defective(m: WeightedImages, kind: int | None) -> np.ndarray:
    return np.flatnonzero(m.outcomes.is_defective if kind is None else m.defects.kind == kind)


def _scarcer(m: WeightedImages, kind: int | None) -> np.ndarray:
    """Telling images apart is known only as well as the smaller side allows."""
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


def _false_reject_rate(m: WeightedImages) -> np.ndarray:
    return ratio(m.decisions.fp, m.weights[~m.outcomes.is_defective].sum())


def overall_metrics(options: AnomalyOptions) -> list[AnomalyMetric]:
    metrics = [
        Metric(name, label, _overall(curve, field), involved=INVOLVED[curve])
        for name, label, curve, field in CURVE_METRICS
    ]
    for curve in ("pixel", "image"):
        compute, label = _overall(curve, "f1_max_threshold"), f"{curve.capitalize()} threshold"
        metrics.append(Metric(f"{curve}_f1_max_threshold", label, compute, "exact", None))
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
        ),
        Metric(
            "precision", "Precision", lambda m: m.decisions.precision(), trials=_rightly_rejected
        ),
        Metric(
            "false_reject_rate",
            "Good rejected",
            _false_reject_rate,
            better="lower",
            trials=_wrongly_rejected,
        ),
        Metric("tp", "Caught", lambda m: m.decisions.tp, "count", involved=_defective),
        Metric("fp", "False alarms", lambda m: m.decisions.fp, "count", "lower"),
        Metric("fn", "Missed", lambda m: m.decisions.fn, "count", "lower", involved=_defective),
    ]


def kind_metrics(options: AnomalyOptions) -> list[AnomalyMetric]:
    metrics: list[AnomalyMetric] = [
        Metric("support", "Images", lambda m: m.by_kind(), "count", None, involved=_defective),
        *(
            Metric(name, label, _by_kind(curve, field), involved=INVOLVED[curve])
            for name, label, curve, field in CURVE_METRICS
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
        ),
        Metric("tp", "Caught", lambda m: m.by_kind(m.rejected), "count", involved=_defective),
        Metric(
            "fn", "Missed", lambda m: m.by_kind(~m.rejected), "count", "lower", involved=_defective
        ),
    ]
