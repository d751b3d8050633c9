"""The tables, curves and views of a detector's report."""

import numpy as np

from evalkit.compute import rates
from evalkit.errors import counted
from evalkit.io.classes.table import FREQUENCIES, Classes
from evalkit.report.data import (
    Column,
    Curve,
    Display,
    MetricView,
    Table,
    count_column,
    defined,
    text_column,
)
from evalkit.report.table_charts import BarPerRow
from evalkit.tasks.detection.matching.precision_recall import RECALL_POINTS
from evalkit.tasks.detection.matching.weighted import WeightedMetrics
from evalkit.tasks.detection.results.metrics import AT_CONF
from evalkit.tasks.detection.settings.options import MatchingOptions
from evalkit.tasks.detection.settings.ranges import LARGEST_AREA, AreaRange

NOUN_OF_COUNT = {
    "images": "image",
    "classes": "class",
    "objects": "object",
    "crowds": "crowd",
    "ignored": "ignored object",
    "detections": "detection",
}
NAMED_THRESHOLDS = {"50": 0.5, "75": 0.75}  # those that have metrics of their own, as map_50


def size_table(measured: WeightedMetrics) -> Table:
    """The objects, mAP and mAR of each size range."""
    rows = [
        {
            "size": size.name,
            "area": _describe_range(size),
            "objects": int(measured.support(area).sum()),
            "map": defined(rates.mean_defined(measured.ap(area))),
            "mar": defined(rates.mean_defined(measured.ar(area))),
        }
        for area, size in enumerate(measured.cache.options.ranges)
    ]
    columns = [
        text_column("size", "Size"),
        text_column("area", "Area in pixels"),
        count_column("objects", "Objects"),
        Column("map", "mAP"),
        Column("mar", "mAR"),
    ]
    chart = BarPerRow(label="size", value="map")
    return Table("by_size", "By object size", columns, rows, chart=chart, total_first=True)


def _describe_range(size: AreaRange) -> str:
    if size.high < LARGEST_AREA:
        return f"{size.low:,g} to {size.high:,g}"
    return f"from {size.low:,g}" if size.low else "any"


def iou_table(measured: WeightedMetrics) -> Table:
    """The mAP at each threshold."""
    options = measured.cache.options
    rows = [
        {"iou": iou, "map": defined(rates.mean_defined(measured.ap_at(iou)))}
        for iou in options.ap_thresholds
    ]
    measure = options.geometry.measure
    columns = [Column("iou", measure, "setting", None), Column("map", "mAP")]
    return Table("by_iou", f"By {measure} threshold", columns, rows, sideways=True, full_only=True)


def curves(measured: WeightedMetrics, classes: Classes) -> list[Curve]:
    """The mean precision-recall curve at every threshold, and each class's at the lowest."""
    precision = measured.curves
    with_objects = np.flatnonzero(measured.support())
    if not len(with_objects):
        return []
    recall = RECALL_POINTS.tolist()
    thresholds = measured.cache.options.ap_thresholds
    means = precision[:, with_objects].mean(axis=1).tolist()
    mean_curves = [
        Curve("pr", None, recall, mean, iou) for iou, mean in zip(thresholds, means, strict=True)
    ]
    class_curves = [
        Curve("pr", classes.ids[n], recall, precision[0, n].tolist(), thresholds[0])
        for n in with_objects
    ]
    return mean_curves + class_curves


def describe_operating_point(options: MatchingOptions) -> str:
    """For titles, as in "confidence 0.25 and IoU 0.5"."""
    confidence = f"confidence {options.min_score!r}"
    if options.conf.classes:
        confidence += ", or the class's own,"
    return f"{confidence} and {options.geometry.measure} {options.operating_iou:g}"


def display(counts: dict[str, int], left_out: dict[str, int], options: MatchingOptions) -> Display:
    """Which metrics the output shows, and the notes above them."""
    suffixes = _threshold_suffixes(options)
    mean_aps = ["map", *(f"map_{suffix}" for suffix in suffixes)]
    if options.rules.federated:
        mean_aps += [f"map_{frequency}" for frequency in FREQUENCIES]
    mean_ars = [f"mar_{cap}" for cap in options.caps] or ["mar"]
    class_aps = ["ap", *(f"ap_{suffix}" for suffix in suffixes)]
    class_aps += [f"ap_{size.name}" for size in options.area_ranges]

    summary = [MetricView("", [*mean_aps, *mean_ars])]
    class_views = [MetricView("AP by class", ["support", *class_aps, "ar"])]
    compared = list(mean_aps)
    compared_by_class = ["ap"]
    if not options.lacks_conf:
        operating_point = describe_operating_point(options)
        summary.append(MetricView(f"At {operating_point}", list(AT_CONF)))
        is_conf_given = options.conf.overall is not None or bool(options.conf.classes)
        title = f"Classes at {operating_point}"
        class_views.append(MetricView(title, list(AT_CONF), full_only=not is_conf_given))
        compared += ["precision", "recall", "f1"]
        compared_by_class.append("recall")

    notes = [_describe_counts(counts)]
    if left_out:
        notes.append(f"Read and left out: {_describe_counts(left_out)}")
    notes.append(_describe_protocol(options))
    return Display(
        title=options.geometry.title,
        notes=notes,
        summary=summary,
        class_views=class_views,
        weakest_by="ap",
        compared=compared,
        compared_by_class=compared_by_class,
    )


def _threshold_suffixes(options: MatchingOptions) -> list[str]:
    """The named thresholds that are worth showing. With only one threshold, mAP says it all."""
    if len(options.ap_thresholds) == 1:
        return []
    return [
        suffix
        for suffix, iou in NAMED_THRESHOLDS.items()
        if options.ap_threshold_position(iou) is not None
    ]


def _describe_counts(counts: dict[str, int]) -> str:
    return ", ".join(counted(count, NOUN_OF_COUNT[key]) for key, count in counts.items())


def _describe_protocol(options: MatchingOptions) -> str:
    thresholds = options.ap_thresholds
    text = f"{options.rules.title}, {options.geometry.measure} {thresholds[0]:g}"
    if len(thresholds) > 1:
        text += f" to {thresholds[-1]:g}"
    if options.class_agnostic:
        text += ", class-agnostic"
    return text
