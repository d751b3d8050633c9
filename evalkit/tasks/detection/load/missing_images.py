"""Signs, among the images without detections, that a whole shard of detections is missing."""

import numpy as np

from evalkit.errors import counted
from evalkit.tasks.detection.data.instances import DetectionData
from evalkit.warning_codes import ReportWarning, make_warning

LEAST_IMAGES = 4
NEARLY_ALL = 0.95


def missing_images_warnings(data: DetectionData, shards: int) -> list[ReportWarning]:
    """The last of some numbered files can be missing without leaving a gap in their names."""
    objects = np.bincount(data.objects.image, minlength=len(data.images))
    silent = ~data.images_with_detections()
    occupied = objects > 0
    unserved = silent & occupied
    if unserved.sum() < LEAST_IMAGES:
        return []
    per_shard = (~silent & occupied).sum() / shards
    are_enough = unserved.sum() >= 0.75 * per_shard
    # A model that finds nothing does so on sparse images; a missing shard has any.
    usual = objects[occupied].mean()
    are_typical = usual >= 2 and objects[unserved].mean() >= 0.75 * usual
    if not ((are_enough and are_typical) or _form_a_share(silent, occupied, shards)):
        return []
    message = (
        f"None of the {shards} files has a detection on {counted(int(unserved.sum()), 'image')} "
        f"with objects, and each file covers about {per_shard:,.0f}. A shard seems to be missing, "
        "and its objects count as missed. Give all shards."
    )
    return [make_warning("shard_sized_gap", message)]


def _form_a_share(silent: np.ndarray, occupied: np.ndarray, shards: int) -> bool:
    """Whether the images without detections fit a missing shard, dealt in turn or as a block."""
    place, parts = np.arange(len(silent)), shards + 1
    for part in (place % parts, place * parts // len(silent), place // -(-len(silent) // parts)):
        due = np.bincount(part, occupied, parts)
        lacking = np.bincount(part, occupied & silent, parts)
        if ((due >= LEAST_IMAGES) & (lacking >= NEARLY_ALL * due)).any():
            return True
    return False
