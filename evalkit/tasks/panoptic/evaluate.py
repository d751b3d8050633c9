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
from evalkit.tasks.panoptic.advice import advice
from evalkit.tasks.panoptic.data import PanopticData
from evalkit.tasks.panoptic.explainer import SegmentExplainer
from evalkit.tasks.panoptic.outcomes import SegmentOutcomes, find_outcomes
from evalkit.tasks.panoptic.samples import SegmentSamples
from evalkit.warning_codes import ReportWarning

HIDDEN_CLASS = HiddenClassRule.far_below_headline("pq", least_support=5)


def evaluate(xp: Backend, data: PanopticData, resize: bool, runtime: Runtime) -> TaskResult:
    """Score one model's panoptic segments."""
    pixels = count_all(xp, data.load, len(data.image_ids), resize, runtime)
    outcomes = find_outcomes(pixels, data)
    scores = Scores(metrics.OVERALL, metrics.PER_CLASS, metrics.measure(outcomes), data.classes)
    cells = _confusion_cells(outcomes)
    counts = {
        "images": len(data.image_ids),
        "classes": len(data.classes),
        "segments": int((~data.truth.crowd).sum()),
        "crowds": int(data.truth.crowd.sum()),
        "predictions": len(data.preds.id),
    }
    report = scores.report(
        task="segment",
        settings={"kind": "panoptic", "protocol": "coco", "resize": resize},
        counts=counts,
        warnings=_warnings(outcomes, cells, scores),
        confusion=Confusion.of("Confusion of segments", data.classes.names, cells, background=True),
        fingerprint=Fingerprint.of(_truth_digest(data, pixels.checksums), ["kind", "protocol"]),
        display=_display(counts),
        advice=advice(scores.rows),
    )
    samples = SegmentSamples(outcomes)
    return TaskResult(report, samples, lambda: SegmentExplainer(samples))


def _confusion_cells(outcomes: SegmentOutcomes) -> np.ndarray:
    """A class's row adds up to TP + FN, and its column to TP + FP."""
    data = outcomes.data
    truth = outcomes.truth
    preds = outcomes.preds
    background = len(data.classes)
    pred_label = np.where(preds.right | preds.wrong, data.preds.label, background)
    partner_label = np.append(pred_label, [background])[truth.partner]  # -1 gives the background
    is_scored = truth.right | truth.wrong
    is_stray = preds.wrong & (preds.partner < 0)
    rows = np.append(data.truth.label[is_scored], np.full(is_stray.sum(), background))
    columns = np.append(partner_label[is_scored], pred_label[is_stray])
    return count_pairs(NumpyBackend(), rows, columns, background + 1)


def _warnings(outcomes: SegmentOutcomes, cells: np.ndarray, scores: Scores) -> list[ReportWarning]:
    classes = outcomes.data.classes
    warnings = outcomes.data.warnings + outcomes.warnings
    matched = cells_of_objects(cells, classes.ids)
    if matched:
        warnings += numbering_warnings(matched, "segments", classes.by_id)
    warnings += HIDDEN_CLASS.warnings(scores, "PQ", scores.values["pq"])
    return warnings


def _truth_digest(data: PanopticData, checksums: list[int]) -> str:
    truth = data.truth
    segments = unordered([truth.image, truth.id, truth.label, truth.crowd])
    return digest([checksums, segments, data.classes.ids, data.is_thing])


def _display(counts: dict[str, int]) -> Display:
    nouns = ("image", "class", "segment", "crowd", "prediction")
    size = ", ".join(map(counted, counts.values(), nouns))
    return Display(
        title="Panoptic segmentation",
        notes=[size, "COCO panoptic protocol, IoU above 0.5"],
        summary=[
            MetricView("", metric_names(metrics.OF_ALL_CLASSES)),
            MetricView("", metric_names(metrics.OF_GROUPS)),
        ],
        class_views=[MetricView("By class", ["support", "pq", "sq", "rq", "tp", "fp", "fn"])],
        weakest_by="pq",
        compared=["pq", "sq", "rq", "pq_things", "pq_stuff"],
        compared_by_class=["pq"],
    )
