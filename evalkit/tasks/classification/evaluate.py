"""From a classifier's data to its report."""

from typing import TYPE_CHECKING, Any

from evalkit.analysis.result import TaskResult
from evalkit.analysis.scores import Scores
from evalkit.compute.arrays import count_pairs
from evalkit.compute.backend import Backend
from evalkit.compute.runtime import Runtime
from evalkit.report.data import Confusion
from evalkit.tasks.classification import metrics
from evalkit.tasks.classification.advice import confusion_advice, multilabel_advice
from evalkit.tasks.classification.checks.headline import headline_warnings
from evalkit.tasks.classification.checks.other_readings import other_reading_warnings
from evalkit.tasks.classification.data import ClassificationData
from evalkit.tasks.classification.fingerprint import fingerprint
from evalkit.tasks.classification.layout import display
from evalkit.tasks.classification.options import ClassifyOptions
from evalkit.tasks.classification.samples import ExampleSamples
from evalkit.tasks.classification.scoring.outcomes import find_outcomes
from evalkit.tasks.classification.scoring.thresholds import class_thresholds
from evalkit.tasks.classification.scoring.weighted import WeightedExamples

if TYPE_CHECKING:
    from evalkit.analysis.explainer import Explainer


def evaluate(
    xp: Backend, data: ClassificationData, options: ClassifyOptions, runtime: Runtime
) -> TaskResult:
    """Score one model. The result has its report, and what later analysis needs."""
    outcomes = find_outcomes(xp, data, options, runtime)
    state = WeightedExamples(xp, data, outcomes)
    overall = metrics.overall_metrics(data.kind, data.positive, options)
    per_class = metrics.class_metrics(options)
    is_listed = [label != data.ignored for label in range(len(data.classes))]
    scores = Scores(overall, per_class, state, data.classes, is_listed)

    cells = None
    confusion = None
    if state.is_exclusive and data.decides:
        truth = xp.put(outcomes.truth)
        decisions = xp.put(outcomes.decisions)
        cells = count_pairs(xp, truth, decisions, len(data.classes))
        confusion = Confusion.of("Confusion", data.classes.names, cells)
    warnings = data.warnings + other_reading_warnings(state, cells, options)
    if data.decides:
        warnings += headline_warnings(state, scores)

    samples = ExampleSamples(data, outcomes, options)
    settings = _settings(data, options)
    report = scores.report(
        task="classify",
        settings=settings,
        counts={"examples": state.total, "classes": len(scores.rows), "ignored": data.ignored_rows},
        warnings=warnings,
        confusion=confusion,
        curves=list(state.ranking.curves(data.classes)) if state.ranking else [],
        fingerprint=fingerprint(data, options, samples.keys(), settings),
        display=display(data, options, len(scores.rows)),
        advice=_advice(data, confusion, scores),
    )

    def explainer() -> "Explainer":
        from evalkit.tasks.classification.errors.explainer import ExampleExplainer

        return ExampleExplainer(samples)

    return TaskResult(
        report,
        samples,
        explainer,
        named_classes=_named_classes(data, options),
        sides_are_alike=data.score_kind == "indices",
    )


def _advice(data: ClassificationData, confusion: Confusion | None, scores: Scores) -> str:
    has_scores = data.score_kind != "indices"
    if not data.decides:
        return ""
    if confusion:
        return confusion_advice(confusion, has_scores)
    return multilabel_advice(scores.rows, has_scores)


def _named_classes(data: ClassificationData, options: ClassifyOptions) -> list[str]:
    """Return the classes of --names, or else those that the score columns are named for."""
    has_named_columns = data.preds.ndim == 2 and data.classes.are_named
    if options.names is not None or (has_named_columns and options.pred_names is None):
        return data.classes.names
    return []


def _settings(data: ClassificationData, options: ClassifyOptions) -> dict[str, Any]:
    ids = data.classes.ids
    thresholds = class_thresholds(data, options)
    positive = None
    if data.kind == "binary" and data.positive is not None:
        positive = ids[data.positive]
    return {
        "kind": data.kind,
        "scores": data.score_kind,
        "beta": options.beta,
        "thresholds": {str(ids[label]): value for label, value in sorted(thresholds.items())},
        "ignore_index": options.ignore_index,
        "positive": positive,
    }
