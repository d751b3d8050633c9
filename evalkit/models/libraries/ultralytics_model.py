"""Ultralytics' weights and exports, which its own predictor runs."""

import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from msgspec.structs import replace
from PIL import Image
from torch import nn

from evalkit.errors import InputError
from evalkit.io.source import Source
from evalkit.models.inputs import stacked
from evalkit.models.libraries.optional import optional_library
from evalkit.models.model import Model, ModelInputs, Processing, Supplied
from evalkit.models.onnx_model import OnnxModel
from evalkit.models.options import literal_or_text
from evalkit.models.recognition import archived_bytes
from evalkit.models.user_code import users_code

AUTHOR = "Ultralytics"  # in the metadata of its exports
TORCHSCRIPT_METADATA = "/extra/config.txt"
LOWEST_SCORE = 0.001  # as in its validation. Its predictor would drop boxes under 0.25
DEFAULT_SIDE = 640
FIX = "Check that this version of Ultralytics can load it."


class UltralyticsPredictor(nn.Module):
    """Runs a model file as `YOLO.predict` does, and gives its results as plain tensors."""

    def __init__(self, file: str, device: str) -> None:
        super().__init__()
        yolo = _load(file)
        self._predict = yolo.predict  # as a submodule, `yolo` would take eval() for a training
        self._settings = {"conf": LOWEST_SCORE, "device": torch.device(device), "verbose": False}
        if yolo.task == "segment":
            self._settings["retina_masks"] = True  # masks of the picture's size, without padding

    def forward(self, images: Any) -> Any:
        """Take whole pictures as bytes (N, H, W, BGR), or a loader's floats (N, RGB, H, W)."""
        images = stacked(images)
        source = images if images.is_floating_point() else list(images.numpy())
        results = self._predict(source, **self._settings)
        if results[0].probs is not None:
            return torch.stack([result.probs.data for result in results])
        return [_objects_of(result) for result in results]


def read_checkpoint(source: Source) -> Model:
    """Load a file such as best.pt. Unpickling it can run code."""
    yolo = _load(source.path)
    network = yolo.model
    size = yolo.overrides.get("imgsz", DEFAULT_SIDE)
    height, width = np.broadcast_to(size, 2).tolist()
    shape = (1, network.yaml.get("channels", 3), height, width)
    example: ModelInputs = (torch.rand(shape, generator=torch.Generator().manual_seed(0)),), {}
    processing = _processing(yolo.names, source.display_name, width, height)
    return Model(
        "module", source.path, source.display_name, network, example, processing, "ultralytics"
    )


def export_metadata(model: Model) -> dict[str, Any]:
    """What Ultralytics wrote into an ONNX or TorchScript file. Empty for anyone else's file."""
    source = Source(model.file)
    if model.kind == "onnx" and source.content().rfind(AUTHOR.encode()) >= 0:
        session = OnnxModel(model.file, "cpu").session
        texts = session.get_modelmeta().custom_metadata_map
        metadata = {key: literal_or_text(text) for key, text in texts.items()}
    elif model.kind == "torchscript":
        try:
            metadata = json.loads(archived_bytes(source, TORCHSCRIPT_METADATA))
        except ValueError:
            return {}
    else:
        return {}
    is_from_ultralytics = isinstance(metadata, dict) and metadata.get("author") == AUTHOR
    return metadata if is_from_ultralytics else {}


def as_export(model: Model, metadata: Mapping[str, Any]) -> Model:
    """The exported model, marked as one for Ultralytics' predictor."""
    with users_code(model.file, "reading its metadata", "Export it again."):
        height, width = metadata["imgsz"]
        processing = _processing(metadata["names"], model.name, width, height)
    return replace(model, processing=processing, library="ultralytics")


def fixed_batch_size(model: Model) -> int | None:
    """The batch size that the model was exported for, unless it takes any."""
    metadata = export_metadata(model)
    if not metadata or metadata.get("args", {}).get("dynamic"):
        return None
    return metadata.get("batch", 1)


def _load(file: str) -> Any:
    os.environ.setdefault("YOLO_AUTOINSTALL", "false")  # it would run pip for whatever it misses
    ultralytics = optional_library("ultralytics", file)
    with users_code(file, "loading it", FIX):
        return ultralytics.YOLO(os.path.abspath(file))


def _processing(names: Mapping[Any, str], model_name: str, width: int, height: int) -> Processing:
    origin = f"Ultralytics' predictor, at {width}x{height}"
    return Processing(
        Supplied(_as_bgr, origin), names=Supplied(names, f"the names in {model_name}")
    )


def _as_bgr(image: Image.Image) -> np.ndarray:
    """The predictor takes a picture as OpenCV reads it, and does the rest itself."""
    return np.ascontiguousarray(np.asarray(image)[:, :, ::-1])


def _objects_of(result: Any) -> dict[str, torch.Tensor]:
    oriented = result.obb is not None
    boxes = result.obb if oriented else result.boxes
    if boxes is None:
        fix = "It must be one that classifies, or that finds boxes, masks or poses."
        raise InputError("this Ultralytics model gives neither classes nor objects.", fix=fix)
    objects = {"boxes": boxes.xyxy, "scores": boxes.conf, "labels": boxes.cls}
    if oriented:
        objects["corners"] = boxes.xyxyxyxy
    if result.masks is not None:
        objects["masks"] = result.masks.data
    if result.keypoints is not None:
        objects["keypoints"] = result.keypoints.data
    return objects
