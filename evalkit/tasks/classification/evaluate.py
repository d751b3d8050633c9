"""From a classification problem to the report."""

from typing import TYPE_CHECKING, Any

from evalkit.analysis.result import TaskResult
from evalkit.analysis.scores import Scores
from evalkit.compute.arrays import count_pairs
from evalkit.compute.backend import Backend
from evalkit.compute.runtime import Runtime
from evalkit.errors import counted
from evalkit.report.data import Confusion, Display, MetricView
from evalkit.tasks.classification import metrics
from evalkit.tasks.classification.data import ClassificationData
from evalkit.tasks.classification.fingerprint import fingerprint
from evalkit.tasks.classification.load.positive_class import POSITIVE_METRICS
from evalkit.tasks.classification.options import ClassifyOptions
from evalkit.tasks.classification.other_readings import other_reading_warnings
from evalkit.tasks.classification.outcomes import class_thresholds, find_outcomes
from evalkit.tasks.classification.result_checks import result_warnings
from evalkit.tasks.classification.samples import ExampleSamples
from evalkit.tasks.classification.weighted import WeightedExamples

if TYPE_CHECKING:
    from evalkit.analysis.explainer import Explainer

MOST_RERANKED = 200_000  # scores; each resample sorts them again, so more is done only for a gate
TITLES = {"binary": "Binary", "multiclass": "Multi-class", "multilabel": "Multi-label"}


def evaluate(
    xp: Backend, problem: ClassificationData, options: ClassifyOptions, runtime: Runtime
) -> TaskResult:
    outcomes = find_outcomes(xp, problem, options, runtime)
    measured = WeightedExamples(xp, problem, outcomes)
    overall = metrics.overall_metrics(problem.kind, problem.positive, options)
    per_class = metrics.class_metrics(options)
    is_listed = [label != problem.ignored for label in range(len(problem.classes))]
    scores = Scores(overall, per_class, measured, problem.classes, is_listed)
    confusion = None
    cells = None
    if measured.exclusive and problem.decides:
        cells = count_pairs(
            xp, xp.put(outcomes.labels), xp.put(outcomes.predicted), len(problem.classes)
        )
        confusion = Confusion.of("Confusion", problem.classes.names, cells)
    warnings = problem.warnings + other_reading_warnings(measured, cells, options)
    samples, settings = (
        ExampleSamples(problem, outcomes, options),
        _settings(problem, options),
    )
    report = scores.report(
        task="classify",
        settings=settings,
        counts={
            "examples": measured.total,
            "classes": len(scores.rows),
            "ignored": problem.ignored_rows,
        },
        warnings=[*warnings, *(result_warnings(measured, scores) if problem.decides else ())],
        confusion=confusion,
        curves=list(measured.ranking.curves(problem.classes)) if measured.ranking else [],
        fingerprint=fingerprint(problem, options, samples.keys(), settings),
        display=_display(problem, options, len(scores.rows)),
    )

    def explainer() -> "Explainer":
        from evalkit.tasks.classification.explainer import ExampleExplainer

        return ExampleExplainer(samples)

    return TaskResult(
        report,
        samples,
        explainer,
        named_classes=_named_classes(problem, options),
        sides_are_alike=problem.scores == "indices",
    )


def _named_classes(problem: ClassificationData, options: ClassifyOptions) -> list[str]:
    """The classes of --names; or else those that the columns are named for."""
    if options.names is not None:
        return problem.classes.names
    has_named_columns = problem.predictions.ndim == 2 and problem.classes.are_named
    return problem.classes.names if has_named_columns and options.pred_names is None else []


def _compared(problem: ClassificationData) -> list[str]:
    names = {
        "binary": ["accuracy", "precision", "recall", "f1", "mcc"],
        "multiclass": ["accuracy", "balanced_accuracy", "macro_f1", "mcc"],
        "multilabel": ["subset_accuracy", "hamming_loss", "macro_f1", "micro_f1"],
    }[problem.kind]
    if problem.scores != "indices" and problem.predictions.size <= MOST_RERANKED:
        names += ["auroc", "average_precision"]
    if problem.scores not in ("indices", "raw"):
        names.append("log_loss")
    return _defined(problem, names)


def _defined(problem: ClassificationData, names: list[str]) -> list[str]:
    """These overall metrics, without those that need a positive class if none is known."""
    if problem.positive is None:
        return [name for name in names if name not in POSITIVE_METRICS]
    return names


def _settings(problem: ClassificationData, options: ClassifyOptions) -> dict[str, Any]:
    thresholds, ids = class_thresholds(problem, options), problem.classes.ids
    positive = problem.positive if problem.kind == "binary" else None
    return {
        "kind": problem.kind,
        "scores": problem.scores,
        "beta": options.beta,
        "thresholds": {str(ids[label]): value for label, value in sorted(thresholds.items())},
        "ignore_index": options.ignore_index,
        "positive": None if positive is None else ids[positive],
    }


def _display(problem: ClassificationData, options: ClassifyOptions, classes: int) -> Display:
    size = f"{counted(len(problem.labels), 'example')}, {counted(classes, 'class')}"
    if problem.ignored_rows:
        size += (
            f" ({counted(problem.ignored_rows, 'row')} labelled {options.ignore_index} left out)"
        )
    if problem.unknown is not None:
        size += f"; {counted(int(problem.unknown.sum()), 'unknown label')} left out"
    title, notes = f"{TITLES[problem.kind]} classification", [size, *problem.notes]
    if not problem.decides:
        return _ranking_display(title, notes)
    rates = ["precision", "recall", "f1", *(["fbeta"] if options.beta != 1 else [])]
    scored = problem.scores != "indices"
    ranked = ["auroc", "average_precision"] if scored else []
    losses = [] if problem.scores == "raw" else ["log_loss", "brier"]
    if problem.kind == "multilabel":
        summary = [MetricView("", ["subset_accuracy", "hamming_loss", *ranked, *losses])]
    else:
        top_k = options.top_k or ((5,) if scored and classes > 5 else ())
        tops = [f"top_{k}_accuracy" for k in top_k]
        summary = [MetricView("", ["accuracy", "balanced_accuracy", *tops, "mcc", "cohen_kappa"])]
        if scored:
            summary.append(MetricView("", [*ranked, *losses, "ece"] if losses else ranked))
    summary = [MetricView(view.title, _defined(problem, view.columns)) for view in summary]
    if problem.kind == "binary" and problem.positive is not None:
        positive = f"Positive class: {problem.classes.names[problem.positive]}"
        summary.append(MetricView(positive, [*rates, "specificity"]))
    last = ["fp", "fn"] if problem.kind == "multilabel" else ["specificity"]
    return Display(
        title=title,
        notes=[*notes, _reading(problem, options)],
        summary=summary,
        class_views=[
            MetricView(
                "By class", ["support", *rates, *last, *ranked], ["macro", "weighted", "micro"]
            )
        ],
        weakest_by="f1",
        compared=_compared(problem),
        compared_by_class=["recall", "precision"],
    )


def _ranking_display(title: str, notes: list[str]) -> Display:
    ranked = ["auroc", "average_precision"]
    reading = (
        "Read as raw scores. Accuracy, precision and recall need --threshold, which "
        "--target-recall or --thresholds finds"
    )
    return Display(
        title=title,
        notes=[*notes, reading],
        summary=[MetricView("", ranked)],
        class_views=[MetricView("By class", ["support", *ranked])],
        weakest_by="average_precision",
        compared=ranked,
    )


def _reading(problem: ClassificationData, options: ClassifyOptions) -> str:
    if problem.scores == "indices":
        return "Read as class indices; AUROC, AP and calibration need scores"
    kind, unit = (
        ("raw scores", "score") if problem.scores == "raw" else (problem.scores, "probability")
    )
    overall = options.threshold.overall
    rules = [f"{name} from {unit} {t:g}" for name, t in options.threshold.classes.items()]
    is_single = problem.predictions.ndim == 1
    if problem.scores == "raw" and is_single:
        label, value = max(class_thresholds(problem, options).items())
        rules = [f"{problem.classes.names[label]} {'from' if label else 'up to'} score {value:g}"]
    elif overall is not None:
        rules.append(f"positive from {unit} {overall:g}")
    elif problem.kind != "multilabel" and (rules or not is_single):
        rules.append("else the top score decides" if rules else "the top score decides")
    elif problem.scores != "raw":
        rules.append("positive from probability 0.5")
    return f"Read as {kind}; {', '.join(rules)}"
