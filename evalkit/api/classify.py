"""Read and evaluate a classifier's outputs."""

from evalkit.analysis.plan import Plan
from evalkit.api.assess import assess
from evalkit.core import formula
from evalkit.core.evidence import Evaluated
from evalkit.core.report import Report
from evalkit.core.runtime import Runtime
from evalkit.readers.examples import Reading, read_examples
from evalkit.tasks.classification import metrics
from evalkit.tasks.classification.evaluate import evaluate
from evalkit.tasks.classification.options import ClassifyOptions
from evalkit.tasks.classification.problem import interpret


def classify(
    predictions: str,
    labels: str | None,
    reading: Reading,
    options: ClassifyOptions,
    plan: Plan,
    runtime: Runtime,
) -> Report:
    def score(path: str) -> Evaluated:
        problem = interpret(read_examples(path, labels, reading), options)
        if path == predictions:
            overall, per_class = (
                metrics.overall_formulas(problem, options),
                metrics.class_formulas(options),
            )
            plan.check_metrics(formula.names(overall), formula.names(per_class))
            plan.check_classes(problem.classes)
        return runtime.compute(lambda xp: evaluate(xp, problem, options, runtime))

    return assess(plan, runtime, lambda: score(predictions), score)
