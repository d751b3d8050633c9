"""The batches and outputs of a detector, by torchvision's conventions."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from evalkit.api.loaders.convention import EXAMPLE_KEYS, Convention
from evalkit.errors import InputError
from evalkit.io.batches import on_host

NO_OBJECTS = {"boxes": np.zeros((0, 4)), "labels": np.zeros(0, int), "masks": [], "keypoints": []}


class DetectorConvention(Convention):
    """The targets and the output have a dict for each image."""

    form = (
        "A batch is (images, targets), with a dict of boxes and labels for each image. Give the "
        "DataLoader collate_fn=lambda batch: tuple(zip(*batch))."
    )
    id_keys = (*EXAMPLE_KEYS, "image_id")

    def prepared(self, inputs: Any, truth: Any) -> tuple[Any, Any]:
        if not _is_per_image(truth):
            raise InputError("a batch's targets are not a dict for each image.", fix=self.form)
        if any(map(_is_for_training, truth)):
            raise InputError(
                "the targets are made for training, as by an image processor: they are "
                "rescaled, and lack the crowds.",
                fix="Give the original boxes and labels, and process only the images.",
            )
        if isinstance(inputs, tuple):
            inputs = list(inputs)
        return inputs, [_completed(target) for target in truth]

    def ids(self, batch: Any, truth: Any) -> Any:
        if truth and all(target.get("image_id") is not None for target in truth):
            return [target["image_id"] for target in truth]
        return super().ids(batch, truth)

    def predictions(self, output: Any, inputs: Any, truth: Any) -> Any:
        if isinstance(output, tuple) and len(output) == 2 and _is_per_image(output[1]):
            return output[1]  # in TorchScript, torchvision's models return (losses, detections)
        if not _is_per_image(output):
            raise InputError(
                f"the model returns a {type(output).__name__}, not a dict for each image.",
                fix="Pass postprocess=, a function of the output and the batch that returns a "
                "list of dicts with boxes, labels and scores.",
            )
        return output


def _completed(target: Mapping[str, Any]) -> Mapping[str, Any]:
    """torchvision's wrapper of CocoDetection gives an image without objects only its id."""
    if set(target) == {"image_id"}:
        return NO_OBJECTS | dict(target)
    return target


def _is_for_training(target: Mapping[str, Any]) -> bool:
    """Whether Hugging Face or DETR's code made the target, whose boxes are then fractions."""
    if "labels" not in target:
        return "class_labels" in target
    if "orig_size" not in target:
        return False
    boxes = on_host(target.get("boxes", ()))
    return bool(np.size(boxes) and np.max(boxes) <= 1)


def _is_per_image(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(entry, Mapping) for entry in value)
