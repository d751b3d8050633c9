"""Read and evaluate a classifier's outputs."""

from msgspec import Struct

from evalkit.analysis.plan import Plan
from evalkit.api.assess import assess
from evalkit.core import formula
from evalkit.core.evidence import Evaluated
from evalkit.core.examples import Examples
from evalkit.core.report import Report
from evalkit.core.runtime import Runtime
from evalkit.readers import arrays, batches
from evalkit.readers.names import read_names
from evalkit.tasks.classification import metrics
from evalkit.tasks.classification.evaluate import evaluate
from evalkit.tasks.classification.options import ClassifyOptions
from evalkit.tasks.classification.problem import interpret


class Reading(Struct, frozen=True, kw_only=True):
    """The options that say how to read the files."""

    names: str | None = None
    pred_key: str | None = None
    label_key: str | None = None


def read_examples(
    predictions: str, labels: str | None, reading: Reading, multilabel: bool
) -> Examples:
    """Without a file of labels, the predictions' file holds both."""
    names = {} if reading.names is None else read_names(reading.names)
    both, labels = labels is None, labels or predictions
    held = arrays.load(predictions)
    in_order = both and not (reading.pred_key or reading.label_key or arrays.has_names(held))
    sides = (batches.split_pair(held, predictions) if in_order else None) or (
        arrays.pick(held, predictions, labels=False, key=reading.pred_key, both=both),
        arrays.pick(
            held if both else arrays.load(labels),
            labels,
            labels=True,
            key=reading.label_key,
            both=both,
        ),
    )
    scores, true, notices = batches.as_arrays(sides, (predictions, labels), multilabel)
    return Examples(scores, true, predictions, labels, names, notices)


def classify(
    predictions: str,
    labels: str | None,
    reading: Reading,
    options: ClassifyOptions,
    plan: Plan,
    runtime: Runtime,
) -> Report:
    def score(path: str) -> Evaluated:
        problem = interpret(read_examples(path, labels, reading, options.multilabel), options)
        if path == predictions:
            overall, per_class = (
                metrics.overall_formulas(problem, options),
                metrics.class_formulas(options),
            )
            plan.check_metrics(formula.names(overall), formula.names(per_class))
            plan.check_classes(problem.classes)
        return runtime.compute(lambda xp: evaluate(xp, problem, options, runtime))

    return assess(plan, runtime, lambda: score(predictions), score)
