"""Pictures and boxes that are not what the ground truth should hold."""

from typing import NamedTuple

import numpy as np

from evalkit.dataset.copies.signatures import Signatures
from evalkit.dataset.pool import PooledSplits
from evalkit.dataset.split import Split

EDGE_ROOM = 1.0  # pixels by which a box may pass the edge, since tools round and count from 1
SAME_WITHIN = 0.1  # pixels


class PictureFaults(NamedTuple):
    """Positions of images."""

    missing: np.ndarray
    damaged: np.ndarray
    wrong_size: np.ndarray
    unchecked_splits: list[Split]  # those of which no picture at all was found


class BoxFaults(NamedTuple):
    """Positions of labels."""

    empty: np.ndarray  # without a positive width and height
    repeated: np.ndarray
    outside: np.ndarray  # wholly or in part


def shown_sizes(signatures: Signatures) -> np.ndarray:
    """(images, 2) the height and width of each picture, once EXIF has turned it."""
    return np.where(signatures.is_turned[:, None], signatures.size[:, ::-1], signatures.size)


def labelled_sizes(pool: PooledSplits, signatures: Signatures) -> np.ndarray:
    """(images, 2) the height and width that the labels refer to; 0 where nothing says."""
    is_stated = pool.stated_size.all(axis=1, keepdims=True)
    return np.where(is_stated, pool.stated_size, shown_sizes(signatures))


def picture_faults(pool: PooledSplits, signatures: Signatures) -> PictureFaults:
    """Compare the pictures with what the ground truth says of them."""
    has_path = np.array([path is not None for path in pool.paths], bool)
    is_checked = np.bincount(pool.split[has_path], minlength=len(pool.splits)) > 0
    differs = (shown_sizes(signatures) != labelled_sizes(pool, signatures)).any(axis=1)
    return PictureFaults(
        missing=np.flatnonzero(~has_path & is_checked[pool.split]),
        damaged=np.flatnonzero(has_path & ~signatures.is_readable),
        wrong_size=np.flatnonzero(differs & signatures.is_readable),
        unchecked_splits=[pool.splits[n] for n in np.flatnonzero(~is_checked).tolist()],
    )


def box_faults(pool: PooledSplits, size: np.ndarray) -> BoxFaults:
    """Find the boxes that cannot be right. `size` is from `labelled_sizes`."""
    objects = np.flatnonzero(~np.isnan(pool.box[:, 0]))
    box = pool.box[objects]
    image = pool.image[objects]
    is_empty = (box[:, 2:] <= 0).any(axis=1)

    limit = np.where(size[image] > 0, size[image], np.inf)[:, ::-1]
    starts_outside = box[:, :2] < -EDGE_ROOM
    ends_outside = box[:, :2] + box[:, 2:] > limit + EDGE_ROOM
    is_outside = (starts_outside | ends_outside).any(axis=1)

    rows = np.column_stack([image, pool.label[objects], np.rint(box / SAME_WITHIN)])
    order = np.lexsort(rows.T)
    repeats = order[1:][(rows[order[1:]] == rows[order[:-1]]).all(axis=1)]
    return BoxFaults(objects[is_empty], objects[np.sort(repeats)], objects[is_outside])
