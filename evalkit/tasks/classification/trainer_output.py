"""What Hugging Face's Trainer predicts: an `EvalPrediction` or a `PredictionOutput`."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from evalkit.errors import InputError
from evalkit.io import tensors

PADDING = -100  # the label that transformers' losses skip, and that the Trainer pads with
LEAST_VOCABULARY = 50  # fewer classes are taken for tags, never for a language model's tokens
Batch = tuple[np.ndarray, np.ndarray]  # predictions and labels


class TrainerOutput(NamedTuple):
    """Batches, as the Trainer leaves them with `eval_do_concat_batches=False`."""

    predictions: list[np.ndarray]
    label_ids: list[np.ndarray]

    @classmethod
    def of(cls, batches: Sequence[Batch]) -> "TrainerOutput":
        return cls([batch[0] for batch in batches], [batch[1] for batch in batches])


def as_examples(output: Any, name: str, given: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Predictions and labels, to be read with the `ignore_index` that is `given`, or PADDING."""
    batches = TrainerOutput.of(batches_of(output, name, given.get("pred_key")))
    predictions, labels = (_joined(side, name) for side in batches)
    if not given.get("multilabel"):
        predictions, labels = _one_class_each(predictions, labels, name, given.get("scores"))
    if (ignored := given.get("ignore_index", PADDING)) != PADDING:
        labels = np.where(labels == PADDING, np.int64(ignored), labels)
    return {"predictions": predictions, "labels": labels}


def batches_of(output: Any, name: str, key: str | None) -> list[Batch]:
    """On the host, and without the model's other outputs. `key` is a position among those."""
    predictions, labels = output.predictions, output.label_ids
    if predictions is None or labels is None:
        fix = "Give the data set labels, and name them in TrainingArguments(label_names=...)."
        raise InputError("it lacks predictions or labels.", file=name, fix=fix)
    if isinstance(labels, list) and labels and not np.isscalar(labels[0]):
        if len(predictions) != len(labels):
            raise InputError("its predictions and labels differ in length.", file=name)
        return [_batch(*pair, name, key) for pair in zip(predictions, labels, strict=True)]
    return [_batch(predictions, labels, name, key)]


def _batch(outputs: Any, labels: Any, name: str, key: str | None) -> Batch:
    if isinstance(labels, tuple | Mapping):
        raise InputError(
            "it has several labels for an example, as in question answering or detection.",
            file=name,
            fix="Give one head's scores and labels to classify, as preds= and truth=. For a "
            "detector, call evaluate_detector.",
        )
    labels = tensors.as_array(labels, name)
    is_list = isinstance(outputs, list) and outputs and hasattr(outputs[0], "shape")
    if isinstance(outputs, tuple) or is_list:
        outputs = _scores_among(outputs, labels.shape, name, key)
    else:
        outputs = tensors.pick(outputs, name, labels=False, key=key, both=False)
    return np.atleast_1d(tensors.as_array(outputs, name)), np.atleast_1d(labels)


def _scores_among(outputs: Sequence[Any], due: tuple[int, ...], name: str, key: str | None) -> Any:
    """The first output, where no other has a shape that fits the labels' as well."""
    shapes = [tuple(getattr(output, "shape", ())) for output in outputs]
    fitting = [n for n, shape in enumerate(shapes) if due in (shape, shape[:-1])]
    if key is None and fitting == [0]:
        return outputs[0]
    if key and key.isdecimal() and int(key) < len(outputs):
        return outputs[int(key)]
    listed = ", ".join(f"{n}: {shape or 'no array'}" for n, shape in enumerate(shapes))
    raise InputError(
        f"it is not clear which of the model's outputs ({listed}) scores labels of shape {due}.",
        file=name,
        fix="Give its position, as pred_key='0'.",
    )


def _joined(batches: list[np.ndarray], name: str) -> np.ndarray:
    """Sequences are padded to the longest, as the Trainer does when it joins them itself."""
    if len(batches) == 1:
        return batches[0]
    if all(batch.ndim > 1 for batch in batches):
        longest = max(batch.shape[1] for batch in batches)
        batches = [_padded(batch, longest) for batch in batches]
    return tensors.join_batches(batches, name)


def _padded(batch: np.ndarray, length: int) -> np.ndarray:
    if batch.shape[1] == length:
        return batch
    padding = np.full((len(batch), length - batch.shape[1], *batch.shape[2:]), PADDING, np.int8)
    return np.concatenate([batch, padding], axis=1)


def _one_class_each(
    predictions: np.ndarray, labels: np.ndarray, name: str, scores: str | None
) -> Batch:
    """Tell tokens from labels with a column for each class, when multilabel was not given."""
    if labels.ndim != 2 or labels.shape[1] == 1:
        return predictions, labels
    if predictions.shape[:2] != labels.shape:
        raise InputError(
            f"its predictions have the shape {predictions.shape}, and its labels {labels.shape}.",
            file=name,
            fix="Each label needs one prediction. Generated text cannot be scored as classes.",
        )
    kept = labels != PADDING
    if predictions.ndim == 2 and not _are_tokens(predictions, labels, name, scores):
        return predictions, labels
    if kept.any() and not kept.all():
        # What was padded must not decide whether the scores are logits or probabilities.
        predictions = predictions.copy()
        predictions[~kept] = predictions[np.unravel_index(kept.argmax(), kept.shape)]
    _refuse_language_model(predictions, labels, name)
    if predictions.ndim == 3 and predictions.shape[2] > 1:
        return predictions, labels
    return predictions.ravel(), labels.ravel()


def _are_tokens(predictions: np.ndarray, labels: np.ndarray, name: str, scores: str | None) -> bool:
    """Whether two arrays of the same shape hold one class for each token."""
    are_whole = predictions.dtype.kind != "f"
    if scores == "indices" or (are_whole and labels.max() > 1):
        return True
    if are_whole or (labels == PADDING).any():
        raise InputError(
            f"its predictions and labels both have the shape {labels.shape}, so they could be "
            "tokens or multi-label.",
            file=name,
            fix="Pass multilabel=True; or scores='indices' for the class of each token. Scores of "
            "tokens have a third axis.",
        )
    return False


def _refuse_language_model(predictions: np.ndarray, labels: np.ndarray, name: str) -> None:
    """A causal model's loss shifts the labels by one token; the Trainer's are not shifted."""
    are_scores = predictions.ndim == 3
    if (predictions.shape[2] if are_scores else labels.max()) < LEAST_VOCABULARY:
        return
    chosen = predictions.argmax(axis=2) if are_scores else predictions
    kept = labels != PADDING
    pairs = kept[:, :-1] & kept[:, 1:]
    ahead, behind = chosen[:, :-1] == labels[:, 1:], chosen[:, 1:] == labels[:, :-1]
    aligned = (chosen == labels)[kept].sum()
    if max(ahead[pairs].sum(), behind[pairs].sum()) > 2 * aligned + 10:
        raise InputError(
            "its predictions fit the neighbouring token far better than their own, as a language "
            "model's do.",
            file=name,
            fix="Align them. For a causal model, call classify(preds=logits[:, :-1], "
            "truth=labels[:, 1:], ignore_index=-100).",
        )
