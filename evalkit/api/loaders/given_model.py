"""A model that is given by its path or name, and not as a module."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from torch import nn

from evalkit.compute.devices import device_from_environment
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError
from evalkit.inference.outputs import takes_sizes
from evalkit.inference.processing import class_names, with_recorded_processing
from evalkit.io.arguments import as_names
from evalkit.io.classes.indices import are_numbered_alike
from evalkit.io.classes.names import read_names
from evalkit.io.source import Source
from evalkit.models.importing import restoring_imports
from evalkit.models.model_file import read_model
from evalkit.models.runnable import make_runnable
from evalkit.options.values import Path


class GivenModel(NamedTuple):
    """A network to run over a loader, and what comes with it."""

    network: nn.Module
    keywords: dict[str, Any]  # for the accumulator
    postprocess: Callable[[Any, Any], Any] | None = None  # of the output and the batch


def given_model(
    model: Any, weights: Path | None, loader: Iterable[Any], keywords: Mapping[str, Any]
) -> GivenModel:
    """Load a path or a name as `predict` does. A module stays as and where it is."""
    if isinstance(loader, str | os.PathLike):
        fix = "For pictures on disk, call evalkit.predict, and then score the file that it saves."
        raise InputError("this is a path, and not a DataLoader.", file=os.fspath(loader), fix=fix)
    if not isinstance(model, str | os.PathLike):
        if weights is not None:
            raise InputError("weights apply only to a model's file.", fix="Load them yourself.")
        return GivenModel(model, dict(keywords))

    weights_path = None if weights is None else os.fspath(weights)
    with restoring_imports():
        loaded = with_recorded_processing(read_model(Source(os.fspath(model)), {}, weights_path))
    runtime = Runtime(keywords.get("device") or device_from_environment())
    network = make_runnable(loaded, runtime).network
    processing = loaded.processing
    named = _with_class_names(keywords, class_names(processing.names), loader)
    # A loader does not say how large its pictures were, so a function that asks for that is no use.
    if processing.postprocess is None or takes_sizes(processing.postprocess.value):
        return GivenModel(network, named)
    postprocess = processing.postprocess.value
    return GivenModel(network, named, lambda output, batch: postprocess(output))


def _with_class_names(
    keywords: Mapping[str, Any], model_names: dict[int, str], loader: Iterable[Any]
) -> dict[str, Any]:
    """Join the model's classes to the loader's by name, if both have names and number them apart.

    The loader's are `names`, or else the `classes` that a data set such as ImageFolder has.
    """
    named = dict(keywords)
    is_settled = any(keywords.get(keyword) is not None for keyword in ("pred_names", "class_map"))
    if is_settled or not model_names:
        return named
    listed = getattr(getattr(loader, "dataset", None), "classes", None)
    if named.get("names") is None and isinstance(listed, list):
        named["names"] = listed
    given = named.get("names")
    if isinstance(given, os.PathLike):
        given = os.fspath(given)
    true_names = read_names(as_names(given, "--names", keywords.get("encoding")))
    if true_names and not are_numbered_alike(true_names, model_names):
        named["pred_names"] = model_names
    return named
