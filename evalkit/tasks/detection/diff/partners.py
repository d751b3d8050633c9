"""Finding a partner on the other side for each confident detection."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from evalkit.compute.arrays import descending_rank, place_in_run
from evalkit.compute.backend import Backend, NumpyBackend
from evalkit.tasks.detection.data.instances import DetectionData, Instances
from evalkit.tasks.detection.geometry.base import Geometry
from evalkit.tasks.detection.matching.greedy import effective, match
from evalkit.tasks.detection.matching.ranking import grouped

NO_PARTNER = -1


class Partners(NamedTuple):
    """For each of some detections, its partner among the candidates."""

    row: np.ndarray  # or NO_PARTNER
    iou: np.ndarray  # NaN where there is none


def find_partners(
    xp: Backend, data: DetectionData, geometry: Geometry, least_iou: float, by_class: bool = True
) -> Partners:
    """Match the detections of `data` one to one with its objects, which are the candidates.

    As in `detect`, the detections choose in order of score, and each takes the free candidate that
    it overlaps most. Among equal overlaps it takes the one with the highest score.
    """
    seekers = data.detections
    candidates = replace(data.objects, crowd=np.zeros(len(data.objects), bool))
    data = replace(data, objects=candidates)
    partners = Partners(np.full(len(seekers), NO_PARTNER), np.full(len(seekers), np.nan))
    if not len(seekers) or not len(candidates):
        return partners
    assert candidates.score is not None

    classes = len(data.classes) if by_class else 1
    seeking = grouped(xp, data, seekers, classes, (xp.put(_turns(seekers, geometry)), len(seekers)))
    # Of equal overlaps the last wins, so the candidates go from the lowest score up.
    offered = grouped(xp, data, candidates, classes, descending_rank(xp, xp.put(-candidates.score)))
    pairs = geometry.similarity(data).pairs(xp, seeking, offered, effective(least_iou))
    all_count = xp.put(np.ones((len(candidates), 1), bool))
    none_is_reused = xp.put(np.zeros(len(candidates), bool))
    matched = match(xp, pairs, seeking.group, [least_iou], all_count, none_is_reused)
    pairs = pairs.select(xp.nonzero(matched[:, 0] != 0))

    rows = xp.get(seeking.rows[pairs.detection])
    partners.row[rows] = xp.get(offered.rows[pairs.object])
    partners.iou[rows] = xp.get(pairs.similarity)
    if by_class:
        _pair_empty_shapes(partners, seekers, candidates, classes)
    return partners


def _turns(seekers: Instances, geometry: Geometry) -> np.ndarray:
    """When each detection chooses. Its place breaks a tie, so that the file's order does not."""
    assert seekers.score is not None
    order = np.lexsort([*geometry.bounds(seekers).T, -seekers.score])
    turns = np.empty(len(order), np.int64)
    turns[order] = np.arange(len(order))
    return turns


def _pair_empty_shapes(
    partners: Partners, seekers: Instances, candidates: Instances, classes: int
) -> None:
    """Pair the shapes without area within each image and class, from the highest score down.

    They overlap nothing. Without this, a model that has some would not agree with itself.
    """
    seeking = _empty_shapes(seekers, classes)
    if not seeking:
        return
    offered = _empty_shapes(candidates, classes)
    for place, row in seeking.items():
        partners.row[row] = offered.get(place, NO_PARTNER)


def _empty_shapes(instances: Instances, classes: int) -> dict[tuple[int, int], int]:
    """The row of each shape without area, by its image and class and by its rank there."""
    assert instances.score is not None
    if instances.shapes is None:
        is_empty = (instances.box[:, 2:] <= 0).any(axis=1)
    else:
        is_empty = getattr(instances.shapes, "area", instances.area) == 0
    rows = np.flatnonzero(is_empty)
    group = instances.image[rows] * classes + instances.label[rows]
    order = np.lexsort([-instances.score[rows], group])
    rank = place_in_run(NumpyBackend(), group[order])
    places = zip(group[order].tolist(), rank.tolist(), strict=True)
    return dict(zip(places, rows[order].tolist(), strict=True))
