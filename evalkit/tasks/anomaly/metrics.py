"""The metrics of anomaly maps: over pixels, over images, and of the decisions at a threshold."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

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
from evalkit.report.metric_roles import FalseAlarms, Precision
from evalkit.tasks.anomaly.curves import CurveSummary
from evalkit.tasks.anomaly.options import AnomalyOptions
from evalkit.tasks.anomaly.outcomes import WeightedImages

AnomalyMetric = Metric[WeightedImages]


class CurveFigure(NamedTuple):
    """A metric that is one field of a `CurveSummary`."""

    name: str
    label: str
    meaning: str
    level: str  # what is ranked: "pixel" or "image"
    field: str


def _figures_of(level: str) -> list[CurveFigure]:
    """The figures that pixels and images both have."""

    def figure(field: str, label: str, meaning: str) -> CurveFigure:
        return CurveFigure(
            name=f"{level}_{field}",
            label=f"{level.capitalize()} {label}",
            meaning=f"{meaning}, over {level}s",
            level=level,
            field=field,
        )

    return [
        figure("auroc", "AUROC", "The area under the ROC curve"),
        figure("average_precision", "AP", "Average precision"),
        figure("f1_max", "F1 max", "The best F1 at any threshold"),
    ]


PIXEL_FIGURES = [
    CurveFigure("aupro", "AUPRO", "The area under the per-region overlap curve", "pixel", "aupro"),
    *_figures_of("pixel"),
]
IMAGE_FIGURES = _figures_of("image")


def _defective(state: WeightedImages, kind: int | None) -> np.ndarray:
    """The images with this kind of defect, or with any."""
    if kind is None:
        return np.flatnonzero(state.outcomes.is_defective)
    return np.flatnonzero(state.defects.kind == kind)


def _scarcer(state: WeightedImages, kind: int | None) -> np.ndarray:
    """The defective or the good images, whichever are fewer. They limit the precision."""
    return min(_defective(state, kind), np.flatnonzero(~state.outcomes.is_defective), key=len)


INVOLVED = {"pixel": _defective, "image": _scarcer}
PRECISION_ROLES = {"pixel": Precision(), "image": Precision("no_class")}


def _summary(state: WeightedImages, level: str) -> CurveSummary:
    return state.pixel if level == "pixel" else state.image


def _overall_metric(figure: CurveFigure) -> AnomalyMetric:
    def compute(state: WeightedImages) -> float:
        return getattr(_summary(state, figure.level), figure.field)

    involved = INVOLVED[figure.level]
    role = PRECISION_ROLES[figure.level] if figure.field == "average_precision" else None
    return Metric(
        figure.name, figure.label, compute, involved=involved, meaning=figure.meaning, role=role
    )


def _kind_metric(figure: CurveFigure) -> AnomalyMetric:
    def compute(state: WeightedImages) -> np.ndarray:
        summaries = state.pixel_by_kind if figure.level == "pixel" else state.image_by_kind
        return np.array([getattr(summary, figure.field) for summary in summaries])

    return replace(_overall_metric(figure), compute=compute)


def _best_threshold(level: str) -> AnomalyMetric:
    return Metric(
        f"{level}_f1_max_threshold",
        f"{level.capitalize()} threshold",
        lambda state: _summary(state, level).f1_max_threshold,
        unit="exact",
        better=None,
        meaning=f"The score at which the F1 of {level}s is highest",
    )


def _caught(state: WeightedImages, kind: int | None) -> Trials:
    images = _defective(state, kind)
    return Trials(images, state.rejected[images])


def _rightly_rejected(state: WeightedImages, kind: int | None) -> Trials:
    rejected = state.rejected
    return Trials(np.flatnonzero(rejected), state.outcomes.is_defective[rejected], paired=False)


def _wrongly_rejected(state: WeightedImages, kind: int | None) -> Trials:
    # McNemar's test takes a success for the better outcome, so changes go to the bootstrap.
    is_good = ~state.outcomes.is_defective
    return Trials(np.flatnonzero(is_good), state.rejected[is_good], paired=False)


def _decisions(state: WeightedImages) -> Counts:
    return state.decisions


def _false_reject_rate(state: WeightedImages) -> np.ndarray:
    return ratio(state.decisions.fp, state.weights[~state.outcomes.is_defective].sum())


def _region_recall(state: WeightedImages, kind: int | None = None) -> np.ndarray:
    weights = state.weights_of(kind)
    return ratio(weights @ state.outcomes.found_regions, weights @ state.outcomes.regions)


# The metrics of the decisions at --threshold.
REGION_RECALL: AnomalyMetric = Metric(
    "region_recall",
    "Regions found",
    _region_recall,
    involved=_defective,
    meaning="The share of defect regions in which a pixel reaches the threshold",
)
RECALL: AnomalyMetric = Metric(
    "recall",
    "Recall",
    lambda state: ratio(state.decisions.tp, state.by_kind().sum()),
    trials=_caught,
    involved=_defective,
    meaning="The share of defective images that are rejected",
)
CAUGHT = of_counts(
    TP,
    _decisions,
    label="Caught",
    involved=_defective,
    meaning="The number of defective images that are rejected",
)
MISSED = of_counts(
    FN,
    _decisions,
    label="Missed",
    involved=_defective,
    meaning="The number of defective images that pass",
)
DECISIONS: list[AnomalyMetric] = [
    RECALL,
    of_counts(
        PRECISION,
        _decisions,
        trials=_rightly_rejected,
        role=PRECISION_ROLES["image"],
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
    CAUGHT,
    of_counts(
        FP,
        _decisions,
        label="False alarms",
        role=FalseAlarms("no_class"),
        meaning="The number of good images that are rejected",
    ),
    MISSED,
    REGION_RECALL,
]
DECISIONS_BY_KIND: list[AnomalyMetric] = [
    replace(RECALL, compute=lambda state: ratio(state.by_kind(state.rejected), state.by_kind())),
    replace(CAUGHT, compute=lambda state: state.by_kind(state.rejected)),
    replace(MISSED, compute=lambda state: state.by_kind(~state.rejected)),
    replace(
        REGION_RECALL,
        compute=lambda state: np.array([_region_recall(state, kind) for kind in state.kinds]),
    ),
]


def overall_metrics(options: AnomalyOptions) -> list[AnomalyMetric]:
    """The metrics of all images."""
    metrics = [_overall_metric(figure) for figure in PIXEL_FIGURES + IMAGE_FIGURES]
    metrics += [_best_threshold("pixel"), _best_threshold("image")]
    if options.threshold is not None:
        metrics += DECISIONS
    return metrics


def kind_metrics(options: AnomalyOptions) -> list[AnomalyMetric]:
    """The metrics of each kind of defect."""
    meaning = "The number of images with this kind of defect"
    metrics = [support_metric("Images", meaning, WeightedImages.by_kind, _defective)]
    metrics += [_kind_metric(figure) for figure in PIXEL_FIGURES + IMAGE_FIGURES]
    if options.threshold is not None:
        metrics += DECISIONS_BY_KIND
    return metrics
