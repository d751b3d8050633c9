"""From panoptic maps to the report."""

import numpy as np

from evalkit.analysis.class_warnings import HiddenClassRule
from evalkit.analysis.metric import metric_names
from evalkit.analysis.misnumbering import cells_of_objects, numbering_warnings
from evalkit.analysis.result import TaskResult
from evalkit.analysis.scores import Scores
from evalkit.compute.arrays import count_pairs
from evalkit.compute.backend import Backend, NumpyBackend
from evalkit.compute.runtime import Runtime
from evalkit.errors import counted
from evalkit.maps.counting import count_all
from evalkit.report.data import Confusion, Display, MetricView
from evalkit.report.fingerprint import Fingerprint
from evalkit.report.hashing import digest, unordered
from evalkit.tasks.panoptic import metrics
from evalkit.tasks.panoptic.data import PanopticData
from evalkit.tasks.panoptic.explainer import SegmentExplainer
from evalkit.tasks.panoptic.outcomes import SegmentOutcomes, find_outcomes
from evalkit.tasks.panoptic.samples import SegmentSamples

HIDDEN_CLASS = HiddenClassRule.far_below_headline("pq", least_support=5)


def evaluate(xp: Backend, data: PanopticData, resize: bool, runtime: Runtime) -> TaskResult:
    pixels = count_all(xp, data.load, len(data.image_ids), resize, runtime)
    outcomes = find_outcomes(pixels, data)
    totals, true, cells = metrics.measure(outcomes), data.truth, _confusion_cells(outcomes)
    counts = {
        "images": len(data.image_ids),
        "classes": len(data.classes),
        "segments": int((~true.crowd).sum()),
        "crowds": int(true.crowd.sum()),
        "predictions": len(data.preds.id),
    }
    nouns = "image", "class", "segment", "crowd", "prediction"
    listed = unordered([true.image, true.id, true.label, true.crowd])
    overall = metric_names(metrics.OVERALL)
    scores = Scores(metrics.OVERALL, metrics.PER_CLASS, totals, data.classes)
    matched = cells_of_objects(cells, data.classes.ids)
    report = scores.report(
        task="segment",
        settings={"kind": "panoptic", "protocol": "coco", "resize": resize},
        counts=counts,
        warnings=[
            *data.warnings,
            *outcomes.warnings,
            *(numbering_warnings(matched, "segments", data.classes.by_id) if matched else ()),
            *HIDDEN_CLASS.warnings(scores, "PQ", scores.values["pq"]),
        ],
        confusion=Confusion.of("Confusion of segments", data.classes.names, cells, background=True),
        fingerprint=Fingerprint.of(
            digest([pixels.checksums, listed, data.classes.ids, data.is_thing]),
            ["kind", "protocol"],
        ),
        display=Display(
            title="Panoptic segmentation",
            notes=[
                ", ".join(map(counted, counts.values(), nouns)),
                "COCO panoptic protocol, IoU above 0.5",
            ],
            summary=[MetricView("", overall[:3]), MetricView("", overall[3:])],
            class_views=[MetricView("By class", ["support", "pq", "sq", "rq", "tp", "fp", "fn"])],
            weakest_by="pq",
            compared=["pq", "sq", "rq", "pq_things", "pq_stuff"],
            compared_by_class=["pq"],
        ),
    )
    samples = SegmentSamples(outcomes)
    return TaskResult(report, samples, lambda: SegmentExplainer(samples))


def _confusion_cells(outcomes: SegmentOutcomes) -> np.ndarray:
    """A class's row adds up to TP + FN, and its column to TP + FP."""
    data, true, predicted = outcomes.data, outcomes.true, outcomes.predicted
    background = len(data.classes)
    guessed = np.where(predicted.right | predicted.wrong, data.preds.label, background)
    counting, stray = true.right | true.wrong, predicted.wrong & (predicted.partner < 0)
    rows = np.append(data.truth.label[counting], np.full(stray.sum(), background))
    columns = np.append(np.append(guessed, background)[true.partner[counting]], guessed[stray])
    return count_pairs(NumpyBackend(), rows, columns, background + 1)
