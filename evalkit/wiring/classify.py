"""Read and evaluate a classifier's outputs."""

from typing import get_args

from evalkit.analysis.metric import metric_names
from evalkit.analysis.plan import AnalysisPlan
from evalkit.analysis.samples import TaskResult
from evalkit.compute.runtime import Runtime
from evalkit.io.sources import Source
from evalkit.tasks.classification import metrics
from evalkit.tasks.classification.data import interpret
from evalkit.tasks.classification.evaluate import evaluate
from evalkit.tasks.classification.load.examples import ExampleReading, read_examples
from evalkit.tasks.classification.options import ClassifyOptions, ScoreKind
from evalkit.wiring import values
from evalkit.wiring.assess import assess
from evalkit.wiring.values import Options


def evaluate_examples(
    predictions: list[Source],
    labels: Source | None,
    given: Options,
    plan: AnalysisPlan,
    runtime: Runtime,
) -> TaskResult:
    options = task_options(given)
    reading = ExampleReading(
        positive=options.positive,
        **values.given(
            given, "names", "pred_key", "label_key", "id_key", "multilabel", "labels_are_named"
        ),
    )
    plan.refuse_idle_images(given.get("images"))

    def score(sources: list[Source]) -> TaskResult:
        problem = interpret(read_examples(sources, labels, reading, runtime), options)
        if sources is predictions:
            overall = metrics.overall_metrics(problem, options)
            plan.check_metrics(metric_names(overall), metric_names(metrics.class_metrics(options)))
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
