"""From a classification problem to the report."""

from typing import TYPE_CHECKING, Any

from evalkit.core import formula
from evalkit.core.arrays import count_pairs
from evalkit.core.backend import Backend
from evalkit.core.errors import counted
from evalkit.core.evidence import Evaluated
from evalkit.core.report import Confusion, Display, Report, View
from evalkit.core.runtime import Runtime
from evalkit.tasks.classification import metrics
from evalkit.tasks.classification.evidence import ExampleEvidence
from evalkit.tasks.classification.findings import findings, mismatches
from evalkit.tasks.classification.fingerprint import fingerprint
from evalkit.tasks.classification.options import ClassifyOptions
from evalkit.tasks.classification.outcomes import class_thresholds, find_outcomes
from evalkit.tasks.classification.problem import Problem

if TYPE_CHECKING:
    from evalkit.core.explanations import Explainer

MOST_RERANKED = 200_000  # scores; each resample sorts them again, so more is done only for a gate
TITLES = {"binary": "Binary", "multiclass": "Multi-class", "multilabel": "Multi-label"}


def evaluate(
    xp: Backend, problem: Problem, options: ClassifyOptions, runtime: Runtime
) -> Evaluated:
    outcomes = find_outcomes(xp, problem, options, runtime)
    measured = metrics.Measured(xp, problem, outcomes, None, runtime)
    overall = metrics.overall_formulas(problem, options)
    per_class = metrics.class_formulas(options)
    rows = formula.class_rows(per_class, measured, problem.classes)
    confusion, notices = None, problem.notices
    if measured.exclusive:
        cells = count_pairs(xp, xp.put(outcomes.labels), xp.put(outcomes.predicted), len(rows))
        confusion = Confusion.of("Confusion", problem.classes.names, cells)
        notices = notices + mismatches(measured, cells)
    if problem.ignored is not None:
        del rows[problem.ignored]
    evidence, settings = ExampleEvidence(problem, outcomes, options), _settings(problem, options)
    report = Report(
        task="classify",
        settings=settings,
        counts={"examples": measured.total, "classes": len(rows), "ignored": problem.ignored_rows},
        metrics=formula.values(overall, measured),
        classes=rows,
        warnings=[*notices, *findings(measured)],
        confusion=confusion,
        curves=list(measured.ranking.curves(problem.classes)) if measured.ranking else [],
        fingerprint=fingerprint(problem, options, evidence.keys(), settings),
        definitions=formula.definitions(overall, per_class),
        display=_display(problem, options, len(rows)),
    )

    def explainer() -> "Explainer":
        from evalkit.tasks.classification.explainer import ExampleExplainer

        return ExampleExplainer(evidence)

    return Evaluated(report, evidence, explainer)


def _compared(problem: Problem) -> list[str]:
    names = {
        "binary": ["accuracy", "precision", "recall", "f1", "mcc"],
        "multiclass": ["accuracy", "balanced_accuracy", "macro_f1", "mcc"],
        "multilabel": ["subset_accuracy", "hamming_loss", "macro_f1", "micro_f1"],
    }[problem.kind]
    if problem.scores == "indices":
        return names
    ranked = ["auroc", "average_precision"] if problem.predictions.size <= MOST_RERANKED else []
    return [*names, *ranked, "log_loss"]


def _settings(problem: Problem, options: ClassifyOptions) -> dict[str, Any]:
    thresholds, ids = class_thresholds(problem, options), problem.classes.ids
    return {
        "kind": problem.kind,
        "scores": problem.scores,
        "beta": options.beta,
        "thresholds": {str(ids[label]): value for label, value in sorted(thresholds.items())},
        "ignore_index": options.ignore_index,
        "positive": ids[problem.positive] if problem.kind == "binary" else None,
    }


def _display(problem: Problem, options: ClassifyOptions, classes: int) -> Display:
    size = f"{counted(len(problem.labels), 'example')}, {counted(classes, 'class')}"
    if problem.ignored_rows:
        size += (
            f" ({counted(problem.ignored_rows, 'row')} labelled {options.ignore_index} left out)"
        )
    rates = ["precision", "recall", "f1", *(["fbeta"] if options.beta != 1 else [])]
    scored = problem.scores != "indices"
    ranked = ["auroc", "average_precision"] if scored else []
    if problem.kind == "multilabel":
        summary = [View("", ["subset_accuracy", "hamming_loss", *ranked, "log_loss", "brier"])]
    else:
        top_k = options.top_k or ((5,) if scored and classes > 5 else ())
        tops = [f"top_{k}_accuracy" for k in top_k]
        summary = [View("", ["accuracy", "balanced_accuracy", *tops, "mcc", "cohen_kappa"])]
        if scored:
            summary.append(View("", [*ranked, "log_loss", "brier", "ece"]))
    if problem.kind == "binary":
        title = f"Positive class: {problem.classes.names[problem.positive]}"
        summary.append(View(title, [*rates, "specificity"]))
    last = ["fp", "fn"] if problem.kind == "multilabel" else ["specificity"]
    return Display(
        title=f"{TITLES[problem.kind]} classification",
        notes=[size, *problem.notes, _reading(problem, options)],
        summary=summary,
        class_views=[
            View("By class", ["support", *rates, *last, *ranked], ["macro", "weighted", "micro"])
        ],
        weakest_by="f1",
        compared=_compared(problem),
        compared_by_class=["recall", "precision"],
    )


def _reading(problem: Problem, options: ClassifyOptions) -> str:
    if problem.scores == "indices":
        return "Read as class indices; AUROC, AP and calibration need scores"
    rules = [f"{name} from probability {t:g}" for name, t in options.class_thresholds.items()]
    if (
        options.threshold is not None
        or problem.kind == "multilabel"
        or (problem.predictions.ndim == 1 and not rules)
    ):
        rules.append(
            f"positive from probability {0.5 if options.threshold is None else options.threshold:g}"
        )
    else:
        rules.append("else the top score decides" if rules else "the top score decides")
    return f"Read as {problem.scores}; {', '.join(rules)}"
