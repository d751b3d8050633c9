"""The batches and outputs of a model that gives each pixel a class."""

from collections.abc import Mapping
from typing import Any

import torch

from evalkit.api.loaders.convention import EXAMPLE_KEYS, Convention
from evalkit.compute.resize import resized_scores
from evalkit.errors import InputError

OUTPUT_KEYS = ("out", "logits")


class SegmenterConvention(Convention):
    """The targets are label maps, and the output has a score for each class and pixel."""

    form = "A batch is (images, label maps), or a dict of the model's arguments and 'labels'."
    id_keys = (*EXAMPLE_KEYS, "image_id")
    other_truth_keys = ("mask", "masks")

    def prepared(self, inputs: Any, truth: Any) -> tuple[Any, Any]:
        targets = truth if isinstance(truth, list | tuple) else [truth]
        if any(isinstance(target, Mapping) for target in targets):
            fix = "For instance masks, call evaluate_detector with masks=True."
            raise InputError("a batch's targets are dicts, not label maps.", fix=fix)
        return inputs, truth

    def predictions(self, output: Any, inputs: Any, truth: Any) -> Any:
        logits = getattr(output, "logits", None)
        if torch.is_tensor(logits):
            return _upsampled(logits, inputs, truth)
        scores = output
        if isinstance(output, Mapping):
            scores = next((output[key] for key in OUTPUT_KEYS if key in output), None)
        if not torch.is_tensor(scores):  # a tuple may be of images, of scales or of heads
            raise InputError(
                f"the model returns a {type(output).__name__} without 'out' or 'logits'.",
                fix="Pass postprocess=, a function of the output and the batch that returns the "
                "scores or the label maps.",
            )
        return scores


def _upsampled(logits: torch.Tensor, inputs: Any, truth: Any) -> Any:
    """Scale Hugging Face's logits, which cover the input on a coarser grid, to its size.

    Labels of another size than the input may have been cropped or padded. That case is left to
    the option `resize`.
    """
    images = inputs.get("pixel_values") if isinstance(inputs, Mapping) else inputs
    size = _size(images)
    is_coarser = logits.ndim == 4 and len(size) == 2 and _size(logits) != size
    if is_coarser and all(_size(labels) == size for labels in truth):
        return [resized_scores(scores, size) for scores in logits]
    return logits


def _size(values: Any) -> tuple[int, ...]:
    return tuple(getattr(values, "shape", ())[-2:])
