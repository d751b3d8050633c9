"""What Hugging Face's Trainer predicts: an `EvalPrediction` or a `PredictionOutput`."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from evalkit.errors import InputError
from evalkit.io import tensors

PADDING = -100  # the label that transformers' losses skip, and that the Trainer pads with
LEAST_VOCABULARY = 50  # fewer classes are taken for tags, never for a language model's tokens
CHANCE_MATCHES = 10  # so many predictions may fit the neighbouring token in any model

Batch = tuple[np.ndarray, np.ndarray]  # the predictions and the truth


class TrainerOutput(NamedTuple):
    """Batches, as the Trainer leaves them with `eval_do_concat_batches=False`."""

    predictions: list[np.ndarray]
    label_ids: list[np.ndarray]

    @classmethod
    def of(cls, batches: Sequence[Batch]) -> "TrainerOutput":
        """Split the batches into their two sides."""
        return cls([preds for preds, _ in batches], [truth for _, truth in batches])


def as_examples(output: Any, name: str, given: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Return the output's predictions and labels as arrays that `classify` reads.

    `given` are the user's options. Padding is marked with their `ignore_index`, or else PADDING.
    """
    batches = TrainerOutput.of(batches_of(output, name, given.get("pred_key")))
    preds = _joined(batches.predictions, name)
    truth = _joined(batches.label_ids, name)
    if not given.get("multilabel"):
        preds, truth = _one_class_each(preds, truth, name, given.get("scores"))
    ignored = given.get("ignore_index", PADDING)
    if ignored != PADDING:
        truth = np.where(truth == PADDING, np.int64(ignored), truth)
    return {"predictions": preds, "labels": truth}


def batches_of(output: Any, name: str, key: str | None) -> list[Batch]:
    """Return the output's batches on the host, without the model's other outputs.

    `key` chooses the scores among those outputs, by name or by position.
    """
    preds = output.predictions
    truth = output.label_ids
    if preds is None or truth is None:
        fix = "Give the data set labels, and name them in TrainingArguments(label_names=...)."
        raise InputError("it lacks predictions or labels.", file=name, fix=fix)
    is_in_batches = isinstance(truth, list) and truth and not np.isscalar(truth[0])
    if not is_in_batches:
        return [_batch(preds, truth, name, key)]
    if len(preds) != len(truth):
        raise InputError("its predictions and labels differ in length.", file=name)
    return [
        _batch(outputs, labels, name, key) for outputs, labels in zip(preds, truth, strict=True)
    ]


def _batch(outputs: Any, labels: Any, name: str, key: str | None) -> Batch:
    if isinstance(labels, tuple | Mapping):
        raise InputError(
            "it has several labels for an example, as in question answering or detection.",
            file=name,
            fix="Give one head's scores and labels to classify, as preds= and truth=. For a "
            "detector, call evaluate_detector.",
        )
    truth = tensors.as_array(labels, name)
    is_list_of_arrays = isinstance(outputs, list) and outputs and hasattr(outputs[0], "shape")
    if isinstance(outputs, tuple) or is_list_of_arrays:
        scores = _scores_among(outputs, truth.shape, name, key)
    else:
        scores = tensors.pick(outputs, name, labels=False, key=key, both=False)
    return np.atleast_1d(tensors.as_array(scores, name)), np.atleast_1d(truth)


def _scores_among(
    outputs: Sequence[Any], truth_shape: tuple[int, ...], name: str, key: str | None
) -> Any:
    """Return the output at position `key`; or else the first, if only its shape fits the truth."""
    shapes = [tuple(getattr(output, "shape", ())) for output in outputs]
    fitting = [n for n, shape in enumerate(shapes) if truth_shape in (shape, shape[:-1])]
    if key is None and fitting == [0]:
        return outputs[0]
    if key and key.isdecimal() and int(key) < len(outputs):
        return outputs[int(key)]
    listed = ", ".join(f"{n}: {shape or 'no array'}" for n, shape in enumerate(shapes))
    raise InputError(
        f"it is not clear which of the model's outputs ({listed}) scores labels of shape "
        f"{truth_shape}.",
        file=name,
        fix="Give its position, as pred_key='0'.",
    )


def _joined(batches: list[np.ndarray], name: str) -> np.ndarray:
    """Concatenate the batches. Sequences are padded to the longest, as the Trainer would do."""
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


def _one_class_each(preds: np.ndarray, truth: np.ndarray, name: str, scores: str | None) -> Batch:
    """Prepare a truth that has a class for each token. Any other is returned as it is."""
    if truth.ndim != 2 or truth.shape[1] == 1:
        return preds, truth
    if preds.shape[:2] != truth.shape:
        raise InputError(
            f"its predictions have the shape {preds.shape}, and its labels {truth.shape}.",
            file=name,
            fix="Each label needs one prediction. Generated text cannot be scored as classes.",
        )
    if preds.ndim == 2 and not _are_tokens(preds, truth, name, scores):
        return preds, truth
    is_token = truth != PADDING
    if is_token.any() and not is_token.all():
        # The padding must not decide whether the scores are logits or probabilities.
        first_token = np.unravel_index(is_token.argmax(), is_token.shape)
        preds = preds.copy()
        preds[~is_token] = preds[first_token]
    _refuse_language_model(preds, truth, name)
    if preds.ndim == 3 and preds.shape[2] > 1:
        return preds, truth
    return preds.ravel(), truth.ravel()


def _are_tokens(preds: np.ndarray, truth: np.ndarray, name: str, scores: str | None) -> bool:
    """Whether two arrays of the same shape hold one class for each token."""
    are_integers = preds.dtype.kind != "f"
    if scores == "indices" or (are_integers and truth.max() > 1):
        return True
    if are_integers or (truth == PADDING).any():
        raise InputError(
            f"its predictions and labels both have the shape {truth.shape}, so they could be "
            "tokens or multi-label.",
            file=name,
            fix="Pass multilabel=True; or scores='indices' for the class of each token. Scores of "
            "tokens have a third axis.",
        )
    return False


def _refuse_language_model(preds: np.ndarray, truth: np.ndarray, name: str) -> None:
    """Refuse predictions that are one token ahead of the truth, or one behind.

    A causal model's loss shifts the labels by one token, and the Trainer's labels are not shifted.
    """
    are_scores = preds.ndim == 3
    vocabulary = preds.shape[2] if are_scores else truth.max()
    if vocabulary < LEAST_VOCABULARY:
        return
    decisions = preds.argmax(axis=2) if are_scores else preds
    is_token = truth != PADDING
    are_neighbours = is_token[:, :-1] & is_token[:, 1:]
    fit_same = (decisions == truth)[is_token].sum()
    fit_next = (decisions[:, :-1] == truth[:, 1:])[are_neighbours].sum()
    fit_previous = (decisions[:, 1:] == truth[:, :-1])[are_neighbours].sum()
    if max(fit_next, fit_previous) > 2 * fit_same + CHANCE_MATCHES:
        raise InputError(
            "its predictions fit the neighbouring token far better than their own, as a language "
            "model's do.",
            file=name,
            fix="Align them. For a causal model, call classify(preds=logits[:, :-1], "
            "truth=labels[:, 1:], ignore_index=-100).",
        )
