"""LVIS's fields: the classes that each image was checked for, and how common each class is."""

from typing import Any

import numpy as np

from evalkit.core.classes import FREQUENCIES
from evalkit.core.errors import InputError, show
from evalkit.core.instances import Federation
from evalkit.readers.fields import FieldError, as_id
from evalkit.readers.tables import CategoryEntry, ImageEntry

FIELDS = {"negative": "neg_category_ids", "partial": "not_exhaustive_category_ids"}
FIX = "Give LVIS's own annotations, or leave --protocol lvis out."


def read_federation(
    images: list[ImageEntry], categories: list[CategoryEntry], path: str
) -> Federation:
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
                found = "missing" if listed is None else f"{show(listed)}, not a list of ids"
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
            problem = f"its frequency is {show(category.frequency)}, not r, c or f."
            raise InputError(problem, file=path, record=f"category {category.id!r}", fix=FIX)
    return Federation(negative, partial, np.array([letters.index(c.frequency) for c in categories]))
