"""The images that repeat others: leaks from training, duplicates, and copies with other labels."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from evalkit.dataset.copies.search import CopyPair
from evalkit.dataset.pool import PooledSplits
from evalkit.io.names import base_name

ROBOFLOW_NAME = re.compile(r"(.+)\.rf\.\w+(\.\w+)?")  # its first part names the original picture
THROUGH_ANOTHER = "copy of a copy"
SAME_ORIGINAL = "same Roboflow original"
SAME_BOX_IOU = 0.5


class Repeat(NamedTuple):
    """An image, and the earlier one that it repeats."""

    image: int
    original: int
    how: str


class Repeats(NamedTuple):
    """Each list has an image at most once."""

    leaks: list[Repeat]  # held-out images that are also in training
    overlaps: list[Repeat]  # those that are in another held-out split
    duplicates: list[Repeat]  # within one split
    conflicts: list[Repeat]  # copies whose labels differ, wherever they lie


def find_repeats(
    pool: PooledSplits, pairs: Sequence[CopyPair], size: np.ndarray, group_column: str | None
) -> Repeats:
    """Sort the copies by where they lie. `size` is the height and width of each labelled image."""
    copies = list(_earlier_copies(pool, pairs))
    related = [*copies, *_related_across_splits(pool, _roboflow_families(pool), SAME_ORIGINAL)]
    if pool.groups is not None:
        related += _related_across_splits(pool, _families(pool.groups), f"same {group_column}")

    leaks = []
    overlaps = []
    duplicates = []
    for repeat in related:
        if pool.split[repeat.image] == pool.split[repeat.original]:
            duplicates.append(repeat)
        elif not pool.is_training[repeat.original]:
            overlaps.append(repeat)
        elif not pool.is_training[repeat.image]:
            leaks.append(repeat)
    differing = [pair for pair in pairs if _labels_differ(pool, pair, size)]
    conflicts = [Repeat(pair.second, pair.first, pair.how) for pair in differing]
    return Repeats(*map(_once_each, (leaks, overlaps, duplicates, conflicts)))


def _once_each(repeats: list[Repeat]) -> list[Repeat]:
    first_of_image: dict[int, Repeat] = {}
    for repeat in repeats:
        first_of_image.setdefault(repeat.image, repeat)
    return sorted(first_of_image.values())


def _earlier_copies(pool: PooledSplits, pairs: Sequence[CopyPair]) -> Iterator[Repeat]:
    """Yield the direct pairs. Then link each copy to its family's first image in every split."""
    if not pairs:
        return
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    for pair in pairs:
        yield Repeat(pair.second, pair.first, pair.how)
    ends = np.array([(pair.first, pair.second) for pair in pairs])
    links = coo_array((np.ones(len(ends)), ends.T), (len(pool), len(pool)))
    _, family = connected_components(links, directed=False)
    yield from _to_first_of_each_split(pool, _families(family.tolist()), THROUGH_ANOTHER)


def _families(keys: Sequence[object]) -> list[list[int]]:
    """The images that share a key, where there are several. The key None is shared with none."""
    members = defaultdict(list)
    for image, key in enumerate(keys):
        if key is not None:
            members[key].append(image)
    return [images for images in members.values() if len(images) > 1]


def _roboflow_families(pool: PooledSplits) -> list[list[int]]:
    matches = (ROBOFLOW_NAME.fullmatch(base_name(file)) for file in pool.files)
    return _families([match and match[1] for match in matches])


def _to_first_of_each_split(
    pool: PooledSplits, families: Iterable[list[int]], how: str
) -> Iterator[Repeat]:
    for images in families:
        first_in_split: dict[int, int] = {}
        for image in images:
            for first in first_in_split.values():
                yield Repeat(image, first, how)
            first_in_split.setdefault(pool.split[image], image)


def _related_across_splits(
    pool: PooledSplits, families: Iterable[list[int]], how: str
) -> Iterator[Repeat]:
    """Within a split, a group or an augmented copy is meant, and is no duplicate."""
    for repeat in _to_first_of_each_split(pool, families, how):
        if pool.split[repeat.image] != pool.split[repeat.original]:
            yield repeat


def _labels_differ(pool: PooledSplits, pair: CopyPair, size: np.ndarray) -> bool:
    """Whether two copies have other classes or, unless one is mirrored, boxes in other places."""
    if not (pool.is_labelled[pair.first] and pool.is_labelled[pair.second]):
        return False
    first = pool.labels_of(pair.first)
    second = pool.labels_of(pair.second)
    if sorted(pool.label[first]) != sorted(pool.label[second]):
        return True
    if pair.orientation or not len(first) or np.isnan(pool.box[[first[0], second[0]]]).any():
        return False
    first_boxes = pool.box[first] / np.tile(size[pair.first, ::-1], 2)
    second_boxes = pool.box[second] / np.tile(size[pair.second, ::-1], 2)
    is_same = _are_in_one_place(first_boxes[:, None], second_boxes[None])
    is_same &= pool.label[first, None] == pool.label[second]
    return not (is_same.any(axis=0).all() and is_same.any(axis=1).all())


def _are_in_one_place(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    start = np.maximum(first[..., :2], second[..., :2])
    stop = np.minimum(first[..., :2] + first[..., 2:], second[..., :2] + second[..., 2:])
    intersection = np.clip(stop - start, 0, None).prod(axis=-1)
    union = first[..., 2:].prod(axis=-1) + second[..., 2:].prod(axis=-1) - intersection
    return intersection >= SAME_BOX_IOU * union
