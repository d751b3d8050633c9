"""Read and evaluate a classifier's outputs."""

from typing import get_args

from evalkit.analysis.plan import Plan
from evalkit.api import values
from evalkit.api.assess import assess
from evalkit.api.values import Options
from evalkit.core import formula
from evalkit.core.evidence import Evaluated
from evalkit.core.runtime import Runtime
from evalkit.core.sources import Source
from evalkit.readers.examples import Reading, read_examples
from evalkit.tasks.classification import metrics
from evalkit.tasks.classification.evaluate import evaluate
from evalkit.tasks.classification.options import ClassifyOptions, ScoreKind
from evalkit.tasks.classification.problem import interpret


def evaluate_examples(
    predictions: list[Source], labels: Source | None, given: Options, plan: Plan, runtime: Runtime
) -> Evaluated:
    options = task_options(given)
    reading = Reading(
        positive=options.positive,
        **values.given(
            given, "names", "pred_key", "label_key", "id_key", "multilabel", "labels_are_named"
        ),
    )
    plan.refuse_idle_images(given.get("images"))

    def score(sources: list[Source]) -> Evaluated:
        problem = interpret(read_examples(sources, labels, reading, runtime), options)
        if sources is predictions:
            overall = metrics.overall_formulas(problem, options)
            plan.check_metrics(
                formula.names(overall), formula.names(metrics.class_formulas(options))
            )
            plan.check_classes(problem.classes)
        return runtime.compute(lambda xp: evaluate(xp, problem, options, runtime))

    return assess(plan, runtime, lambda: score(predictions), score, predictions)


def task_options(given: Options) -> ClassifyOptions:
    values.check_choice(given, "scores", get_args(ScoreKind))
    threshold, class_thresholds = values.by_class(given.get("threshold"), "threshold")
    return ClassifyOptions(
        top_k=values.whole_numbers(given.get("top_k"), "top_k"),
        threshold=threshold,
        class_thresholds=class_thresholds,
        positive=None if given.get("positive") is None else str(given["positive"]),
        **values.given(given, "multilabel", "scores", "beta", "ignore_index"),
    )
