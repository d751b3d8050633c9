"""A vision model of Hugging Face's Transformers, with its image processor."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

from PIL import Image

from evalkit.errors import InputError, short_list
from evalkit.io.source import display_name
from evalkit.models.libraries.optional import missing_library_error, optional_library
from evalkit.models.model import Model, ModelInputs, Processing, Supplied
from evalkit.models.user_code import users_code

PROCESSOR_FILE = "preprocessor_config.json"
HELPER_LIBRARIES = ("timm", "torchvision")  # some backbones and processors are built on these
EXAMPLE_SIZE = 640, 480  # of the picture that example inputs are made from
FIX = "Check that Transformers can load it. A model with its own code needs a Python file."


def read_model(target: str) -> Model:
    """Load the model as the class that saved it. No code from the hub is run."""
    transformers = optional_library("transformers", target)
    with _loading(target):
        config = transformers.AutoConfig.from_pretrained(target, trust_remote_code=False)
        architecture = _architecture(config)
        if not hasattr(transformers, architecture):
            problem = f"Transformers has no class '{architecture}'."
            raise InputError(problem, file=target, fix=FIX)
        network, loading = getattr(transformers, architecture).from_pretrained(
            target, config=config, output_loading_info=True
        )
        processing = _processing(transformers, config, target)
        example = _example_inputs(processing)
    if loading["missing_keys"]:  # Transformers fills them with random values
        problem = f"its weights lack {short_list(sorted(loading['missing_keys']), 3)}."
        raise InputError(problem, file=target, fix="Save the whole model with save_pretrained.")
    return Model(
        "module", target, display_name(target), network, example, processing, "transformers"
    )


def read_processing(target: str) -> Processing:
    """The model's processor and class names, without its weights."""
    transformers = optional_library("transformers", target)
    with _loading(target):
        config = transformers.AutoConfig.from_pretrained(target, trust_remote_code=False)
        return _processing(transformers, config, target)


@contextmanager
def _loading(target: str) -> Iterator[None]:
    with users_code(target, "loading it", FIX):
        try:
            yield
        except ImportError as error:
            for library in HELPER_LIBRARIES:
                if library in str(error).lower() and not find_spec(library):
                    raise missing_library_error(library, target) from None
            raise


def _architecture(config: Any) -> str:
    return config.architectures[0] if config.architectures else "AutoModel"


def _processing(transformers: Any, config: Any, target: str) -> Processing:
    model_name = display_name(target)
    names = None
    has_default_names = all(name == f"LABEL_{n}" for n, name in (config.id2label or {}).items())
    if not has_default_names:
        names = Supplied(config.id2label, f"id2label of {model_name}")
    processor = _image_processor(transformers, target)
    if processor is None:
        return Processing(names=names)
    origin = f"the {type(processor).__name__} of {model_name}"

    def preprocess(image: Image.Image) -> Mapping[str, Any]:
        return processor(images=image, return_tensors="pt")

    def postprocess(output: Any, sizes: list[tuple[int, int]]) -> Any:
        if type(output) is dict:  # of an export
            output = SimpleNamespace(**output)
        return processor.post_process_object_detection(output, threshold=0.0, target_sizes=sizes)

    if _architecture(config).endswith("ForObjectDetection"):
        return Processing(Supplied(preprocess, origin), Supplied(postprocess, origin), names)
    return Processing(Supplied(preprocess, origin), names=names)


def _image_processor(transformers: Any, target: str) -> Any:
    """The model's processor, or None if it was saved without one, as a Trainer's checkpoint is."""
    try:
        return transformers.AutoImageProcessor.from_pretrained(target, trust_remote_code=False)
    except OSError:
        if os.path.isfile(os.path.join(target, PROCESSOR_FILE)):
            raise
        return None


def _example_inputs(processing: Processing) -> ModelInputs | None:
    if processing.preprocess is None:
        return None
    return (), dict(processing.preprocess.value(Image.new("RGB", EXAMPLE_SIZE, "gray")))
