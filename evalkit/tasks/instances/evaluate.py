"""From scenes to the report."""

from typing import TYPE_CHECKING, Any

import numpy as np

from evalkit.core import formula
from evalkit.core.backend import Backend
from evalkit.core.classes import Classes
from evalkit.core.evidence import Evaluated, SampleKeys
from evalkit.core.findings import hidden_classes
from evalkit.core.instances import Scenes
from evalkit.core.report import (
    Confusion,
    Report,
)
from evalkit.core.runtime import Runtime
from evalkit.tasks.instances import checks, layout, metrics
from evalkit.tasks.instances.boxes import BoxIou
from evalkit.tasks.instances.evidence import ImageEvidence
from evalkit.tasks.instances.fingerprint import fingerprint
from evalkit.tasks.instances.operating_point import confusion_cells
from evalkit.tasks.instances.options import InstanceOptions
from evalkit.tasks.instances.outcomes import find_outcomes
from evalkit.tasks.instances.pairs import Similarity
from evalkit.tasks.instances.rules import apply_rules, only_classes

if TYPE_CHECKING:
    from evalkit.core.explanations import Explainer

ANY_CLASS = Classes(["any"], ["any class"])


def evaluate(xp: Backend, scenes: Scenes, options: InstanceOptions, runtime: Runtime) -> Evaluated:
    read, scenes = scenes, apply_rules(xp, scenes, options)
    if options.classes:
        read, scenes = only_classes(read, options.classes), only_classes(scenes, options.classes)
    similarity = similarity_of(scenes, options)
    runtime.progress("Matching", 0, 2)
    outcomes = find_outcomes(xp, scenes, similarity, options, runtime)
    runtime.progress("Matching", 1, 2)
    evaluation = metrics.Evaluation(xp, outcomes, options)
    measured = metrics.Measured(evaluation)
    if outcomes.classes < xp.threads:  # a thread takes a class, so here the size ranges share them
        list(xp.map(measured.aps, range(len(options.ranges))))

    classes = ANY_CLASS if options.class_agnostic else scenes.classes
    overall, per_class = metrics.overall_formulas(options), metrics.class_formulas(options)
    cells = confusion_cells(xp, outcomes, evaluation.point, similarity, options.conf_iou)
    own = ", or the class's own," if options.class_conf else ""
    at_conf = f"at confidence {options.conf!r}{own} and {options.measure} {options.conf_iou:g}"
    settings, counts = _settings(scenes, options), _counts(scenes, len(read.detections))
    report = Report(
        task="detect" if scenes.objects.masks is None else "segment",
        settings=settings,
        counts=counts,
        metrics=formula.values(overall, measured),
        classes=formula.class_rows(per_class, measured, classes),
        warnings=list(checks.input_notices(read, outcomes, options)),
        tables=[layout.size_table(measured), layout.iou_table(measured)],
        confusion=Confusion.of(f"Confusion {at_conf}", classes.names, cells, background=True),
        curves=layout.curves(measured, classes),
        fingerprint=fingerprint(xp, scenes, settings),
        definitions=formula.definitions(overall, per_class),
        display=layout.display(settings["kind"], counts, options, at_conf),
    )
    report.warnings += hidden_classes(report, "map", "ap", least_support=5)
    images = scenes.images
    keys = SampleKeys(np.arange(len(images)), len(images), images.ids, images.file_names)
    evidence = ImageEvidence(keys, outcomes, options)

    def explainer() -> "Explainer":
        from evalkit.tasks.instances.explainer import InstanceExplainer

        return InstanceExplainer(scenes, classes, evaluation, similarity, evidence)

    return Evaluated(report, evidence, explainer)


def similarity_of(scenes: Scenes, options: InstanceOptions) -> Similarity:
    if options.sigmas:
        from evalkit.tasks.instances.keypoints import Oks

        return Oks(scenes, options.sigmas)
    if scenes.objects.masks is None:
        return BoxIou(scenes, options.rules.inclusive_pixels)
    from evalkit.tasks.instances.masks import MaskIou

    return MaskIou(scenes)


def _settings(scenes: Scenes, options: InstanceOptions) -> dict[str, Any]:
    class_conf = {
        str(scenes.classes.ids[scenes.classes.find(name, "--conf")]): conf
        for name, conf in options.class_conf.items()
    }
    shape = "boxes" if scenes.objects.masks is None else "masks"
    occasional = {"class_conf": class_conf, "sigmas": list(options.sigmas or ())}
    return {
        "kind": "keypoints" if options.sigmas else shape,
        "protocol": options.protocol,
        "iou": options.thresholds,
        "max_dets": options.caps,
        "area_ranges": {size.name: [size.low, size.high] for size in options.area_ranges},
        "conf": options.conf,
        "conf_iou": options.conf_iou,
        "classes": scenes.classes.ids if options.classes else None,
        "class_agnostic": options.class_agnostic,
    } | {name: value for name, value in occasional.items() if value}


def _counts(scenes: Scenes, detections: int) -> dict[str, int]:
    assert scenes.objects.crowd is not None
    crowd, optional = scenes.objects.crowd, scenes.objects.optional
    crowds, ignored = int(crowd.sum()), 0 if optional is None else int((optional & ~crowd).sum())
    return {
        "images": len(scenes.images),
        "classes": len(scenes.classes),
        "objects": len(scenes.objects) - crowds - ignored,
        "crowds": crowds,
        **({"ignored": ignored} if ignored else {}),
        "detections": detections,
    }
