"""A list with an entry for each image, as torchvision, torchmetrics and detectron2 save them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from pycocotools import mask as codec

from evalkit.compute.backend import Array
from evalkit.compute.score_kinds import is_float
from evalkit.errors import TRUTH_FIRST, InputError, short_repr
from evalkit.io.entries import ImageEntry
from evalkit.io.fields import FieldError, as_id
from evalkit.io.tensors import as_array
from evalkit.tasks.detection.data.raw import RawAnnotations
from evalkit.tasks.detection.formats.base import Shape
from evalkit.tasks.detection.formats.per_image_boxes import plain_boxes
from evalkit.tasks.detection.formats.records import Records

FORM = "Save a list with a dict for each image: boxes (xyxy), labels, scores, and masks if any."
ID_KEYS = ("image_id", "file_name", "filename", "image", "id")


def read_per_image(path: str, loaded: Any, truth: bool, shape: Shape) -> RawAnnotations:
    if not truth and isinstance(loaded, list | tuple) and not loaded:  # a rank that had no images
        return Records(path, truth, shape).raw()
    entries = _entries(loaded, path)
    if shape == "boxes" and any("boxes" not in entry and "masks" in entry for entry in entries):
        shape = "masks"
    key = next((key for key in ID_KEYS if all(key in entry for entry in entries)), None)
    is_detectron = "instances" in entries[0]
    ids = []
    for number, entry in enumerate(entries):
        with _blaming(path, number):
            ids.append(number if key is None else as_id(_plain(entry[key]), key))
    raw = plain_boxes(path, entries, ids, truth) if shape == "boxes" else None
    if raw is None:
        records = Records(path, truth, shape)
        for number, (entry, image) in enumerate(zip(entries, ids, strict=True)):
            with _blaming(path, number):
                items = (
                    _listed(entry)
                    if is_detectron
                    else _columns(entry, path, truth, shape == "masks")
                )
            for row, item in enumerate(items):
                records.add(
                    path, f"image [{number}], instance [{row}]", **item | {"image_id": image}
                )
        raw = records.raw()
    images = [ImageEntry(image, image if isinstance(image, str) else None) for image in ids]
    raw.box_format, raw.classes_from = (None, 0) if is_detectron else ("xyxy", None)
    raw.images, raw.images_are_listed = images if truth else [], truth
    raw.images_in_order = len(entries) if key is None else None
    raw.named_classes = any(isinstance(value, str) for value in raw.category.values)
    return raw


@contextmanager
def _blaming(path: str, image: int) -> Iterator[None]:
    try:
        yield
    except FieldError as error:
        raise error.at(path, f"image [{image}]") from None


def _entries(loaded: Any, path: str) -> list[Mapping[Any, Any]]:
    if (
        isinstance(loaded, Mapping)
        and loaded
        and all(isinstance(e, Mapping) for e in loaded.values())
    ):
        loaded = [{**entry, "image_id": image} for image, entry in loaded.items()]
    if isinstance(loaded, list | tuple) and all(
        isinstance(batch, list | tuple) for batch in loaded
    ):
        loaded = [entry for batch in loaded for entry in batch]
    if (
        not isinstance(loaded, list | tuple)
        or not loaded
        or not all(isinstance(e, Mapping) for e in loaded)
    ):
        raise InputError("it is not a list of images' instances.", file=path, fix=FORM)
    return list(loaded)


def _plain(value: Any) -> Any:
    return value.reshape(-1).tolist()[0] if getattr(value, "shape", None) in ((), (1,)) else value


def _listed(entry: Mapping[Any, Any]) -> list[dict[str, Any]]:
    items = entry.get("instances")
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise FieldError("its 'instances' are not a list of COCO results.", FORM)
    return [
        {
            key: item[key]
            for key in ("category_id", "bbox", "score", "segmentation", "keypoints")
            if key in item
        }
        for item in items
    ]


def _columns(entry: Mapping[Any, Any], path: str, truth: bool, masks: bool) -> list[dict[str, Any]]:
    if truth and "scores" in entry:
        raise FieldError("it has scores.", TRUTH_FIRST)
    fields = {
        "labels": "category_id",
        "boxes": "bbox",
        "scores": "score",
        "area": "area",
        "iscrowd": "iscrowd",
        "difficult": "difficult",
        "keypoints": "keypoints",
    }
    columns = {
        field: value.tolist() if hasattr(value, "tolist") else value
        for key, field in fields.items()
        if (value := entry.get(key)) is not None
    }
    if masks and entry.get("masks") is not None:
        given = entry["masks"]
        is_encoded = isinstance(given, list) and all(isinstance(mask, dict) for mask in given)
        columns["segmentation"] = given if is_encoded else _encoded(stacked_masks(given, path))
    lengths = {len(column) if isinstance(column, list) else None for column in columns.values()}
    if "category_id" not in columns or len(lengths) > 1 or None in lengths:
        raise FieldError(
            f"its entries {short_repr(list(entry))} lack labels, or differ in length.", FORM
        )
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def stacked_masks(masks: Any, path: str) -> np.ndarray:
    if isinstance(masks, list) and all(getattr(mask, "ndim", 0) == 2 for mask in masks):
        masks = [mask[None] for mask in masks]
    return as_array(masks, path)


def checked_masks(masks: Array) -> Array:
    """As (masks, height, width)."""
    masks = masks[:, 0] if masks.ndim == 4 and masks.shape[1] == 1 else masks
    if (
        masks.ndim != 3
        or 0 in masks.shape
        or not 0 <= float(masks.min()) <= float(masks.max()) <= (1 if is_float(masks) else 255)
    ):
        raise FieldError(
            f"its masks have shape {tuple(masks.shape)}, or are not within [0, 1].",
            "Save probabilities or booleans as (N, 1, H, W) or (N, H, W).",
        )
    return masks


def _encoded(masks: np.ndarray) -> list[dict[str, Any]]:
    if masks.ndim and not len(masks):
        return []
    encoded = (codec.encode(np.asfortranarray(m > 0.5, np.uint8)) for m in checked_masks(masks))
    return [{"size": list(mask["size"]), "counts": mask["counts"].decode()} for mask in encoded]
