"""LVIS's fields: the classes that each image was checked for, and how common each class is."""

from typing import Any

import numpy as np

from evalkit.errors import InputError, short_repr
from evalkit.io.classes.table import FREQUENCIES
from evalkit.io.fields import FieldError, Id, as_id, id_order
from evalkit.tasks.detection.data.instances import FederatedLabels
from evalkit.tasks.detection.data.raw import RawAnnotations
from evalkit.tasks.detection.settings.options import MatchingOptions

FIELDS = ("neg_category_ids", "not_exhaustive_category_ids")
FIX = "Give LVIS's own annotations, or leave --protocol lvis out."


def add_federation(
    raw: RawAnnotations, images: list[Any], categories: list[Any], options: MatchingOptions
) -> None:
    """From the JSON of the ground truth's tables, if the protocol needs it."""
    if options.rules.federated:
        by_id = (
            {entry.id: item for entry, item in zip(*both, strict=True)}
            for both in ((raw.images, images), (raw.categories, categories))
        )
        in_order = ({key: items[key] for key in sorted(items, key=id_order)} for items in by_id)
        raw.federation = _read(raw.path, *in_order)


def _read(path: str, images: dict[Id, Any], categories: dict[Id, Any]) -> FederatedLabels:
    position = {category: n for n, category in enumerate(categories)}

    def pairs(field: str) -> np.ndarray:
        labels, counts = [], []
        for image, item in images.items():
            listed = item.get(field)
            try:
                if not isinstance(listed, list):
                    raise FieldError
                labels += [position.get(c if type(c) is int else as_id(c, ""), -1) for c in listed]
            except FieldError:
                found = "missing" if listed is None else f"{short_repr(listed)}, not a list of ids"
                problem = f"{field} is {found}."
                raise InputError(problem, file=path, record=f"image {image!r}", fix=FIX) from None
            counts.append(len(listed))
        both = np.stack(
            [np.repeat(np.arange(len(images)), counts), np.array(labels, np.int64)], axis=1
        )
        return both[both[:, 1] >= 0]

    negative, partial = map(pairs, FIELDS)
    letters = [name[0] for name in FREQUENCIES]
    frequencies = [item.get("frequency") for item in categories.values()]
    for category, frequency in zip(categories, frequencies, strict=True):
        if frequency not in letters:
            problem = f"its frequency is {short_repr(frequency)}, not r, c or f."
            raise InputError(problem, file=path, record=f"category {category!r}", fix=FIX)
    return FederatedLabels(negative, partial, np.array(list(map(letters.index, frequencies))))
