"""From scenes to the report."""

from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec.structs import replace

from evalkit.core import formula, rates
from evalkit.core.backend import Backend
from evalkit.core.classes import Classes
from evalkit.core.errors import counted
from evalkit.core.evidence import Evaluated
from evalkit.core.findings import hidden_classes
from evalkit.core.instances import Instances, Scenes
from evalkit.core.report import (
    Confusion,
    Curve,
    Display,
    Metric,
    Report,
    Table,
    View,
    count_column,
    defined,
    text_column,
)
from evalkit.core.runtime import Runtime
from evalkit.core.verdicts import Fingerprint
from evalkit.tasks.instances import checks, metrics
from evalkit.tasks.instances.accumulate import RECALL_POINTS
from evalkit.tasks.instances.boxes import BoxIou
from evalkit.tasks.instances.evidence import ImageEvidence, truth_digest
from evalkit.tasks.instances.operating_point import confusion_cells
from evalkit.tasks.instances.options import LARGEST_AREA, AreaRange, InstanceOptions
from evalkit.tasks.instances.outcomes import find_outcomes
from evalkit.tasks.instances.pairs import Similarity

if TYPE_CHECKING:
    from evalkit.core.explanations import Explainer

ANY_CLASS = Classes(["any"], ["any class"])


def evaluate(xp: Backend, scenes: Scenes, options: InstanceOptions, runtime: Runtime) -> Evaluated:
    if options.classes:
        scenes = _only_classes(scenes, options.classes)
    similarity = similarity_of(scenes, runtime)
    runtime.progress("Matching", 0, 2)
    outcomes = find_outcomes(xp, scenes, similarity, options, runtime)
    runtime.progress("Matching", 1, 2)
    evaluation = metrics.Evaluation(xp, outcomes, options)
    measured = metrics.Measured(evaluation)
    list(xp.map(measured.curves, range(len(options.ranges))))  # side by side, ahead of their use

    classes = ANY_CLASS if options.class_agnostic else scenes.classes
    overall, per_class = metrics.overall_formulas(options), metrics.class_formulas(options)
    cells = confusion_cells(xp, outcomes, evaluation.point, similarity, options.conf_iou)
    own = ", or the class's own," if options.class_conf else ""
    at_conf = f"at confidence {options.conf!r}{own} and IoU {options.conf_iou:g}"
    settings = _settings(scenes, options)
    report = Report(
        task="detect" if scenes.objects.masks is None else "segment",
        settings=settings,
        counts=_counts(scenes),
        metrics=formula.values(overall, measured),
        classes=formula.class_rows(per_class, measured, classes),
        warnings=list(checks.input_notices(scenes, outcomes, options)),
        tables=[_size_table(measured), _iou_table(measured)],
        confusion=Confusion.of(f"Confusion {at_conf}", classes.names, cells, background=True),
        curves=_curves(measured, classes),
        fingerprint=Fingerprint(truth_digest(scenes), list(settings)),
        definitions=formula.definitions(overall, per_class),
        display=_display(scenes, options, at_conf),
    )
    report.warnings += hidden_classes(report, "map", "ap", least_support=5)
    evidence = ImageEvidence(scenes.images, outcomes, options)

    def explainer() -> "Explainer":
        from evalkit.tasks.instances.explainer import InstanceExplainer

        return InstanceExplainer(scenes, classes, evaluation, similarity, evidence)

    return Evaluated(report, evidence, explainer)


def similarity_of(scenes: Scenes, runtime: Runtime) -> Similarity:
    if scenes.objects.masks is None:
        return BoxIou(scenes)
    from evalkit.tasks.instances.masks import MaskIou

    return MaskIou(scenes, runtime)


def _only_classes(scenes: Scenes, wanted: tuple[str, ...]) -> Scenes:
    chosen = sorted({scenes.classes.find(name, "--classes") for name in wanted})
    position = np.full(len(scenes.classes), -1)
    position[chosen] = np.arange(len(chosen))

    def subset(instances: Instances) -> Instances:
        label = position[instances.label]
        return replace(instances, label=label).select(label >= 0)

    classes = scenes.classes.select(chosen)
    return replace(
        scenes,
        classes=classes,
        objects=subset(scenes.objects),
        detections=subset(scenes.detections),
    )


def _settings(scenes: Scenes, options: InstanceOptions) -> dict[str, Any]:
    class_conf = {
        str(scenes.classes.ids[scenes.classes.find(name, "--conf")]): conf
        for name, conf in options.class_conf.items()
    }
    return {
        "kind": "boxes" if scenes.objects.masks is None else "masks",
        "protocol": "coco",
        "iou": options.thresholds,
        "max_dets": options.caps,
        "area_ranges": {size.name: [size.low, size.high] for size in options.area_ranges},
        "conf": options.conf,
        "conf_iou": options.conf_iou,
        "classes": scenes.classes.ids if options.classes else None,
        "class_agnostic": options.class_agnostic,
    } | ({"class_conf": class_conf} if class_conf else {})


def _counts(scenes: Scenes) -> dict[str, int]:
    assert scenes.objects.crowd is not None
    crowds = int(scenes.objects.crowd.sum())
    return {
        "images": len(scenes.images),
        "classes": len(scenes.classes),
        "objects": len(scenes.objects) - crowds,
        "crowds": crowds,
        "detections": len(scenes.detections),
    }


def _size_table(measured: metrics.Measured) -> Table:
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
        for area, size in enumerate(measured.evaluation.options.ranges)
    ]
    columns = [
        text_column("size", "Size"),
        text_column("area", "Area in pixels"),
        count_column("objects", "Objects"),
        Metric("map", "mAP"),
        Metric("mar", "mAR"),
    ]
    return Table("by_size", "By object size", columns, rows)


def _iou_table(measured: metrics.Measured) -> Table:
    rows = [
        {"iou": iou, "map": defined(rates.mean_defined(measured.ap_at(iou)))}
        for iou in measured.evaluation.options.thresholds
    ]
    columns = [Metric("iou", "IoU", "setting", None), Metric("map", "mAP")]
    return Table("by_iou", "By IoU threshold", columns, rows, sideways=True)


def _curves(measured: metrics.Measured, classes: Classes) -> list[Curve]:
    """The mean curve at every threshold, and each class's at the lowest."""
    curves, recall = measured.curves(), RECALL_POINTS.tolist()
    thresholds = measured.evaluation.options.thresholds
    present = np.flatnonzero(measured.support())
    if not len(present):
        return []
    means = curves[:, present].mean(axis=1).tolist()
    return [
        *(Curve("pr", None, recall, y, iou) for iou, y in zip(thresholds, means, strict=True)),
        *(
            Curve("pr", classes.ids[n], recall, curves[0, n].tolist(), thresholds[0])
            for n in present
        ),
    ]


def _display(scenes: Scenes, options: InstanceOptions, at_conf: str) -> Display:
    counts, thresholds = _counts(scenes), options.thresholds
    nouns = {
        "images": "image",
        "classes": "class",
        "objects": "object",
        "crowds": "crowd",
        "detections": "detection",
    }
    span = f"{thresholds[0]:g}" + (f" to {thresholds[-1]:g}" if len(thresholds) > 1 else "")
    fixed = [
        name
        for name, iou in (("50", 0.5), ("75", 0.75))
        if any(abs(t - iou) < 1e-12 for t in thresholds)
    ]
    sizes = [f"ap_{size.name}" for size in options.area_ranges]
    at_point = ["precision", "recall", "f1", "tp", "fp", "fn"]
    return Display(
        title="Object detection" if scenes.objects.masks is None else "Instance masks",
        notes=[
            ", ".join(counted(count, nouns[key]) for key, count in counts.items()),
            f"COCO protocol, IoU {span}" + (", class-agnostic" if options.class_agnostic else ""),
        ],
        summary=[
            View("", ["map", *(f"map_{n}" for n in fixed), *(f"mar_{c}" for c in options.caps)]),
            View(at_conf.replace("at", "At", 1), at_point),
        ],
        class_views=[
            View("AP by class", ["support", "ap", *(f"ap_{n}" for n in fixed), *sizes, "ar"]),
            View(f"Classes {at_conf}", at_point),
        ],
        weakest_by="ap",
        compared=["map", *(f"map_{n}" for n in fixed), "precision", "recall", "f1"],
        compared_by_class=["ap", "recall"],
    )
