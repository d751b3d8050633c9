"""Masks and anomaly maps, which are loaded one image at a time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from evalkit.compute.resize import resized_scores
from evalkit.errors import size_error
from evalkit.warning_codes import ReportWarning

ANY_DEFECT = "defect"  # the kind of those that are not sorted into folders


class AnomalyImage(NamedTuple):
    name: str
    kind: str  # of its defect, if its mask shows one
    mask_file: str  # what gives its size, for messages
    map_file: str
    # Both give (height, width) values, and are safe from threads. A good image may have no mask.
    read_mask: Callable[[], np.ndarray] | None
    read_map: Callable[[], np.ndarray]
    size: tuple[int, ...] | None = None  # of an image without a mask, if that is known
    record: str = ""
    picture: str | None = None  # the file name of the photograph, where the layout has one


class AnomalyData(Struct, frozen=True):
    images: list[AnomalyImage]
    named: bool  # false if their names are only their positions
    notes: list[str] = []
    warnings: list[ReportWarning] = []
    scores: np.ndarray | None = None  # (images,) where they are not the maxima of the maps


def fitted_map(
    image: AnomalyImage, scores: np.ndarray, size: tuple[int, ...] | None, resize: bool
) -> np.ndarray:
    """The map at the size of its ground truth."""
    if size is None or scores.shape == size:
        return scores
    if not resize:
        raise size_error(scores.shape, size, image.mask_file, image.map_file, image.record)
    return resized_scores(scores[None], size)[0]
