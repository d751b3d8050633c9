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
from evalkit.tasks.detection.checks import inputs
from evalkit.tasks.detection.checks.readings.doubts import reading_warnings
from evalkit.tasks.detection.data.instances import DetectionData
from evalkit.tasks.detection.data.tallies import add_up
from evalkit.tasks.detection.geometry.base import Geometry
from evalkit.tasks.detection.load.predictions import LoadedModel
from evalkit.tasks.detection.matching.operating_point import confusion_cells
from evalkit.tasks.detection.matching.outcomes import find_outcomes
from evalkit.tasks.detection.matching.rules import apply_rules, only_classes
from evalkit.tasks.detection.matching.weighted import MatchCache, WeightedMetrics
from evalkit.tasks.detection.results import layout, metrics
from evalkit.tasks.detection.results.advice import advice
from evalkit.tasks.detection.results.fingerprint import fingerprint
from evalkit.tasks.detection.results.samples import DetectionSamples
from evalkit.warning_codes import ReportWarning

if TYPE_CHECKING:
    from evalkit.analysis.explainer import Explainer

ANY_CLASS = Classes(["any"], ["any class"])
HIDDEN_CLASS = HiddenClassRule.far_below_headline("ap", least_support=5)


def evaluate(xp: Backend, loaded: LoadedModel, runtime: Runtime) -> TaskResult:
    """Match one model's detections under the protocol, and report on them."""
    geometry = loaded.geometry
    options = geometry.options
    as_read = loaded.data
    scored = apply_rules(xp, as_read, options)
    if options.classes:
        as_read = only_classes(as_read, options.classes)
        scored = only_classes(scored, options.classes)
    ranks = scored.ranks
    score_extent = add_up(ranks, "scores", inputs.score_extent(scored.detections))
    options = replace(options, lacks_conf=inputs.lacks_conf(score_extent, options))

    similarity = geometry.similarity(scored)
    runtime.progress("Matching", 0, 2)
    outcomes = find_outcomes(xp, scored, similarity, options)
    runtime.progress("Matching", 1, 2)
    cache = MatchCache(xp, outcomes, options)
    measured = WeightedMetrics(cache)
    # A thread takes a class, so with few classes the size ranges share the threads.
    if outcomes.classes < xp.threads and ranks.size == 1:
        list(xp.map(measured.aps, range(len(options.ranges))))
    cells = confusion_cells(xp, outcomes, cache.point, similarity, options.operating_iou)

    classes = ANY_CLASS if options.class_agnostic else scored.classes
    settings = _settings(scored, geometry)
    scores = Scores(
        metrics.overall_metrics(options), metrics.class_metrics(options), measured, classes
    )
    mean_ap = scores.values["map"]
    input_tally = add_up(ranks, "inputs", inputs.tally_inputs(as_read, outcomes, options))
    shape_tally = add_up(ranks, "shapes", geometry.tally(as_read))
    warnings: list[ReportWarning] = [
        *reading_warnings(loaded, mean_ap or 0, cells),
        *inputs.input_warnings(as_read, input_tally, options),
        *geometry.warnings(as_read, shape_tally),
        *HIDDEN_CLASS.warnings(scores, "mAP", mean_ap),
    ]

    counts = _counts(scored, input_tally.detections)
    confusion = None
    if not options.lacks_conf:
        title = f"Confusion at {layout.describe_operating_point(options)}"
        confusion = Confusion.of(title, classes.names, cells, background=True)
    report = scores.report(
        task=options.geometry.command,
        settings=settings,
        counts=counts | {f"{noun}_read": count for noun, count in loaded.read_counts.items()},
        warnings=warnings,
        tables=[layout.size_table(measured), layout.iou_table(measured)],
        confusion=confusion,
        curves=layout.curves(measured, classes),
        fingerprint=fingerprint(xp, scored, geometry, settings),
        display=layout.display(counts, _left_out(loaded), options),
        advice=advice(measured, cells, score_extent.low),
    )
    images = scored.images
    keys = SampleKeys(np.arange(len(images)), len(images), images.ids, images.file_names)
    samples = DetectionSamples(keys, outcomes, options)

    def explainer() -> "Explainer":
        from evalkit.tasks.detection.errors.explainer import DetectionExplainer

        return DetectionExplainer(scored, classes, cache, geometry, samples)

    named_classes = classes.names if options.classes else loaded.named_classes
    return TaskResult(report, samples, explainer, named_classes=named_classes)


def _left_out(loaded: LoadedModel) -> dict[str, int]:
    """How much of what was read did not reach the evaluation."""
    data = loaded.data
    kept = {
        "images": len(data.images),
        "objects": len(data.objects),
        "detections": add_up(data.ranks, "detections", len(data.detections)),
    }
    left_out = {noun: count - kept[noun] for noun, count in loaded.read_counts.items()}
    return {noun: count for noun, count in left_out.items() if count > 0}


def _settings(data: DetectionData, geometry: Geometry) -> dict[str, Any]:
    options = geometry.options
    settings = {
        "kind": options.geometry.name,
        "protocol": options.protocol or "coco",
        "iou": options.ap_thresholds,
        "max_dets": options.caps,
        "area_ranges": {size.name: [size.low, size.high] for size in options.area_ranges},
        "conf": options.min_score,
        "conf_iou": options.operating_iou,
        "classes": data.classes.ids if options.classes else None,
        "class_agnostic": options.class_agnostic,
    }
    if options.conf.classes:
        settings["class_conf"] = {
            str(data.classes.ids[data.classes.find(name, "--conf")]): conf
            for name, conf in options.conf.classes.items()
        }
    return settings | geometry.settings()


def _counts(data: DetectionData, detections: int) -> dict[str, int]:
    objects = data.objects
    assert objects.crowd is not None
    crowds = int(objects.crowd.sum())
    ignored = 0 if objects.optional is None else int((objects.optional & ~objects.crowd).sum())
    counts = {
        "images": len(data.images),
        "classes": len(data.classes),
        "objects": len(objects) - crowds - ignored,
        "crowds": crowds,
    }
    if ignored:
        counts["ignored"] = ignored
    counts["detections"] = detections
    return counts
