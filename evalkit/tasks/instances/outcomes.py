"""From scenes to outcomes: what became of every detection and object. Metrics need nothing else."""

from itertools import pairwise

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from evalkit.core.arrays import descending_rank, order_by, place_in_run
from evalkit.core.backend import Array, Backend
from evalkit.core.instances import Instances, Scenes
from evalkit.core.runtime import Runtime
from evalkit.tasks.instances.matching import effective, match
from evalkit.tasks.instances.options import InstanceOptions
from evalkit.tasks.instances.pairs import Side, Similarity, best_of_each


class RankedDetections(Struct, frozen=True):
    """Those within the largest cap, by class, falling score, image and file order."""

    row: np.ndarray  # (n,) in Scenes.detections
    image: np.ndarray
    label: np.ndarray
    score: np.ndarray
    rank: np.ndarray  # 0 for the best of its image and class
    counts: np.ndarray  # (ranges, n) whether it is a false positive there if left unmatched

    def select(self, rows: np.ndarray) -> "RankedDetections":
        return RankedDetections(*(column[..., rows] for column in astuple(self)))


class Objects(Struct, frozen=True):
    row: np.ndarray  # (n,) in Scenes.objects
    image: np.ndarray
    label: np.ndarray
    counts: np.ndarray  # (ranges, n) whether it must be found there


class Matches(Struct, frozen=True):
    """In the order of their detections."""

    detection: np.ndarray  # (n,) position in RankedDetections
    object: np.ndarray  # (n,) position in Objects
    lanes: np.ndarray  # (ranges, n) bit t: matched at InstanceOptions.lanes[t]


class Outcomes(Struct, frozen=True):
    classes: int
    detections: RankedDetections
    objects: Objects
    matches: Matches
    frequency: np.ndarray | None  # of each class, for LVIS
    conf: np.ndarray  # (classes,) the score from which a detection counts at the operating point
    confident_over_cap: int  # such detections that the cap cut off

    def confident(self) -> np.ndarray:
        if (self.conf == self.conf[0]).all():
            return self.detections.score >= self.conf[0]
        return self.detections.score >= self.conf[self.detections.label]


def find_outcomes(
    xp: Backend,
    scenes: Scenes,
    similarity: Similarity,
    options: InstanceOptions,
    runtime: Runtime | None = None,
) -> Outcomes:
    assert scenes.detections.score is not None
    assert scenes.objects.crowd is not None
    classes = 1 if options.class_agnostic else len(scenes.classes)
    all_scores = xp.put(scenes.detections.score)
    score_rank, score_bound = descending_rank(xp, all_scores)
    detections = _grouped(xp, scenes, scenes.detections, classes, (score_rank, score_bound))
    objects = _grouped(xp, scenes, scenes.objects, classes)

    given = scenes.detections.rank
    rank = place_in_run(xp, detections.group) if given is None else xp.put(given)[detections.rows]
    if given is None and options.rules.federated:  # no image reaches any cap
        rank *= 0
    over_cap = rank >= options.cap
    conf = np.full(classes, options.conf)
    for name, value in options.class_conf.items():
        conf[scenes.classes.find(name, "--conf")] = value
    least = xp.put(conf)[detections.group[over_cap] % classes]
    cut = int((all_scores[detections.rows[over_cap]] >= least).sum())
    if over_cap.any():
        kept = xp.nonzero(~over_cap)
        detections, rank = Side(detections.rows[kept], detections.group[kept]), rank[kept]

    object_rows = xp.get(objects.rows)
    crowd = scenes.objects.crowd[object_rows]
    counts = _counting(scenes.objects, object_rows, options) & ~crowd
    # Under the devkit's matching, any number of detections may fall on a difficult object.
    reusable = ~counts[0] if options.rules.nearest_only else crowd
    counts[1:] &= scenes.sized

    def match_part(part: slice) -> list[np.ndarray]:
        """The detection, object and lanes of each match."""
        ours = Side(detections.rows[part], detections.group[part])
        pairs = similarity.pairs(xp, ours, objects, effective(options.lanes[0]))
        if options.rules.nearest_only:
            pairs = best_of_each(xp, pairs, len(ours.rows), len(objects.rows))
        won = match(xp, pairs, ours.group, options.lanes, xp.put(counts.T), xp.put(reusable))
        made = xp.nonzero(xp.sum(won, 1) != 0)
        found = pairs.detection[made] + part.start, pairs.object[made], xp.take(won, made)
        return list(map(xp.get, found))

    runtime = runtime or Runtime()
    parts = _whole_groups(xp, detections.group, runtime.team.size if runtime.team else 1)
    found = runtime.share(lambda own: list(map(match_part, own)), parts)
    matched, matched_object, won = (xp.put(np.concatenate(c)) for c in zip(*found, strict=True))

    label = xp.put(scenes.detections.label)[detections.rows] * (classes > 1)
    ranking = order_by(xp, (label, classes), (score_rank[detections.rows], score_bound))
    position = xp.zeros(len(ranking), "int64")
    position[ranking] = xp.arange(len(ranking))
    in_order = order_by(xp, (position[matched], len(ranking)))
    rows = detections.rows[ranking]
    ranked = RankedDetections(
        row=xp.get(rows),
        image=xp.get(xp.put(scenes.detections.image)[rows]),
        label=xp.get(label[ranking]),
        score=xp.get(all_scores[rows]),
        rank=xp.get(rank[ranking]),
        counts=_counting(scenes.detections, xp.get(rows), options),
    )
    matches = Matches(
        xp.get(position[matched[in_order]]),
        xp.get(matched_object[in_order]),
        xp.get(xp.take(won, in_order)).T.copy(),
    )
    frequency = scenes.federation.frequency if scenes.federation else None
    image, label = np.divmod(xp.get(objects.group), classes)
    return Outcomes(
        classes, ranked, Objects(object_rows, image, label, counts), matches, frequency, conf, cut
    )


def _whole_groups(xp: Backend, group: Array, count: int) -> list[slice]:
    """So many even parts of an ascending array, with no group in two of them."""
    marks = np.arange(1, count if len(group) else 1) * len(group) // count
    cuts = xp.get(xp.searchsorted(group, group[xp.put(marks)])).tolist()
    return [slice(start, stop) for start, stop in pairwise([0, *cuts, len(group)])]


def _grouped(
    xp: Backend, scenes: Scenes, instances: Instances, classes: int, *keys: tuple[Array, int]
) -> Side:
    """In order of image and class, then of `keys`, then of the file."""
    image, label = xp.put(instances.image), xp.put(instances.label)
    if classes == len(scenes.classes):
        group = image * classes + label
    else:  # class-agnostic: pycocotools lists an image's instances class by class, deciding ties
        group, keys = image, (*keys, (label, len(scenes.classes)))
    rows = order_by(xp, (group, len(scenes.images) * classes), *keys)
    return Side(rows, group[rows])


def _counting(instances: Instances, rows: np.ndarray, options: InstanceOptions) -> np.ndarray:
    """(ranges, rows) whether it is a mistake in that size range to leave the instance unmatched."""
    area = instances.area.take(rows)
    within = np.stack([(area >= size.low) & (area <= size.high) for size in options.ranges])
    return within if instances.optional is None else within & ~instances.optional[rows]
