"""A model that is saved as on Hugging Face's hub: in a folder, or there under its name."""

import os
from importlib.util import find_spec
from types import ModuleType

from evalkit.errors import InputError
from evalkit.io.source import Source
from evalkit.models.libraries import timm_model, transformers_model
from evalkit.models.libraries.optional import missing_library_error, optional_library
from evalkit.models.libraries.transformers_model import PROCESSOR_FILE
from evalkit.models.model import Model, Processing
from evalkit.models.recognition import CONFIG_FILE
from evalkit.models.user_code import users_code
from evalkit.models.weights import load_weights

EXPORT_FOLDER = "onnx"  # where a repository on the hub keeps its exports


def read_hub_model(target: str, weights: str | None) -> Model:
    """Load the model in a folder or on the hub. `weights` take the place of its own."""
    model = _adapter_for(target).read_model(target)
    if weights:
        load_weights(model.network, weights)
    return model


def read_hub_processing(target: str) -> Processing:
    """The preprocessing, postprocessing and class names of the model in a folder or on the hub."""
    return _adapter_for(target).read_processing(target)


def processing_beside(export: str) -> Processing:
    """The processing that is saved beside an exported model, as Optimum leaves it, if any."""
    folder = os.path.dirname(os.path.abspath(export))
    folders = [folder]
    if os.path.basename(folder) == EXPORT_FOLDER:
        folders.append(os.path.dirname(folder))
    for candidate in folders:
        paths = [os.path.join(candidate, name) for name in (CONFIG_FILE, PROCESSOR_FILE)]
        if all(map(os.path.isfile, paths)):
            return read_hub_processing(candidate)
    return Processing()


def _adapter_for(target: str) -> ModuleType:
    """The module that reads this model, by the library that wrote its configuration."""
    config = Source(_config_path(target)).json()
    if isinstance(config, dict) and "model_type" in config:
        return transformers_model
    if isinstance(config, dict) and "architecture" in config:
        return timm_model
    problem = f"its {CONFIG_FILE} is neither that of Transformers nor that of timm."
    raise InputError(problem, file=target, fix="Load the model in a Python file, and give that.")


def _config_path(target: str) -> str:
    if os.path.isdir(target):
        path = os.path.join(target, CONFIG_FILE)
        if not os.path.isfile(path):
            problem = f"this folder has no {CONFIG_FILE}, so it is no Hugging Face or timm model."
            raise InputError(problem, file=target, fix="Give the model's file, before any images.")
        return path
    if not find_spec("huggingface_hub"):  # either library brings it
        library = "timm" if target.startswith("timm/") else "transformers"
        raise missing_library_error(library, target)
    client = optional_library("huggingface_hub", target)
    doing = "there is no such file, and fetching a model of that name from Hugging Face"
    with users_code(target, doing, "Check the path or the name, and the network."):
        return client.hf_hub_download(target, CONFIG_FILE)
