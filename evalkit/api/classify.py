"""Read and evaluate a classifier's outputs."""

from evalkit.core.examples import Examples
from evalkit.core.report import Report
from evalkit.core.runtime import Runtime
from evalkit.readers import arrays
from evalkit.readers.names import read_names
from evalkit.tasks.classification.evaluate import evaluate
from evalkit.tasks.classification.options import ClassifyOptions
from evalkit.tasks.classification.problem import interpret


def read_examples(
    predictions: str,
    labels: str | None,
    *,
    names: str | None = None,
    pred_key: str | None = None,
    label_key: str | None = None,
) -> Examples:
    """Without a file of labels, the predictions' file holds both."""
    class_names = {} if names is None else read_names(names)
    both = labels is None
    labels = labels or predictions
    held = arrays.load(predictions)
    held_labels = held if both else arrays.load(labels)
    return Examples(
        arrays.as_array(
            arrays.pick(held, predictions, labels=False, key=pred_key, both=both), predictions
        ),
        arrays.as_array(
            arrays.pick(held_labels, labels, labels=True, key=label_key, both=both), labels
        ),
        predictions,
        labels,
        class_names,
    )


def classify(examples: Examples, options: ClassifyOptions, runtime: Runtime) -> Report:
    problem = interpret(examples, options)
    return runtime.compute(lambda xp: evaluate(xp, problem, options, runtime))
