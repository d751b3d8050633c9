"""Sequences with a class for each token. Each token becomes an example."""

from evalkit.tasks.classification.load.values import ExampleValues
from evalkit.tasks.classification.options import ClassifyOptions


def flatten_tokens(preds: ExampleValues, truth: ExampleValues, options: ClassifyOptions) -> bool:
    """If the truth is (sequences, tokens), give each token a row. Return whether it was."""
    labels = truth.values
    if labels.ndim != 2 or labels.shape[1] < 2:
        return False
    if options.multilabel or truth.columns or truth.is_text:
        return False

    outputs = preds.values
    if outputs.ndim == 3 and outputs.shape[:2] != labels.shape == outputs.shape[::2]:
        outputs = outputs.swapaxes(1, 2)  # the classes came second, as for torch's cross entropy
    are_scores = outputs.ndim == 3 and outputs.shape[:2] == labels.shape and outputs.shape[2] > 1
    are_indices = (
        outputs.shape == labels.shape
        and {outputs.dtype.kind, labels.dtype.kind} <= {"i", "u"}
        and options.ignore_index is not None
        and (labels[labels != options.ignore_index] > 1).any()
    )
    if not (are_scores or are_indices):
        return False

    preds.values = outputs.reshape(labels.size, *outputs.shape[2:])
    truth.values = labels.ravel()
    for side in (preds, truth):
        if side.ids:
            side.ids = [f"{key}#{n}" for key in side.ids for n in range(labels.shape[1])]
    return True
