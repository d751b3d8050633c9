"""Pairs of maps of segment ids, and the tables that say what each segment is."""

import numpy as np
from msgspec import Struct

from evalkit.io.classes.table import Classes
from evalkit.io.fields import Id
from evalkit.tasks.semantic.data import LabelMaps

VOID, ID_BITS = 0, 24


class Segments(Struct, frozen=True):
    """By image, then in the order of the file."""

    image: np.ndarray  # (n,) position among the images
    id: np.ndarray  # in the image's map
    label: np.ndarray  # position in Classes
    crowd: np.ndarray
    area: np.ndarray  # as the file states it; NaN where it does not
    files: list[str]  # of each image's table, for messages

    def find(self, image: np.ndarray, ids: np.ndarray) -> np.ndarray:
        """The positions of these segments; -1 for void, and for one that is not listed."""
        keys, wanted = self.image << ID_BITS | self.id, image << ID_BITS | ids
        order = np.append(np.argsort(keys), -1)
        found = order[keys[order[:-1]].searchsorted(wanted)]
        return np.where(np.append(keys, -1)[found] == wanted, found, -1)


class PanopticData(Struct, frozen=True):
    maps: LabelMaps
    image_ids: list[Id]
    classes: Classes
    is_thing: np.ndarray  # (classes,)
    true: Segments
    predicted: Segments
