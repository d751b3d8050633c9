"""The pixel counts behind the Boundary IoU (Cheng et al., 2021) of label maps."""

from itertools import chain
from typing import NamedTuple

import numpy as np

from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError
from evalkit.tasks.semantic.structures import Structures


class BoundaryCounts(NamedTuple):
    """For each structure, the pixels in both of its boundaries and in either."""

    structures: Structures
    both: np.ndarray
    either: np.ndarray


def count_boundaries(structures: Structures, ratio: float, runtime: Runtime) -> BoundaryCounts:
    """Compare the bands along the outlines. Their width is `ratio` of the image's diagonal."""
    from evalkit.compute.boundaries import boundary

    if structures.maps.volumes:
        fix = "Pass --per-case --tolerance."
        raise InputError("--boundary is for images, not volumes.", fix=fix)

    def count_image(image: int) -> list[tuple[int, int]]:
        _, masks_of_image = structures.load(image)
        counts = []
        for masks in masks_of_image:
            true_band = boundary(masks.true, ratio)
            pred_band = boundary(masks.predicted, ratio)
            in_both = int(np.count_nonzero(true_band & pred_band))
            in_either = int(np.count_nonzero(true_band | pred_band))
            counts.append((in_both, in_either))
        return counts

    images = range(len(structures.maps.images))
    by_image = runtime.map("Measuring boundaries", count_image, images)
    both, either = np.array(list(chain.from_iterable(by_image))).reshape(-1, 2).T
    return BoundaryCounts(structures, both, either)
