"""LVIS's fields: the classes that each image was checked for, and how common each class is."""

from typing import Any

import numpy as np

from evalkit.errors import InputError, short_repr
from evalkit.io.classes import FREQUENCIES
from evalkit.io.entries import CategoryEntry, ImageEntry
from evalkit.io.fields import FieldError, as_id
from evalkit.tasks.detection.data.instances import FederatedLabels

FIELDS = {"negative": "neg_category_ids", "partial": "not_exhaustive_category_ids"}
FIX = "Give LVIS's own annotations, or leave --protocol lvis out."


def read_federation(
    images: list[ImageEntry], categories: list[CategoryEntry], path: str
) -> FederatedLabels:
    position = {category.id: n for n, category in enumerate(categories)}

    def pairs(field: str) -> np.ndarray:
        labels, counts = [], []
        for image in images:
            listed: Any = getattr(image, field)
            try:
                if not isinstance(listed, list):
                    raise FieldError
                labels += [position.get(c if type(c) is int else as_id(c, ""), -1) for c in listed]
            except FieldError:
                found = "missing" if listed is None else f"{short_repr(listed)}, not a list of ids"
                problem = f"{FIELDS[field]} is {found}."
                raise InputError(
                    problem, file=path, record=f"image {image.id!r}", fix=FIX
                ) from None
            counts.append(len(listed))
        both = np.stack(
            [np.repeat(np.arange(len(images)), counts), np.array(labels, np.int64)], axis=1
        )
        return both[both[:, 1] >= 0]

    negative, partial = map(pairs, FIELDS)
    letters = [name[0] for name in FREQUENCIES]
    for category in categories:
        if category.frequency not in letters:
            problem = f"its frequency is {short_repr(category.frequency)}, not r, c or f."
            raise InputError(problem, file=path, record=f"category {category.id!r}", fix=FIX)
    return FederatedLabels(
        negative, partial, np.array([letters.index(c.frequency) for c in categories])
    )
