"""From panoptic maps to the report."""

import numpy as np

from evalkit.core import formula
from evalkit.core.arrays import count_pairs
from evalkit.core.backend import Backend, NumpyBackend
from evalkit.core.errors import counted
from evalkit.core.evidence import Evaluated, digest, unordered
from evalkit.core.findings import hidden_classes, shift_notices
from evalkit.core.panoptic import Panoptic
from evalkit.core.report import Confusion, Display, Report, View
from evalkit.core.runtime import Runtime
from evalkit.core.verdicts import Fingerprint
from evalkit.tasks.panoptic import metrics
from evalkit.tasks.panoptic.evidence import SegmentEvidence
from evalkit.tasks.panoptic.explainer import SegmentExplainer
from evalkit.tasks.panoptic.outcomes import Outcomes, find_outcomes
from evalkit.tasks.semantic.counting import count_all


def evaluate(xp: Backend, data: Panoptic, resize: bool, runtime: Runtime) -> Evaluated:
    pixels = count_all(xp, data.maps, resize, runtime)
    outcomes = find_outcomes(pixels, data)
    totals, true, cells = metrics.measure(outcomes), data.true, _confusion_cells(outcomes)
    counts = {
        "images": len(data.image_ids),
        "classes": len(data.classes),
        "segments": int((~true.crowd).sum()),
        "crowds": int(true.crowd.sum()),
        "predictions": len(data.predicted.id),
    }
    nouns = "image", "class", "segment", "crowd", "prediction"
    listed = unordered([true.image, true.id, true.label, true.crowd])
    overall = formula.names(metrics.OVERALL)
    true_class, predicted_class, count = cells[(cells[:, :2] < len(data.classes)).all(axis=1)].T
    report = Report(
        task="segment",
        settings={"kind": "panoptic", "protocol": "coco", "resize": resize},
        counts=counts,
        metrics=formula.values(metrics.OVERALL, totals),
        classes=formula.class_rows(metrics.PER_CLASS, totals, data.classes),
        warnings=[
            *data.maps.notices,
            *outcomes.notices,
            *shift_notices(true_class, predicted_class, count, "segments"),
        ],
        confusion=Confusion.of("Confusion of segments", data.classes.names, cells, background=True),
        fingerprint=Fingerprint.of(
            digest([pixels.checksums, listed, data.classes.ids, data.is_thing]),
            ["kind", "protocol"],
        ),
        definitions=formula.definitions(metrics.OVERALL, metrics.PER_CLASS),
        display=Display(
            title="Panoptic segmentation",
            notes=[
                ", ".join(map(counted, counts.values(), nouns)),
                "COCO panoptic protocol, IoU above 0.5",
            ],
            summary=[View("", overall[:3]), View("", overall[3:])],
            class_views=[View("By class", ["support", "pq", "sq", "rq", "tp", "fp", "fn"])],
            weakest_by="pq",
            compared=["pq", "sq", "rq", "pq_things", "pq_stuff"],
            compared_by_class=["pq"],
        ),
    )
    report.warnings += hidden_classes(report, "pq", "pq", least_support=5)
    evidence = SegmentEvidence(outcomes)
    return Evaluated(report, evidence, lambda: SegmentExplainer(evidence))


def _confusion_cells(outcomes: Outcomes) -> np.ndarray:
    """A class's row adds up to TP + FN, and its column to TP + FP."""
    data, true, predicted = outcomes.data, outcomes.true, outcomes.predicted
    background = len(data.classes)
    guessed = np.where(predicted.right | predicted.wrong, data.predicted.label, background)
    counting, stray = true.right | true.wrong, predicted.wrong & (predicted.partner < 0)
    rows = np.append(data.true.label[counting], np.full(stray.sum(), background))
    columns = np.append(np.append(guessed, background)[true.partner[counting]], guessed[stray])
    return count_pairs(NumpyBackend(), rows, columns, background + 1)
