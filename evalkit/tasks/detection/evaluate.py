"""From objects and detections to the report."""

from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec.structs import replace

from evalkit.analysis.class_warnings import HiddenClassRule
from evalkit.analysis.result import TaskResult
from evalkit.analysis.samples import SampleKeys
from evalkit.analysis.scores import Scores
from evalkit.compute.backend import Backend
from evalkit.compute.runtime import Runtime
from evalkit.io.classes.table import Classes
from evalkit.report.data import Confusion
from evalkit.tasks.detection.checks.inputs import input_warnings, lacks_conf
from evalkit.tasks.detection.checks.readings.doubts import reading_warnings
from evalkit.tasks.detection.data.instances import DetectionData
from evalkit.tasks.detection.geometry.base import Geometry
from evalkit.tasks.detection.load.predictions import LoadedModel
from evalkit.tasks.detection.matching.operating_point import confusion_cells
from evalkit.tasks.detection.matching.outcomes import find_outcomes
from evalkit.tasks.detection.matching.rules import apply_rules, only_classes
from evalkit.tasks.detection.matching.weighted import MatchCache, WeightedMetrics
from evalkit.tasks.detection.results import layout, metrics
from evalkit.tasks.detection.results.fingerprint import fingerprint
from evalkit.tasks.detection.results.samples import DetectionSamples

if TYPE_CHECKING:
    from evalkit.analysis.explainer import Explainer

ANY_CLASS = Classes(["any"], ["any class"])
HIDDEN_CLASS = HiddenClassRule.far_below_headline("ap", least_support=5)


def evaluate(xp: Backend, loaded: LoadedModel, runtime: Runtime) -> TaskResult:
    data, geometry, options = loaded.data, loaded.geometry, loaded.geometry.options
    read, data = data, apply_rules(xp, data, options)
    if options.classes:
        read, data = only_classes(read, options.classes), only_classes(data, options.classes)
    options = replace(options, lacks_conf=lacks_conf(data, options))
    similarity = geometry.similarity(data)
    runtime.progress("Matching", 0, 2)
    outcomes = find_outcomes(xp, data, similarity, options)
    runtime.progress("Matching", 1, 2)
    cache = MatchCache(xp, outcomes, options)
    measured = WeightedMetrics(cache)
    # A thread takes a class, so with few classes the size ranges share the threads.
    if outcomes.classes < xp.threads and data.ranks.size == 1:
        list(xp.map(measured.aps, range(len(options.ranges))))

    classes = ANY_CLASS if options.class_agnostic else data.classes
    overall, per_class = metrics.overall_metrics(options), metrics.class_metrics(options)
    cells = confusion_cells(xp, outcomes, cache.point, similarity, options.operating_iou)
    own = ", or the class's own," if options.conf.classes else ""
    overlap = f"{options.geometry.measure} {options.operating_iou:g}"
    at_conf = f"at confidence {options.min_score!r}{own} and {overlap}"
    settings, counts = _settings(data, geometry), _counts(data, read.detection_count())
    scores = Scores(overall, per_class, measured, classes)
    mean_ap = scores.values["map"]
    warnings = [
        *input_warnings(read, outcomes, options),
        *geometry.warnings(read),
        *HIDDEN_CLASS.warnings(scores, "mAP", mean_ap),
    ]
    confusion = Confusion.of(f"Confusion {at_conf}", classes.names, cells, background=True)
    report = scores.report(
        task=options.geometry.command,
        settings=settings,
        counts=counts | {f"{noun}_read": count for noun, count in loaded.read.items()},
        warnings=[*reading_warnings(loaded, mean_ap or 0, cells), *warnings],
        tables=[layout.size_table(measured), layout.iou_table(measured)],
        confusion=None if options.lacks_conf else confusion,
        curves=layout.curves(measured, classes),
        fingerprint=fingerprint(xp, data, geometry, settings),
        display=layout.display(counts, _left_out(loaded), options, at_conf),
    )
    images = data.images
    keys = SampleKeys(np.arange(len(images)), len(images), images.ids, images.file_names)
    samples = DetectionSamples(keys, outcomes, options)

    def explainer() -> "Explainer":
        from evalkit.tasks.detection.errors.explainer import DetectionExplainer

        return DetectionExplainer(data, classes, cache, geometry, samples)

    named = classes.names if options.classes else loaded.named_classes
    return TaskResult(report, samples, explainer, named_classes=named)


def _left_out(loaded: LoadedModel) -> dict[str, int]:
    """How much of what was read did not reach the evaluation."""
    data = loaded.data
    kept = {
        "images": len(data.images),
        "objects": len(data.objects),
        "detections": data.detection_count(),
    }
    return {noun: read - kept[noun] for noun, read in loaded.read.items() if read > kept[noun]}


def _settings(data: DetectionData, geometry: Geometry) -> dict[str, Any]:
    options = geometry.options
    class_conf = {
        str(data.classes.ids[data.classes.find(name, "--conf")]): conf
        for name, conf in options.conf.classes.items()
    }
    return {
        "kind": options.geometry.name,
        "protocol": options.protocol or "coco",
        "iou": options.ap_thresholds,
        "max_dets": options.caps,
        "area_ranges": {size.name: [size.low, size.high] for size in options.area_ranges},
        "conf": options.min_score,
        "conf_iou": options.operating_iou,
        "classes": data.classes.ids if options.classes else None,
        "class_agnostic": options.class_agnostic,
        **({"class_conf": class_conf} if class_conf else {}),
        **geometry.settings(),
    }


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
