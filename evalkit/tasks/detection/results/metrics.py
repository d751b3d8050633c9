"""The metrics of boxes, masks and keypoints, each declared beside its arithmetic."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from evalkit.analysis.metric import Metric, metric_names
from evalkit.analysis.rate_metrics import (
    COUNTS,
    F1,
    PRECISION,
    RECALL,
    rate_metrics,
    support_metric,
)
from evalkit.compute import rates
from evalkit.compute.calibration import Reliability
from evalkit.io.classes.table import FREQUENCIES
from evalkit.tasks.detection.matching.weighted import WeightedMetrics
from evalkit.tasks.detection.settings.options import MatchingOptions

DetectionMetric = Metric[WeightedMetrics]
AT_CONF = ("precision", "recall", "f1", "tp", "fp", "fn")  # the metrics of the operating point
Compute = Callable[[WeightedMetrics], np.ndarray]


def calibration_error(m: WeightedMetrics) -> float:
    if (judged := m.cache.judged) is None:
        return np.nan
    weights = None if m.weights is None else m.weights[judged.image]
    return Reliability.of(judged.score, judged.hit, weights, m.cache.outcomes.ranks).error()


def _images_with_objects(
    m: WeightedMetrics, label: int | None, area: int = 0, frequency: int | None = None
) -> np.ndarray:
    outcomes, objects = m.cache.outcomes, m.cache.objects
    counted = objects.counts[area]
    if label is not None:
        counted = counted & (objects.label == label)
    if frequency is not None and outcomes.frequency is not None:
        counted = counted & (outcomes.frequency[objects.label] == frequency)
    return np.unique(objects.image[counted])


def _images_with_objects_or_false_positives(m: WeightedMetrics, label: int | None) -> np.ndarray:
    image, predicted = m.cache.false_positive_places
    image = image if label is None else image[predicted == label]
    return np.union1d(_images_with_objects(m, label), image)


def _per_class(
    name: str, label: str, compute: Compute, meaning: str, **objects: Any
) -> DetectionMetric:
    """AP or AR. `objects` says which objects it is about, as for `_images_with_objects`."""
    return Metric(
        name, label, compute, involved=partial(_images_with_objects, **objects), meaning=meaning
    )


def _mean(name: str, label: str, compute: Compute, meaning: str, **objects: Any) -> DetectionMetric:
    return _per_class(name, label, lambda m: rates.mean_defined(compute(m)), meaning, **objects)


def _at_operating_point(
    counts: Callable[[WeightedMetrics], rates.Counts], options: MatchingOptions
) -> list[DetectionMetric]:
    metrics = rate_metrics(
        (PRECISION, RECALL, F1, *COUNTS),
        counts,
        _images_with_objects,
        _images_with_objects_or_false_positives,
    )
    return list(map(_undefined, metrics)) if options.lacks_conf else metrics


def _undefined(metric: DetectionMetric) -> DetectionMetric:
    return replace(metric, compute=lambda m: metric.compute(m) * np.nan)


def _ap_by_frequency(m: WeightedMetrics, frequency: int) -> np.ndarray:
    return m.ap()[m.cache.outcomes.frequency == frequency]


ECE: DetectionMetric = Metric(
    "ece",
    "ECE",
    calibration_error,
    better="lower",
    involved=_images_with_objects_or_false_positives,
    meaning="Expected calibration error of the scores. It needs `--calibration`",
)


def overall_metrics(options: MatchingOptions) -> list[DetectionMetric]:
    ap, ar = WeightedMetrics.ap, WeightedMetrics.ar
    sizes = list(enumerate((size.name for size in options.area_ranges), 1))
    groups = enumerate(FREQUENCIES if options.rules.federated else ())
    by_cap = [
        _mean(
            f"mar_{cap}",
            f"mAR@{cap}",
            partial(ar, cap=cap),
            meaning=f"Mean AR from the top {cap} of each class's detections in an image",
        )
        for cap in options.caps
    ]
    metrics = [
        _mean("map", "mAP", ap, meaning="Mean AP over the classes that have objects"),
        _mean("map_50", "mAP@.50", lambda m: m.ap_at(0.5), meaning="Mean AP at IoU 0.5"),
        _mean("map_75", "mAP@.75", lambda m: m.ap_at(0.75), meaning="Mean AP at IoU 0.75"),
        *(
            _mean(
                f"map_{name}",
                f"mAP {name}",
                partial(ap, area=n),
                area=n,
                meaning=f"Mean AP on {name} objects",
            )
            for n, name in sizes
        ),
        *(
            _mean(
                f"map_{name}",
                f"mAP {name}",
                partial(_ap_by_frequency, frequency=n),
                frequency=n,
                meaning=f"Mean AP over LVIS's {name} classes",
            )
            for n, name in groups
        ),
        *(
            by_cap
            or [
                _mean(
                    "mar",
                    "mAR",
                    ar,
                    meaning="Mean AR, under a protocol without a cap on detections, such as VOC's",
                )
            ]
        ),
        *(
            _mean(
                f"mar_{name}",
                f"mAR {name}",
                partial(ar, area=n),
                area=n,
                meaning=f"Mean AR on {name} objects",
            )
            for n, name in sizes
        ),
        *_at_operating_point(lambda m: m.counts.pooled(), options),
    ]
    return [*metrics, ECE] if options.calibration else metrics


def class_metrics(options: MatchingOptions) -> list[DetectionMetric]:
    ap, sizes = WeightedMetrics.ap, enumerate((size.name for size in options.area_ranges), 1)
    return [
        support_metric(
            "Objects", "The number of objects to find", lambda m: m.support(), _images_with_objects
        ),
        _per_class(
            "ap", "AP", ap, meaning="Average precision, averaged over the thresholds of `--iou`"
        ),
        _per_class("ap_50", "AP @.50", lambda m: m.ap_at(0.5), meaning="AP at IoU 0.5"),
        _per_class("ap_75", "AP @.75", lambda m: m.ap_at(0.75), meaning="AP at IoU 0.75"),
        *(
            _per_class(
                f"ap_{name}",
                f"AP {name}",
                partial(ap, area=n),
                area=n,
                meaning=f"AP on {name} objects",
            )
            for n, name in sizes
        ),
        _per_class(
            "ar",
            "AR",
            WeightedMetrics.ar,
            meaning="Average recall: the share found, averaged over the thresholds of `--iou`",
        ),
        *_at_operating_point(lambda m: m.counts, options),
    ]


def capped_metrics(options: MatchingOptions) -> list[str]:
    """The names of the APs and ARs that depend on the largest cap."""
    names = metric_names([*overall_metrics(options), *class_metrics(options)])
    by_smaller_caps = [f"mar_{cap}" for cap in options.caps[:-1]]
    capped = (name for name in names if name.partition("_")[0] in ("map", "mar", "ap", "ar"))
    return [name for name in capped if name not in by_smaller_caps]
