"""Where a run's preprocessing, postprocessing and class names come from. Nothing is guessed.

An option comes first, then whatever --preprocess names, and then the model itself.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from evalkit.errors import InputError, short_repr
from evalkit.inference.options import PredictOptions
from evalkit.inference.steps import PRESETS, ListedSteps
from evalkit.io.classes.names import read_names
from evalkit.io.source import Source
from evalkit.models.importing import import_file
from evalkit.models.libraries import hub, ultralytics_model
from evalkit.models.model import Model, Processing, Supplied
from evalkit.models.python_file import processing_in
from evalkit.models.recognition import is_hub_name

NO_PREPROCESSING = (
    "Pass the steps it was trained with, as --preprocess resize=256,crop=224,normalize=imagenet, "
    "or --preprocess none for plain RGB from 0 to 1. Or define preprocess(image) in its Python "
    "file, which takes a PIL image and returns a tensor. For an export, name the file or the "
    "Hugging Face or timm model that it was made from, as --preprocess model.py."
)


class ChosenProcessing(NamedTuple):
    """The steps of a run, with the names read."""

    preprocess: Supplied
    postprocess: Supplied | None
    names: dict[int, str]  # empty if the classes have only numbers
    names_from: str | None
    takes_deep_pixels: bool  # only a user's function can know what 16-bit values mean


def with_recorded_processing(model: Model) -> Model:
    """The model with the processing that its exporter recorded, in the file or beside it."""
    metadata = ultralytics_model.export_metadata(model)
    if metadata:
        return ultralytics_model.as_export(model, metadata)
    if model.kind == "onnx":
        return replace(model, processing=hub.processing_beside(model.file))
    return model


def choose_processing(model: Model, options: PredictOptions) -> ChosenProcessing:
    """Decide on each step. A model whose preprocessing is unknown is refused."""
    given = _given_processing(options)
    _refuse_replacing(model, given)
    processing = given.over(model.processing)
    preprocess = processing.preprocess
    if preprocess is None:
        problem = "it does not say how to prepare a picture, and a guess would give wrong results."
        raise InputError(problem, file=model.file, fix=NO_PREPROCESSING)
    for step in filter(None, (preprocess, processing.postprocess)):
        if not callable(step.value):
            problem = f"{step.origin} is {short_repr(step.value)}, and not a function."
            raise InputError(problem, fix="Make it a function, or rename it.")
    is_evalkits = getattr(preprocess.value, "__module__", "").startswith("evalkit.")
    return ChosenProcessing(
        preprocess,
        processing.postprocess,
        class_names(processing.names),
        names_from=processing.names.origin if processing.names else None,
        takes_deep_pixels=not is_evalkits,
    )


def class_names(supplied: Supplied | None) -> dict[int, str]:
    """The names by index, in that order."""
    if supplied is None:
        return {}
    value = supplied.value
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, str) or not isinstance(value, Sequence | Mapping) or not value:
        problem = f"{supplied.origin} is {short_repr(value)}, and not a list of class names."
        raise InputError(problem, fix="Make it a list, or pass --names.")
    return dict(sorted(read_names(value).items()))


def _given_processing(options: PredictOptions) -> Processing:
    names = None
    if options.names is not None:
        origin = options.names.display_name if isinstance(options.names, Source) else "--names"
        names = Supplied(read_names(options.names), origin)
    named = Processing(postprocess=_given_postprocess(options.postprocess), names=names)
    return named.over(_named_by_preprocess(options.preprocess))


def _named_by_preprocess(value: Any) -> Processing:
    """A function, a list of steps, or all the processing of a Python file or a library's model."""
    if value is None:
        return Processing()
    if callable(value):
        return Processing(_supplied_function(value))
    text = os.fspath(value)
    if text.endswith(".py"):
        processing = _processing_of_file(text)
    elif is_hub_name(text) or (os.path.isdir(text) and text not in PRESETS):
        processing = hub.read_hub_processing(text)
    else:
        steps = ListedSteps(text)
        return Processing(Supplied(steps, steps.text or "none, but RGB from 0 to 1"))
    if processing.preprocess is None:
        problem = "it has no preprocess(image) or image processor for --preprocess to take."
        raise InputError(problem, file=text, fix="Add one, or list the steps.")
    return processing


def _given_postprocess(value: Any) -> Supplied | None:
    if value is None:
        return None
    if callable(value):
        return _supplied_function(value)
    path = os.fspath(value)
    postprocess = _processing_of_file(path).postprocess
    if postprocess is None:
        raise InputError("it defines no postprocess().", file=path, fix="Add that function.")
    return postprocess


def _processing_of_file(path: str) -> Processing:
    Source(path).content()  # this refuses a file that cannot be read
    return processing_in(import_file(path), path)


def _supplied_function(function: Callable[..., Any]) -> Supplied:
    return Supplied(function, f"{getattr(function, '__name__', type(function).__name__)}()")


def _refuse_replacing(model: Model, given: Processing) -> None:
    """A library that puts boxes back on the picture relies on having prepared that picture."""
    undoes_preprocessing = model.library == "ultralytics" or (
        model.library and model.processing.postprocess and not given.postprocess
    )
    if given.preprocess and undoes_preprocessing:
        problem = "its library prepares the pictures and undoes that, so --preprocess cannot apply."
        raise InputError(problem, file=model.file, fix="Leave it out.")
