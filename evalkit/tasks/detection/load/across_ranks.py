"""The steps of loading in which ranks send each other rows. All ranks must call them in step."""

from itertools import chain
from operator import itemgetter

import numpy as np

from evalkit.compute.ranks import Ranks
from evalkit.errors import InputError
from evalkit.tasks.detection.data.instances import Images
from evalkit.tasks.detection.data.raw import RawAnnotations
from evalkit.tasks.detection.geometry.base import refuse_wrong_sizes
from evalkit.tasks.detection.load.rows import DetectionRows
from evalkit.tasks.detection.load.truth import GroundTruth


def check_same_truth(truth: GroundTruth, ranks: Ranks) -> None:
    """Refuse ranks that have read different ground truths. Its sizes serve as the step's name."""
    ranks.gather((len(truth.images), len(truth.classes), len(truth.objects)), None)


def first_error(raw: RawAnnotations, is_wrong: np.ndarray, problem: str, fix: str) -> InputError:
    """The refusal of the first wrong row of all files, whichever rank has read that row."""
    local = []
    if is_wrong.any():
        row = int(is_wrong.argmax())
        position = raw.share.position[row] if raw.share else row
        local.append((position, raw.error(row, problem, fix)))
    errors = list(chain(*raw.ranks.gather("error", local)))
    if not errors:
        return InputError(problem, file=raw.path, fix=fix)
    return min(errors, key=itemgetter(0))[1]


def share_image_sizes(raw: RawAnnotations, image: np.ndarray, images: Images) -> None:
    """Fill in the sizes that other ranks have learnt from their masks. All must agree.

    `image` has the position of each row's image.
    """
    local_size = images.size.copy()
    for size in raw.ranks.gather("image sizes", local_size):
        is_known = size.all(axis=1)
        images.size[is_known] = size[is_known]
    is_disputed = local_size.all(axis=1) & (local_size != images.size).any(axis=1)
    if is_disputed.any():
        refuse_wrong_sizes(
            raw, (image >= 0) & is_disputed[image], local_size[image], images.size[image]
        )


def to_owners(rows: DetectionRows, images: int, ranks: Ranks) -> tuple[DetectionRows, np.ndarray]:
    """Give each image to one rank, and move its detections there.

    An image stays with the rank that has read it. If several have, or if some rank has read
    nothing, the images are dealt out in turn. This returns the rank's rows afterwards, and
    (images,) whether it owns each.
    """
    image = rows.detections.image
    has_read = np.zeros(images + 1, bool)  # the last entry takes the unknown images, which are -1
    has_read[image] = True
    has_read = has_read[:-1]
    local = np.stack([has_read, has_read * ranks.rank]).astype(np.int32)
    readers, only_reader = ranks.total("readers", local)  # the second is valid if there is one
    all_have_rows = all(ranks.gather("has rows", bool(len(image))))
    stays = (readers == 1) & all_have_rows
    owner = np.where(stays, only_reader, np.arange(images) % ranks.size)
    is_owned = owner == ranks.rank
    if (stays | (readers == 0)).all():
        return rows, is_owned

    destination = np.where(image >= 0, owner[image], ranks.rank)
    parts = []
    for rank in range(ranks.size):
        part = rows.take(np.flatnonzero(destination == rank))
        parts.append(part if rank == ranks.rank else part.packed())
    return DetectionRows.joined(ranks.deal("detections", parts)), is_owned


def gathered_rows(rows: DetectionRows, ranks: Ranks) -> DetectionRows:
    """These rows of every rank, in the order of the files."""
    return DetectionRows.joined(ranks.gather("sample", rows.packed()))


def gathered_boxes(rows: DetectionRows, step: int, ranks: Ranks) -> np.ndarray:
    """The written box of every `step`th row of all files."""
    if rows.position is None:
        return rows.written_box[::step]
    (boxes,) = ranks.joined("boxes", rows.written_box[rows.position % step == 0])
    return boxes
