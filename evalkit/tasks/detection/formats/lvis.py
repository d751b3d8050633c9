"""LVIS's fields: the classes that each image was checked for, and how common each class is."""

from typing import Any

import numpy as np

from evalkit.errors import InputError, short_repr
from evalkit.io.classes.table import FREQUENCIES
from evalkit.io.entries import Entry
from evalkit.io.fields import FieldError, Id, as_id, id_order
from evalkit.tasks.detection.data.instances import FederatedLabels
from evalkit.tasks.detection.data.raw import RawAnnotations

FIX = "Give LVIS's own annotations, or leave --protocol lvis out."
ItemsById = dict[Id, dict[str, Any]]


def federated_labels(
    truth: RawAnnotations, images: list[Any], categories: list[Any]
) -> FederatedLabels:
    """LVIS's fields, from the parsed JSON of the ground truth's images and categories."""
    image_items = _in_id_order(truth.images, images)
    category_items = _in_id_order(truth.categories, categories)
    position = {category: n for n, category in enumerate(category_items)}
    return FederatedLabels(
        negative=_pairs(image_items, "neg_category_ids", position, truth.path),
        partial=_pairs(image_items, "not_exhaustive_category_ids", position, truth.path),
        frequency=_frequencies(category_items, truth.path),
    )


def _in_id_order(entries: list[Entry], items: list[Any]) -> ItemsById:
    by_id = {entry.id: item for entry, item in zip(entries, items, strict=True)}
    return {key: by_id[key] for key in sorted(by_id, key=id_order)}


def _pairs(images: ItemsById, key: str, position: dict[Id, int], path: str) -> np.ndarray:
    """(n, 2) the positions of each image and of each known class that it lists under `key`."""
    labels = []
    counts = []
    for image, item in images.items():
        listed = item.get(key)
        category_ids = _as_ids(listed)
        if category_ids is None:
            content = "missing" if listed is None else f"{short_repr(listed)}, not a list of ids"
            raise InputError(f"{key} is {content}.", file=path, record=f"image {image!r}", fix=FIX)
        labels += [position.get(category, -1) for category in category_ids]
        counts.append(len(category_ids))
    image_positions = np.repeat(np.arange(len(images)), counts)
    pairs = np.stack([image_positions, np.array(labels, np.int64)], axis=1)
    return pairs[pairs[:, 1] >= 0]


def _as_ids(listed: Any) -> list[Id] | None:
    if not isinstance(listed, list):
        return None
    try:
        return [value if type(value) is int else as_id(value, "") for value in listed]
    except FieldError:
        return None


def _frequencies(categories: ItemsById, path: str) -> np.ndarray:
    """Each class's position in FREQUENCIES, of which the file has the first letter."""
    letters = [name[0] for name in FREQUENCIES]
    positions = []
    for category, item in categories.items():
        letter = item.get("frequency")
        if letter not in letters:
            problem = f"its frequency is {short_repr(letter)}, not r, c or f."
            raise InputError(problem, file=path, record=f"category {category!r}", fix=FIX)
        positions.append(letters.index(letter))
    return np.array(positions)
