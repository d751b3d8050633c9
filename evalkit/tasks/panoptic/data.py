"""Pairs of maps of segment ids, and the tables that say what each segment is."""

from collections.abc import Callable

import numpy as np
from msgspec import Struct

from evalkit.io.classes.table import Classes
from evalkit.io.fields import Id
from evalkit.maps.stored import MapPair
from evalkit.warning_codes import ReportWarning

VOID = 0  # the id of unlabelled pixels
ID_BITS = 24  # an id is stored in three 8-bit channels


class Segments(Struct, frozen=True):
    """One side's segments: by image, and within an image in the order of the file."""

    image: np.ndarray  # position among the images
    id: np.ndarray  # in the image's map
    label: np.ndarray  # position among the classes
    crowd: np.ndarray
    area: np.ndarray  # as the file states it, or NaN if it does not
    files: list[str]  # the JSON file of each image, for messages

    def find(self, image: np.ndarray, ids: np.ndarray) -> np.ndarray:
        """The positions of these segments. It is -1 for void, and for an id that is not listed."""
        keys = self.image << ID_BITS | self.id
        wanted = image << ID_BITS | ids
        order = np.argsort(keys)
        # The search may end beyond the last key, so both arrays get an entry that matches nothing.
        nearest = np.append(order, -1)[keys[order].searchsorted(wanted)]
        return np.where(np.append(keys, [-1])[nearest] == wanted, nearest, -1)


class PanopticData(Struct, frozen=True, kw_only=True):
    """One model's segments and the true ones, on the same images."""

    image_ids: list[Id]
    image_names: list[str]
    load: Callable[[int], MapPair]  # an image's maps of ids. It may be called from threads
    classes: Classes
    is_thing: np.ndarray  # for each class
    truth: Segments
    preds: Segments
    warnings: list[ReportWarning]
