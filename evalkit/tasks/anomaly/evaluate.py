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
from evalkit.tasks.anomaly import metrics
from evalkit.tasks.anomaly.advice import advice
from evalkit.tasks.anomaly.data import AnomalyData
from evalkit.tasks.anomaly.defects import Defects, find_defects
from evalkit.tasks.anomaly.explainer import AnomalyExplainer
from evalkit.tasks.anomaly.input_checks import input_warnings
from evalkit.tasks.anomaly.options import AnomalyOptions
from evalkit.tasks.anomaly.outcomes import AnomalyOutcomes, WeightedImages
from evalkit.tasks.anomaly.samples import AnomalySamples
from evalkit.warning_codes import ReportWarning

# A headline as high as the first hides a kind of defect that is as low as the second.
GOOD_RESULT = 0.8
FAILING_RESULT = 0.7


def evaluate(
    xp: Backend, data: AnomalyData, options: AnomalyOptions, runtime: Runtime
) -> TaskResult:
    """Score one model's anomaly maps."""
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
        curves=_roc_curves(state),
        fingerprint=Fingerprint.of(_truth_digest(defects), ["fpr_limit"]),
        display=_display(data, options, counts, values),
        advice=advice(scores.rows),
    )
    return TaskResult(report, samples, partial(AnomalyExplainer, samples))


def _roc_curves(state: WeightedImages) -> list[Curve]:
    """The ROC curve of the images for each kind of defect, if there are good images."""
    curves = []
    for kind in state.kinds:
        ranked = state.ranked_images(kind)
        if ranked.good:
            curves.append(Curve("roc", kind, *ranked.roc()))
    return curves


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
    notes = [size, *data.notes, reading]
    summary = [
        MetricView("", [figure.name for figure in metrics.IMAGE_FIGURES]),
        MetricView("", [figure.name for figure in metrics.PIXEL_FIGURES]),
    ]
    by_kind = ["support", "image_auroc", "pixel_auroc", "aupro"]
    headline = ["aupro"] if values["image_auroc"] is None else ["image_auroc", "aupro"]
    compared = [*headline, "pixel_auroc"]
    compared_by_kind = list(headline)
    if options.threshold is None:
        notes.append("--target-recall 0.95 finds a threshold, and --threshold VALUE applies one")
    else:
        title = f"Rejecting images that score {options.threshold:g} or more"
        decisions = ["recall", "precision", "false_reject_rate", "fn", "fp"]
        if values["region_recall"] is not None:
            decisions.append("region_recall")
        summary.append(MetricView(title, decisions))
        by_kind += ["recall", "fn"]
        compared += ["recall", "false_reject_rate"]
        compared_by_kind.append("recall")
    return Display(
        title="Anomaly detection",
        notes=notes,
        summary=summary,
        class_views=[MetricView("By kind of defect", by_kind)],
        weakest_by=headline[0],
        compared=compared,
        compared_by_class=compared_by_kind,
    )


def _hidden_kinds(scores: Scores) -> list[ReportWarning]:
    """A warning for the first headline that hides a failing kind of defect."""
    labels = {metric.name: metric.label for metric in scores.overall}
    for name in ("recall", "image_auroc", "aupro"):
        if name not in labels:
            continue
        rule = HiddenClassRule({name: FAILING_RESULT}, GOOD_RESULT)
        advice = f"Gate on every kind of defect, as '{name}[*] >= 0.9'."
        warnings = rule.warnings(scores, labels[name], scores.values[name], advice)
        if warnings:
            return warnings
    return []
