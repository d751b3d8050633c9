"""Parts of the outcomes of all ranks, for error analysis. All ranks must ask for them in step."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np

from evalkit.tasks.detection.data.instances import DetectionData
from evalkit.tasks.detection.matching.outcomes import MatchOutcomes
from evalkit.tasks.detection.matching.weighted import MatchCache

Item = TypeVar("Item")


class GatheredDetections(NamedTuple):
    """Detections in order of class, falling score and image, as one process has them."""

    label: np.ndarray
    score: np.ndarray
    image: np.ndarray
    is_hit: np.ndarray


class MissedObjects(NamedTuple):
    """Each image and class with objects that are missed at the operating point."""

    image: np.ndarray
    label: np.ndarray
    objects: np.ndarray  # how many


def gathered_detections(cache: MatchCache, is_wanted: np.ndarray) -> GatheredDetections:
    """The wanted detections of every rank."""
    detections = cache.outcomes.detections
    ranks = cache.outcomes.ranks
    rows = np.flatnonzero(is_wanted)
    local = GatheredDetections(
        label=detections.label[rows],
        score=detections.score[rows],
        image=detections.image[rows],
        is_hit=cache.status.object[rows] >= 0,
    )
    if ranks.size == 1:
        return local
    joined = GatheredDetections(*ranks.joined("gathered detections", *local))
    order = np.lexsort((joined.image, -joined.score, joined.label))
    return GatheredDetections(*(column[order] for column in joined))


def missed_objects(cache: MatchCache) -> MissedObjects:
    """The missed objects of every rank, in order of image and class."""
    outcomes = cache.outcomes
    missed = cache.point.missed
    local = outcomes.objects.image[missed] * outcomes.classes + outcomes.objects.label[missed]
    places, counts = np.unique(outcomes.ranks.joined("missed", local), return_counts=True)
    image, label = np.divmod(places, outcomes.classes)
    return MissedObjects(image, label, counts)


def missed_rows(cache: MatchCache) -> np.ndarray:
    """The rows of the missed objects of every rank, ascending."""
    local = cache.outcomes.objects.row[cache.point.missed]
    (rows,) = cache.outcomes.ranks.joined("missed rows", local)
    return np.sort(rows)


def merged_by_score(
    outcomes: MatchOutcomes, positions: np.ndarray, items: Sequence[Item]
) -> tuple[np.ndarray, list[Item]]:
    """Every rank's items in order of falling score, class and image; and the class of each.

    There is an item for the detection at each of these `positions` in the outcomes.
    """
    detections = outcomes.detections
    score, label, image = outcomes.ranks.joined(
        "merged detections",
        detections.score[positions],
        detections.label[positions],
        detections.image[positions],
    )
    all_items = list(chain(*outcomes.ranks.gather("merged items", items)))
    order = np.lexsort((image, label, -score))
    return label[order], [all_items[n] for n in order.tolist()]


def from_owner(data: DetectionData, image: int, make: Callable[[], Item]) -> Item:
    """What `make` gives on the rank that has this image's detections."""
    local = []
    if data.owned is None or data.owned[image]:
        local.append(make())
    return next(chain(*data.ranks.gather("from owner", local)))
