"""From a model's output to a prediction for each picture. An output of no known form is refused."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from evalkit.errors import InputError, counted, short_list
from evalkit.inference.batches import Stack
from evalkit.inference.label_maps import label_map_of
from evalkit.inference.objects import OBJECT_KEYS, found_objects
from evalkit.inference.pictures import PictureFile
from evalkit.inference.predictions import ClassScores, Prediction, UnusualAnswer, check_class_count
from evalkit.inference.processing import ChosenProcessing
from evalkit.inference.regions import InputRegion, RegionFinder
from evalkit.models.runnable import pixels_of
from evalkit.models.user_code import users_code

SCORE_KEYS = ("logits", "out")  # of Hugging Face, and of torchvision's segmenters
INDEX_DTYPES = (torch.int64, torch.int32)  # quantised scores have narrower types
POSTPROCESS_FIX = (
    "Define postprocess(output) in the model's file, or in one that --postprocess names. It "
    "returns scores (N, classes), maps (N, classes, H, W), or for each picture a dict of boxes "
    "(xyxy), scores and labels."
)


class OutputReader:
    """Reads the outputs of one model."""

    def __init__(
        self, processing: ChosenProcessing, pictures: Sequence[PictureFile], model_file: str
    ) -> None:
        self._processing = processing
        self._pictures = pictures
        self._model_file = model_file
        self._regions = RegionFinder(processing)
        postprocess = processing.postprocess
        self._postprocess_takes_sizes = bool(postprocess and takes_sizes(postprocess.value))

    def predictions(self, output: Any, stack: Stack) -> list[Prediction]:
        """The prediction for each picture of the stack, from the model's output for it."""
        output = self._postprocessed(output, stack)
        count = len(stack.positions)
        answers = _for_each_picture(output, count)
        if answers is None:
            problem = (
                f"for {counted(count, 'picture')} it gives {_described(output)}, which is no form "
                "that evalkit knows."
            )
            raise InputError(problem, file=self._model_file, fix=POSTPROCESS_FIX)
        predictions = []
        for row, position in enumerate(stack.positions):
            try:
                predictions.append(self._prediction(answers[row], stack, row))
            except UnusualAnswer as error:
                problem = f"the prediction for {self._pictures[position].path} {error.problem}"
                fix = error.fix or POSTPROCESS_FIX
                raise InputError(problem, file=self._model_file, fix=fix) from None
        return predictions

    def _postprocessed(self, output: Any, stack: Stack) -> Any:
        postprocess = self._processing.postprocess
        if postprocess is None:
            return output
        fix = (
            "It takes the model's output for a batch, and may take each picture's (height, width)."
        )
        with users_code(self._model_file, postprocess.origin, fix):
            if self._postprocess_takes_sizes:
                return postprocess.value(output, [form.size for form in stack.forms])
            return postprocess.value(output)

    def _prediction(self, answer: Any, stack: Stack, row: int) -> Prediction:
        names = self._processing.names
        if isinstance(answer, Mapping):
            return found_objects(answer, self._region(stack, row), names)
        if answer.is_floating_point() and not answer.isfinite().all():
            raise UnusualAnswer.not_finite()
        if answer.ndim < 2 or answer.numel() == len(answer):
            return _class_scores(answer.reshape(-1), names)
        return label_map_of(answer, self._region(stack, row), names)

    def _region(self, stack: Stack, row: int) -> InputRegion:
        form = stack.forms[row]
        if self._postprocess_takes_sizes:  # it has put the predictions back on the picture
            return InputRegion.filling(form.size, form.size)
        return self._regions.region_of(form, pixels_of(stack.inputs)[row])


def takes_sizes(postprocess: Any) -> bool:
    """Whether the function needs a second argument."""
    try:
        inspect.signature(postprocess).bind("output")
    except TypeError:
        return True
    except ValueError:  # a built-in function, such as torch.sigmoid, has no signature
        return False
    return False


def _for_each_picture(output: Any, count: int) -> Any:
    """A tensor or a dict of objects for each picture, or None if the output has another form."""
    if isinstance(output, Mapping) and all(key in output for key in OBJECT_KEYS):
        return _objects_of_batch(output, count)
    if isinstance(output, Mapping) and "pred_boxes" not in output:
        output = next((output[key] for key in SCORE_KEYS if key in output), None)
    elif isinstance(output, tuple) and len(output) == 2 and isinstance(output[0], dict):
        output = output[1]  # in TorchScript, torchvision's detectors return (losses, detections)
    elif isinstance(output, tuple) and len(output) == 1:
        output = output[0]

    if isinstance(output, np.ndarray | torch.Tensor):
        answers = _as_tensor(output)
        return answers if answers.shape[:1] == (count,) else None
    if not isinstance(output, list) or len(output) != count:
        return None
    if all(isinstance(answer, Mapping) for answer in output):
        return output
    if all(isinstance(answer, np.ndarray | torch.Tensor) for answer in output):
        return list(map(_as_tensor, output))
    return None


def _objects_of_batch(output: Mapping[str, Any], count: int) -> list[Mapping[str, Any]] | None:
    """Split arrays that have a batch axis. An export for one picture may have none."""
    scores = output["scores"]
    if getattr(scores, "ndim", None) == 1:
        return [output] if count == 1 else None
    arrays = {key: value for key, value in output.items() if _has_length(value, count)}
    return [{key: value[row] for key, value in arrays.items()} for row in range(count)]


def _has_length(value: Any, length: int) -> bool:
    if isinstance(value, list):
        return len(value) == length
    return getattr(value, "shape", ())[:1] == (length,)


def _as_tensor(values: Any) -> torch.Tensor:
    tensor = torch.as_tensor(values)
    return tensor.dequantize() if tensor.is_quantized else tensor


def _class_scores(scores: torch.Tensor, names: dict[int, str]) -> ClassScores:
    if scores.dtype in INDEX_DTYPES:
        raise UnusualAnswer("holds class numbers, and not a score for each class.")
    check_class_count(len(scores), names)
    return ClassScores(scores.float().cpu().numpy().copy())  # a view would keep the whole output


def _described(output: Any) -> str:
    if hasattr(output, "shape"):
        return f"a tensor of shape {tuple(output.shape)}"
    if isinstance(output, Mapping):
        return f"a dict of {short_list(list(output))}"
    if isinstance(output, list | tuple):
        return f"a {type(output).__name__} of {len(output)}"
    return f"a {type(output).__name__}"
