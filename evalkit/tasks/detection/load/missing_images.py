"""Signs, among the images without detections, that a whole shard of detections is missing."""

import math

import numpy as np

from evalkit.errors import counted
from evalkit.tasks.detection.data.instances import Instances
from evalkit.warning_codes import ReportWarning, make_warning

LEAST_IMAGES = 4
MOST = 0.75
NEARLY_ALL = 0.95


def missing_images_warnings(
    objects: Instances, has_detections: np.ndarray, shards: int
) -> list[ReportWarning]:
    """Warn if the images that have objects and no detections look like one more shard.

    The last of some numbered files can be missing without leaving a gap in their names.
    """
    object_count = np.bincount(objects.image, minlength=len(has_detections))
    has_objects = object_count > 0
    is_missed = has_objects & ~has_detections
    missed = int(is_missed.sum())
    if missed < LEAST_IMAGES:
        return []
    per_shard = (has_objects & has_detections).sum() / shards
    fill_a_shard = missed >= MOST * per_shard
    # A weak model misses mostly images with few objects. A missing shard loses crowded ones too.
    usual_count = object_count[has_objects].mean()
    are_typical = usual_count >= 2 and object_count[is_missed].mean() >= MOST * usual_count
    if not ((fill_a_shard and are_typical) or _form_a_shard(is_missed, has_objects, shards + 1)):
        return []
    message = (
        f"None of the {shards} files has a detection on {counted(missed, 'image')} "
        f"with objects, and each file covers about {per_shard:,.0f}. A shard seems to be missing, "
        "and its objects count as missed. Give all shards."
    )
    return [make_warning("shard_sized_gap", message)]


def _form_a_shard(is_missed: np.ndarray, has_objects: np.ndarray, shards: int) -> bool:
    """Whether one of the usual ways to cut the images has a shard that is nearly all missed."""
    images = len(is_missed)
    position = np.arange(images)
    dealt_in_turn = position % shards
    in_even_blocks = position * shards // images
    in_full_blocks = position // math.ceil(images / shards)
    for shard in (dealt_in_turn, in_even_blocks, in_full_blocks):
        with_objects = np.bincount(shard, has_objects, shards)
        missed = np.bincount(shard, is_missed, shards)
        if ((with_objects >= LEAST_IMAGES) & (missed >= NEARLY_ALL * with_objects)).any():
            return True
    return False
