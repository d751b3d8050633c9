"""The tables, curves and views of a detector's report."""

import numpy as np
from msgspec.structs import replace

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


def size_table(measured: WeightedMetrics) -> Table:
    def span(size: AreaRange) -> str:
        if size.high >= LARGEST_AREA:
            return f"from {size.low:,g}" if size.low else "any"
        return f"{size.low:,g} to {size.high:,g}"

    rows = [
        {
            "size": size.name,
            "area": span(size),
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
    return Table("by_size", "By object size", columns, rows, chart=chart)


def iou_table(measured: WeightedMetrics) -> Table:
    rows = [
        {"iou": iou, "map": defined(rates.mean_defined(measured.ap_at(iou)))}
        for iou in measured.cache.options.ap_thresholds
    ]
    measure = measured.cache.options.geometry.measure
    columns = [Column("iou", measure, "setting", None), Column("map", "mAP")]
    return Table("by_iou", f"By {measure} threshold", columns, rows, sideways=True)


def curves(measured: WeightedMetrics, classes: Classes) -> list[Curve]:
    """The mean curve at every threshold, and each class's at the lowest."""
    precision, recall = measured.curves, RECALL_POINTS.tolist()
    thresholds = measured.cache.options.ap_thresholds
    present = np.flatnonzero(measured.support())
    if not len(present):
        return []
    means = precision[:, present].mean(axis=1).tolist()
    return [
        *(Curve("pr", None, recall, y, iou) for iou, y in zip(thresholds, means, strict=True)),
        *(
            Curve("pr", classes.ids[n], recall, precision[0, n].tolist(), thresholds[0])
            for n in present
        ),
    ]


def display(
    counts: dict[str, int], left_out: dict[str, int], options: MatchingOptions, at_conf: str
) -> Display:
    thresholds = options.ap_thresholds
    groups = [f"map_{name}" for name in FREQUENCIES if options.rules.federated]
    recalls = [f"mar_{cap}" for cap in options.caps] or ["mar"]
    nouns = {
        "images": "image",
        "classes": "class",
        "objects": "object",
        "crowds": "crowd",
        "ignored": "ignored object",
        "detections": "detection",
    }
    others = ", ".join(counted(count, nouns[key]) for key, count in left_out.items())
    span = f"{thresholds[0]:g}" + (f" to {thresholds[-1]:g}" if len(thresholds) > 1 else "")
    fixed = [
        name
        for name, iou in (("50", 0.5), ("75", 0.75))
        if len(thresholds) > 1 and any(abs(t - iou) < 1e-12 for t in thresholds)
    ]
    sizes = [f"ap_{size.name}" for size in options.area_ranges]
    at_point = list(AT_CONF)
    display = Display(
        title=options.geometry.title,
        notes=[
            ", ".join(counted(count, nouns[key]) for key, count in counts.items()),
            *([f"Read and left out: {others}"] if others else []),
            f"{options.rules.title}, {options.geometry.measure} {span}"
            + (", class-agnostic" if options.class_agnostic else ""),
        ],
        summary=[
            MetricView("", ["map", *(f"map_{n}" for n in fixed), *groups, *recalls]),
            MetricView(at_conf.replace("at", "At", 1), at_point),
        ],
        class_views=[
            MetricView("AP by class", ["support", "ap", *(f"ap_{n}" for n in fixed), *sizes, "ar"]),
            MetricView(f"Classes {at_conf}", at_point),
        ],
        weakest_by="ap",
        compared=["map", *(f"map_{n}" for n in fixed), *groups, "precision", "recall", "f1"],
        compared_by_class=["ap", "recall"],
    )
    if not options.lacks_conf:
        return display
    return replace(
        display,
        summary=display.summary[:1],
        class_views=display.class_views[:1],
        compared=[name for name in display.compared if name not in AT_CONF],
        compared_by_class=["ap"],
    )
