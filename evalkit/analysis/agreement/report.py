"""From two models' decisions to the report of `diff`."""

from functools import partial

from evalkit.analysis.agreement.outcomes import AgreementOutcomes
from evalkit.analysis.agreement.samples import AgreementSamples
from evalkit.analysis.agreement.tables import AgreementExplainer, changes_table, samples_table
from evalkit.analysis.class_warnings import HiddenClassRule
from evalkit.analysis.result import TaskResult
from evalkit.analysis.scores import Scores
from evalkit.errors import counted
from evalkit.options.commands import DIFF
from evalkit.report.data import Display, MetricView

HIDDEN_CLASS = HiddenClassRule({"agreement": 0.5}, 0.8, are_shares=True, least_support=10)
LARGE_DIFFERENCE = 0.25  # in probability. Rounding alone seldom moves a score so far


def agreement_result(outcomes: AgreementOutcomes) -> TaskResult:
    """Measure the agreement, and say where it is lowest."""
    samples = AgreementSamples(outcomes)
    scores = Scores(samples.overall, samples.per_class, samples.state(None), outcomes.classes)
    counts = {f"{samples.noun}s": samples.count, "classes": len(outcomes.classes)}
    sizes = [counted(samples.count, samples.noun), counted(len(outcomes.classes), "class")]
    if not outcomes.are_examples:
        units = int(outcomes.units.sum())
        counts[f"{outcomes.unit}s"] = units
        sizes.append(counted(units, outcomes.unit))

    tables = [changes_table(outcomes), samples_table(samples)]
    warnings = HIDDEN_CLASS.warnings(scores, "Agreement", scores.values["agreement"])
    report = scores.report(
        task=DIFF,
        settings=outcomes.settings,
        counts=counts,
        warnings=[*dict.fromkeys(outcomes.warnings), *warnings],
        tables=[table for table in tables if table.rows],
        fingerprint=outcomes.fingerprint,
        display=_display(outcomes, scores, ", ".join(sizes)),
        advice=_advice(outcomes),
    )
    return TaskResult(report, samples, partial(AgreementExplainer, samples))


def _display(outcomes: AgreementOutcomes, scores: Scores, size: str) -> Display:
    """Metrics that these inputs cannot give are in the report, but not in its tables."""
    overall = ["agreement", "disagreements"]
    by_class = ["reference", "other", "agreement"]
    compared = ["agreement"]
    if scores.values["max_score_difference"] is not None:
        overall += ["max_score_difference", "mean_score_difference"]
        compared.append("mean_score_difference")
    if outcomes.decisions.opposite_score is not None:
        by_class.append("max_score_difference")
    if outcomes.decisions.iou is not None:
        overall.append("partner_iou")
        by_class.append("partner_iou")
        compared.append("partner_iou")
    return Display(
        title=f"Agreement of {outcomes.title}",
        notes=[size, *outcomes.notes],
        summary=[MetricView("", overall)],
        class_views=[MetricView("By class", by_class)],
        weakest_by="agreement",
        compared=compared,
        compared_by_class=["agreement"],
        opening=_opening(outcomes, scores),
    )


def _opening(outcomes: AgreementOutcomes, scores: Scores) -> str:
    """The first sentence. A name in braces stands for that metric's value."""
    if scores.values["agreement"] is None:
        return ""
    if outcomes.decisions.iou is not None:
        return "Agreement is {agreement}. Confident detections without a partner: {disagreements}."
    return (
        f"Agreement is {{agreement}}. {outcomes.unit.capitalize()}s that differ: {{disagreements}}."
    )


def _advice(outcomes: AgreementOutcomes) -> str:
    """Whether the examples that differ are close calls. It needs probabilities on both sides."""
    differences = outcomes.score_differences
    differs = outcomes.disagreements > 0
    if not (outcomes.are_examples and outcomes.are_probabilities and differs.any()):
        return ""
    assert differences is not None
    large = int((differences.largest[differs] > LARGE_DIFFERENCE).sum())
    if not large:
        return f"Each change is a close call: no probability moves by over {LARGE_DIFFERENCE}."
    return (
        f"In {large:,} of the examples that differ, a probability moves by over "
        f"{LARGE_DIFFERENCE}. For an export, check its preprocessing and any quantisation."
    )
