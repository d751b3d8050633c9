"""A classifier of timm, with the transform that its configuration describes."""

import os
from typing import Any

import torch

from evalkit.io.source import display_name
from evalkit.models.inputs import generate
from evalkit.models.libraries.optional import optional_library
from evalkit.models.model import InputSpec, Model, Processing, Supplied
from evalkit.models.user_code import users_code


def read_model(target: str) -> Model:
    """Load the model in a folder or on the hub."""
    timm = optional_library("timm", target)
    name = display_name(target)
    place = "local-dir" if os.path.isdir(target) else "hf-hub"
    with users_code(target, "loading it", "Check that this version of timm can load it."):
        network = timm.create_model(f"{place}:{target}", pretrained=True)
        config = timm.data.resolve_model_data_config(network)
        transform = timm.data.create_transform(**config, is_training=False)
        names = _class_names(timm, network, name)
    channels, height, width = config["input_size"]

    def preprocess(image: Any) -> torch.Tensor:
        return transform(image.convert("L") if channels == 1 else image)

    origin = (
        f"timm's transform for {name} ({width}x{height}, crop {config['crop_pct']}, "
        f"{config['interpolation']})"
    )
    example = generate((InputSpec((1, channels, height, width)),), torch.float32)
    processing = Processing(Supplied(preprocess, origin), names=names)
    return Model("module", target, name, network, example, processing, "timm")


def read_processing(target: str) -> Processing:
    """The model's transform and class names."""
    return read_model(target).processing


def _class_names(timm: Any, network: Any, model_name: str) -> Supplied | None:
    """The names in the configuration, or else those of ImageNet, as timm's own inference has."""
    names = network.pretrained_cfg.get("label_names")
    if names:
        return Supplied(names, f"label_names of {model_name}")
    subset = timm.data.infer_imagenet_subset(network)
    if subset is None:
        return None
    return Supplied(timm.data.ImageNetInfo(subset).label_descriptions(), f"timm's list of {subset}")
