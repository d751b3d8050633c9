"""The boundary IoU of label maps."""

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
    from evalkit.compute.boundaries import boundary

    if structures.maps.volumes:
        raise InputError(
            "--boundary is for images, not volumes.", fix="Pass --per-case --tolerance."
        )

    def count(image: int) -> list[tuple[int, int]]:
        bands = (
            [boundary(mask, ratio) for mask in masks] for _, *masks in structures.load(image)[1]
        )
        return [(int(np.count_nonzero(a & b)), int(np.count_nonzero(a | b))) for a, b in bands]

    counted = runtime.map("Measuring boundaries", count, range(len(structures.maps.images)))
    return BoundaryCounts(
        structures, *np.array([own for image in counted for own in image]).reshape(-1, 2).T
    )
