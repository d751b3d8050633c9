"""From masks and anomaly maps to the report."""

from functools import partial

from evalkit.analysis.class_warnings import HiddenClassRule
from evalkit.analysis.result import TaskResult
from evalkit.analysis.scores import Scores
from evalkit.compute.backend import Backend
from evalkit.compute.runtime import Runtime
from evalkit.errors import counted
from evalkit.report.data import Curve, Display, MetricView
from evalkit.report.fingerprint import Fingerprint
from evalkit.report.hashing import digest
from evalkit.report.statistics import Value
from evalkit.tasks.anomaly.data import AnomalyData
from evalkit.tasks.anomaly.defects import Defects, find_defects
from evalkit.tasks.anomaly.explainer import AnomalyExplainer
from evalkit.tasks.anomaly.input_checks import input_warnings
from evalkit.tasks.anomaly.options import AnomalyOptions
from evalkit.tasks.anomaly.outcomes import AnomalyOutcomes
from evalkit.tasks.anomaly.samples import AnomalySamples
from evalkit.warning_codes import ReportWarning

GOOD_RESULT, FAILING_RESULT = 0.8, 0.7


def evaluate(
    xp: Backend, data: AnomalyData, options: AnomalyOptions, runtime: Runtime
) -> TaskResult:
    defects = find_defects(data, options, runtime)
    outcomes = AnomalyOutcomes(xp, defects, options, runtime)
    samples = AnomalySamples(outcomes)
    state = samples.state(None)
    scores = Scores(samples.overall, samples.per_class, state, defects.kinds)
    values = scores.values
    counts = {
        "images": outcomes.count,
        "classes": len(scores.rows),
        "anomalous_images": int(outcomes.is_defective.sum()),
        "regions": sum(defect.regions for defect in defects.of_image),
        "pixels": outcomes.pixels.pixels,
        "anomalous_pixels": sum(len(defect.scores) for defect in defects.of_image),
    }
    rankings = {kind: state.ranked_images(kind) for kind in state.kinds}
    report = scores.report(
        task="anomaly",
        settings={
            "fpr_limit": options.fpr_limit,
            "threshold": options.threshold,
            "resize": options.resize,
            "image_scores": "maximum" if data.scores is None else "given",
        },
        counts=counts,
        warnings=[
            *data.warnings,
            *defects.warnings,
            *input_warnings(outcomes, values),
            *_hidden_kinds(scores),
        ],
        curves=[Curve("roc", kind, *own.roc()) for kind, own in rankings.items() if own.good],
        fingerprint=Fingerprint.of(_truth_digest(defects), ["fpr_limit"]),
        display=_display(data, options, counts, values),
    )
    return TaskResult(report, samples, partial(AnomalyExplainer, samples))


def _truth_digest(defects: Defects) -> str:
    """The images are in the order of their names, so equal truths pair up by position."""
    checksums = [defect.checksum for defect in defects.of_image]
    return digest([checksums, defects.kind, defects.kinds.names])


def _display(
    data: AnomalyData, options: AnomalyOptions, counts: dict[str, int], values: dict[str, Value]
) -> Display:
    size = (
        f"{counted(counts['images'], 'image')}, {counts['anomalous_images']:,} with defects: "
        f"{counted(counts['regions'], 'region')}, "
        f"{counts['anomalous_pixels'] / counts['pixels']:.2%} of the pixels"
    )
    source = "its map's maximum" if data.scores is None else "from --image-scores"
    reading = f"An image's score is {source}; AUPRO up to FPR {options.fpr_limit:g}"
    pixel, image = (
        [f"{level}_{name}" for name in ("auroc", "average_precision", "f1_max")]
        for level in ("pixel", "image")
    )
    summary = [MetricView("", image), MetricView("", ["aupro", *pixel])]
    by_kind, decided = ["support", "image_auroc", "pixel_auroc", "aupro"], []
    notes = [size, *data.notes, reading]
    if options.threshold is None:
        notes.append("--target-recall 0.95 finds a threshold, and --threshold VALUE applies one")
    else:
        decided = ["recall", "false_reject_rate"]
        title = f"Rejecting images that score {options.threshold:g} or more"
        summary.append(MetricView(title, ["recall", "precision", "false_reject_rate", "fn", "fp"]))
        by_kind += ["recall", "fn"]
    headline = ["aupro"] if values["image_auroc"] is None else ["image_auroc", "aupro"]
    return Display(
        title="Anomaly detection",
        notes=notes,
        summary=summary,
        class_views=[MetricView("By kind of defect", by_kind)],
        weakest_by=headline[0],
        compared=[*headline, "pixel_auroc", *decided],
        compared_by_class=[*headline, *decided[:1]],
    )


def _hidden_kinds(scores: Scores) -> list[ReportWarning]:
    """A warning for the first headline that hides a failing kind of defect."""
    labels = {metric.name: metric.label for metric in scores.overall}
    for name in ("recall", "image_auroc", "aupro"):
        if name not in labels:
            continue
        rule = HiddenClassRule({name: FAILING_RESULT}, GOOD_RESULT)
        advice = f"Gate on every kind of defect, as '{name}[*] >= 0.9'."
        if warnings := rule.warnings(scores, labels[name], scores.values[name], advice):
            return warnings
    return []
