"""The metrics of every geometry. `matching/weighted.py` has the arithmetic of AP and AR."""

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
from evalkit.tasks.detection.matching.outcomes import ANY_SIZE
from evalkit.tasks.detection.matching.weighted import WeightedMetrics
from evalkit.tasks.detection.settings.options import MatchingOptions

DetectionMetric = Metric[WeightedMetrics]
Compute = Callable[[WeightedMetrics], np.ndarray]
AT_CONF = ("precision", "recall", "f1", "tp", "fp", "fn")  # the metrics of the operating point


def overall_metrics(options: MatchingOptions) -> list[DetectionMetric]:
    """The metrics of all classes together, under these options."""
    metrics = [
        *_mean_aps(options),
        *_mean_ars(options),
        *_at_operating_point(lambda m: m.counts.pooled(), options),
    ]
    if options.calibration:
        metrics.append(ECE)
    return metrics


def class_metrics(options: MatchingOptions) -> list[DetectionMetric]:
    """The metrics that each class has, under these options."""
    support = support_metric(
        "Objects", "The number of objects to find", lambda m: m.support(), _images_with_objects
    )
    ap_meaning = "Average precision, averaged over the thresholds of `--iou`"
    metrics = [
        support,
        _per_class("ap", "AP", WeightedMetrics.ap, ap_meaning),
        _per_class("ap_50", "AP @.50", lambda m: m.ap_at(0.5), "AP at IoU 0.5"),
        _per_class("ap_75", "AP @.75", lambda m: m.ap_at(0.75), "AP at IoU 0.75"),
    ]
    for area, size in _sizes(options):
        ap = partial(WeightedMetrics.ap, area=area)
        meaning = f"AP on {size} objects"
        metrics.append(_per_class(f"ap_{size}", f"AP {size}", ap, meaning, area=area))
    ar_meaning = "Average recall: the share found, averaged over the thresholds of `--iou`"
    metrics.append(_per_class("ar", "AR", WeightedMetrics.ar, ar_meaning))
    return metrics + _at_operating_point(lambda m: m.counts, options)


def capped_metrics(options: MatchingOptions) -> list[str]:
    """The names of the APs and ARs that depend on the largest cap."""
    names = metric_names([*overall_metrics(options), *class_metrics(options)])
    by_smaller_caps = [f"mar_{cap}" for cap in options.caps[:-1]]
    capped = (name for name in names if name.partition("_")[0] in ("map", "mar", "ap", "ar"))
    return [name for name in capped if name not in by_smaller_caps]


def _mean_aps(options: MatchingOptions) -> list[DetectionMetric]:
    metrics = [
        _mean("map", "mAP", WeightedMetrics.ap, "Mean AP over the classes that have objects"),
        _mean("map_50", "mAP@.50", lambda m: m.ap_at(0.5), "Mean AP at IoU 0.5"),
        _mean("map_75", "mAP@.75", lambda m: m.ap_at(0.75), "Mean AP at IoU 0.75"),
    ]
    for area, size in _sizes(options):
        ap = partial(WeightedMetrics.ap, area=area)
        meaning = f"Mean AP on {size} objects"
        metrics.append(_mean(f"map_{size}", f"mAP {size}", ap, meaning, area=area))
    if options.rules.federated:
        for frequency, name in enumerate(FREQUENCIES):
            ap = partial(_ap_by_frequency, frequency=frequency)
            meaning = f"Mean AP over LVIS's {name} classes"
            metrics.append(_mean(f"map_{name}", f"mAP {name}", ap, meaning, frequency=frequency))
    return metrics


def _mean_ars(options: MatchingOptions) -> list[DetectionMetric]:
    metrics = []
    for cap in options.caps:
        ar = partial(WeightedMetrics.ar, cap=cap)
        meaning = f"Mean AR from the top {cap} of each class's detections in an image"
        metrics.append(_mean(f"mar_{cap}", f"mAR@{cap}", ar, meaning))
    if not options.caps:
        meaning = "Mean AR, under a protocol without a cap on detections, such as VOC's"
        metrics.append(_mean("mar", "mAR", WeightedMetrics.ar, meaning))
    for area, size in _sizes(options):
        ar = partial(WeightedMetrics.ar, area=area)
        meaning = f"Mean AR on {size} objects"
        metrics.append(_mean(f"mar_{size}", f"mAR {size}", ar, meaning, area=area))
    return metrics


def _sizes(options: MatchingOptions) -> list[tuple[int, str]]:
    """The position and the name of each size range, except the one of all sizes."""
    return [(area, size.name) for area, size in enumerate(options.ranges) if area != ANY_SIZE]


def _per_class(
    name: str, label: str, compute: Compute, meaning: str, **objects: Any
) -> DetectionMetric:
    """AP or AR. `objects` says which objects it is about, as for `_images_with_objects`."""
    involved = partial(_images_with_objects, **objects)
    return Metric(name, label, compute, involved=involved, meaning=meaning)


def _mean(name: str, label: str, compute: Compute, meaning: str, **objects: Any) -> DetectionMetric:
    """The mean of AP or AR over the classes for which it is defined."""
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
    if options.lacks_conf:
        return [_undefined(metric) for metric in metrics]
    return metrics


def _undefined(metric: DetectionMetric) -> DetectionMetric:
    return replace(metric, compute=lambda m: metric.compute(m) * np.nan)


def _ap_by_frequency(measured: WeightedMetrics, frequency: int) -> np.ndarray:
    return measured.ap()[measured.cache.outcomes.frequency == frequency]


def _calibration_error(measured: WeightedMetrics) -> float:
    judged = measured.cache.judged
    if judged is None:
        return np.nan
    weights = None if measured.weights is None else measured.weights[judged.image]
    return Reliability.of(judged.score, judged.hit, weights, measured.cache.outcomes.ranks).error()


def _images_with_objects(
    measured: WeightedMetrics, label: int | None, area: int = ANY_SIZE, frequency: int | None = None
) -> np.ndarray:
    """The images with an object to find of this class, size range and LVIS frequency."""
    objects = measured.cache.objects
    class_frequency = measured.cache.outcomes.frequency
    is_counted = objects.counts[area]
    if label is not None:
        is_counted = is_counted & (objects.label == label)
    if frequency is not None and class_frequency is not None:
        is_counted = is_counted & (class_frequency[objects.label] == frequency)
    return np.unique(objects.image[is_counted])


def _images_with_objects_or_false_positives(
    measured: WeightedMetrics, label: int | None
) -> np.ndarray:
    image, pred_label = measured.cache.false_positive_places
    if label is not None:
        image = image[pred_label == label]
    return np.union1d(_images_with_objects(measured, label), image)


ECE: DetectionMetric = Metric(
    "ece",
    "ECE",
    _calibration_error,
    better="lower",
    involved=_images_with_objects_or_false_positives,
    meaning="Expected calibration error of scores that reach `--conf`. It needs `--calibration`",
)
