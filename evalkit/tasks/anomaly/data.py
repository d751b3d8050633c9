"""Masks and anomaly maps, which are loaded one image at a time."""

from collections.abc import Callable

import numpy as np
from msgspec import Struct

from evalkit.compute.resize import resized_scores
from evalkit.errors import size_error
from evalkit.warning_codes import ReportWarning

ANY_DEFECT = "defect"  # the kind of the defects that are not sorted into folders
GOOD_FOLDERS = ("good", "ok", "normal")


class AnomalyImage(Struct, frozen=True, kw_only=True):
    """One image's mask and anomaly map, and where they come from."""

    name: str
    kind: str  # of its defect, if its mask shows one
    mask_file: str  # what gives its size, for messages
    map_file: str
    record: str = ""
    # Both give (height, width) values, and may be called from threads.
    read_mask: Callable[[], np.ndarray] | None  # a good image may have no mask
    read_map: Callable[[], np.ndarray]
    size: tuple[int, ...] | None = None  # of an image without a mask, if that is known
    picture: str | None = None  # the file name of the photograph, where the layout has one


class AnomalyData(Struct, frozen=True):
    """The images of one model."""

    images: list[AnomalyImage]
    named: bool  # false if their names are only their positions
    notes: list[str] = []
    warnings: list[ReportWarning] = []
    scores: np.ndarray | None = None  # of each image, where they are not the maxima of the maps


def is_in_good_folder(path: str) -> bool:
    """Whether the name of any folder in this path says that it holds good images."""
    return any(folder.lower() in GOOD_FOLDERS for folder in path.split("/")[:-1])


def fitted_map(
    image: AnomalyImage, scores: np.ndarray, size: tuple[int, ...] | None, resize: bool
) -> np.ndarray:
    """The map at the size of its ground truth."""
    if size is None or scores.shape == size:
        return scores
    if not resize:
        raise size_error(scores.shape, size, image.mask_file, image.map_file, image.record)
    return resized_scores(scores[None], size)[0]
