"""From scenes to the report."""

from typing import TYPE_CHECKING, Any

import numpy as np

from evalkit.analysis.class_warnings import hidden_classes
from evalkit.analysis.metric import class_rows, definitions, metric_values
from evalkit.analysis.samples import SampleKeys, TaskResult
from evalkit.compute.backend import Backend
from evalkit.compute.runtime import Runtime
from evalkit.io.classes import Classes
from evalkit.report.data import Confusion, ReportData
from evalkit.tasks.detection import input_checks, layout, metrics
from evalkit.tasks.detection.data.instances import DetectionData
from evalkit.tasks.detection.fingerprint import fingerprint
from evalkit.tasks.detection.geometry.boxes import BoxIou
from evalkit.tasks.detection.geometry.pairs import Similarity
from evalkit.tasks.detection.matching.operating_point import confusion_cells
from evalkit.tasks.detection.matching.outcomes import find_outcomes
from evalkit.tasks.detection.matching.rules import apply_rules, only_classes
from evalkit.tasks.detection.options import MatchingOptions
from evalkit.tasks.detection.samples import DetectionSamples

if TYPE_CHECKING:
    from evalkit.analysis.explainer import Explainer

ANY_CLASS = Classes(["any"], ["any class"])


def evaluate(
    xp: Backend, data: DetectionData, options: MatchingOptions, runtime: Runtime
) -> TaskResult:
    read, data = data, apply_rules(xp, data, options)
    if options.classes:
        read, data = only_classes(read, options.classes), only_classes(data, options.classes)
    similarity = similarity_of(data, options)
    runtime.progress("Matching", 0, 2)
    outcomes = find_outcomes(xp, data, similarity, options, runtime)
    runtime.progress("Matching", 1, 2)
    cache = metrics.MatchCache(xp, outcomes, options)
    measured = metrics.WeightedMetrics(cache)
    if outcomes.classes < xp.threads:  # a thread takes a class, so here the size ranges share them
        list(xp.map(measured.aps, range(len(options.ranges))))

    classes = ANY_CLASS if options.class_agnostic else data.classes
    overall, per_class = metrics.overall_metrics(options), metrics.class_metrics(options)
    cells = confusion_cells(xp, outcomes, cache.point, similarity, options.conf_iou)
    own = ", or the class's own," if options.class_conf else ""
    at_conf = f"at confidence {options.conf!r}{own} and {options.measure} {options.conf_iou:g}"
    settings, counts = _settings(data, options), _counts(data, len(read.detections))
    report = ReportData(
        task="detect" if data.objects.masks is None else "segment",
        settings=settings,
        counts=counts,
        metrics=metric_values(overall, measured),
        classes=class_rows(per_class, measured, classes),
        warnings=list(input_checks.input_warnings(read, outcomes, options)),
        tables=[layout.size_table(measured), layout.iou_table(measured)],
        confusion=Confusion.of(f"Confusion {at_conf}", classes.names, cells, background=True),
        curves=layout.curves(measured, classes),
        fingerprint=fingerprint(xp, data, settings),
        definitions=definitions(overall, per_class),
        display=layout.display(settings["kind"], counts, options, at_conf),
    )
    report.warnings += hidden_classes(report, "map", "ap", least_support=5)
    images = data.images
    keys = SampleKeys(np.arange(len(images)), len(images), images.ids, images.file_names)
    sample_results = DetectionSamples(keys, outcomes, options)

    def explainer() -> "Explainer":
        from evalkit.tasks.detection.errors.explainer import DetectionExplainer

        return DetectionExplainer(data, classes, cache, similarity, sample_results)

    return TaskResult(report, sample_results, explainer)


def similarity_of(data: DetectionData, options: MatchingOptions) -> Similarity:
    if options.sigmas:
        from evalkit.tasks.detection.geometry.keypoints import Oks

        return Oks(data, options.sigmas)
    if data.objects.masks is None:
        return BoxIou(data, options.rules.inclusive_pixels)
    from evalkit.tasks.detection.geometry.masks import MaskIou

    return MaskIou(data)


def _settings(data: DetectionData, options: MatchingOptions) -> dict[str, Any]:
    class_conf = {
        str(data.classes.ids[data.classes.find(name, "--conf")]): conf
        for name, conf in options.class_conf.items()
    }
    shape = "boxes" if data.objects.masks is None else "masks"
    occasional = {"class_conf": class_conf, "sigmas": list(options.sigmas or ())}
    return {
        "kind": "keypoints" if options.sigmas else shape,
        "protocol": options.protocol,
        "iou": options.thresholds,
        "max_dets": options.caps,
        "area_ranges": {size.name: [size.low, size.high] for size in options.area_ranges},
        "conf": options.conf,
        "conf_iou": options.conf_iou,
        "classes": data.classes.ids if options.classes else None,
        "class_agnostic": options.class_agnostic,
    } | {name: value for name, value in occasional.items() if value}


def _counts(data: DetectionData, detections: int) -> dict[str, int]:
    assert data.objects.crowd is not None
    crowd, optional = data.objects.crowd, data.objects.optional
    crowds, ignored = int(crowd.sum()), 0 if optional is None else int((optional & ~crowd).sum())
    return {
        "images": len(data.images),
        "classes": len(data.classes),
        "objects": len(data.objects) - crowds - ignored,
        "crowds": crowds,
        **({"ignored": ignored} if ignored else {}),
        "detections": detections,
    }
