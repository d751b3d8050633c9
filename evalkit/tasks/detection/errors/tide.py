"""TIDE (Bolya et al., 2020): the kind of each error, and the AP gained by fixing each kind."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from evalkit.compute.arrays import order_by
from evalkit.compute.backend import Backend, NumpyBackend
from evalkit.compute.rates import mean_defined
from evalkit.tasks.detection.geometry.pairs import GroupedRows, Pairs, Similarity, best_of_each
from evalkit.tasks.detection.matching.across_ranks import accumulators
from evalkit.tasks.detection.matching.greedy import effective
from evalkit.tasks.detection.matching.operating_point import MatchStatus
from evalkit.tasks.detection.matching.outcomes import Matches, MatchOutcomes
from evalkit.tasks.detection.matching.precision_recall import average_precision
from evalkit.tasks.detection.matching.ranking import order_by_score
from evalkit.tasks.detection.settings.options import MatchingOptions

BACKGROUND_IOU = 0.1
WRONG_CLASS, POOR_LOCATION, BOTH, DUPLICATE, BACKGROUND, MISSED = range(6)


class ErrorTypes(Struct, frozen=True):
    """The first four have a row for each false positive."""

    detection: np.ndarray  # position in the outcomes, ascending
    kind: np.ndarray
    object: np.ndarray  # the one that it was meant for; -1 for background
    iou: np.ndarray  # with that
    mends: np.ndarray  # the rows that, once fixed, would find an object that was missed
    missed: np.ndarray  # the other objects that nothing found


class _Nearest(NamedTuple):
    object: np.ndarray
    iou: np.ndarray


def classify_errors(
    xp: Backend, outcomes: MatchOutcomes, status: MatchStatus, similarity: Similarity, iou: float
) -> ErrorTypes:
    false = np.flatnonzero(status.false)
    same, other = _nearest(xp, outcomes, false, similarity, min(BACKGROUND_IOU, iou))
    iou = effective(iou)
    kind = np.select(
        [
            (same.iou >= BACKGROUND_IOU) & (same.iou <= iou),
            other.iou >= iou,
            same.iou >= iou,
            np.maximum(same.iou, other.iou) <= BACKGROUND_IOU,
        ],
        [POOR_LOCATION, WRONG_CLASS, DUPLICATE, BACKGROUND],
        BOTH,
    )
    of_other_class = (kind == WRONG_CLASS) | (kind == BOTH)
    target = np.where(of_other_class, other.object, np.where(kind == BACKGROUND, -1, same.object))
    unfound = outcomes.objects.counts[0].copy()
    unfound[status.object[status.object >= 0]] = False
    # If several detections could be fixed to find one object, only the best scored is.
    hopeful = np.flatnonzero(kind <= POOR_LOCATION)
    hopeful = hopeful[unfound[target[hopeful]]]
    ranked = outcomes.detections
    hopeful = hopeful[np.lexsort((ranked.row[false[hopeful]], -ranked.score[false[hopeful]]))]
    claimed, first = np.unique(target[hopeful], return_index=True)
    unfound[claimed] = False
    overlap = np.where(of_other_class, other.iou, same.iou)
    return ErrorTypes(false, kind, target, overlap, hopeful[first], np.flatnonzero(unfound))


def _nearest(
    xp: Backend, outcomes: MatchOutcomes, false: np.ndarray, similarity: Similarity, floor: float
) -> tuple[_Nearest, _Nearest]:
    """For each false positive, the most similar object of its own class, and of any other."""
    detections, objects = outcomes.detections, outcomes.objects
    # The search is far quicker image by image.
    by_image = order_by(NumpyBackend(), (detections.image[false], outcomes.images))
    ours, theirs = false[by_image], np.flatnonzero(objects.counts[0])
    theirs = theirs[np.argsort(objects.row[theirs])]
    pairs = similarity.pairs(
        xp,
        GroupedRows(xp.put(detections.row[ours]), xp.put(detections.image[ours])),
        GroupedRows(xp.put(objects.row[theirs]), xp.put(objects.image[theirs])),
        floor,
    )
    predicted, true = xp.put(detections.label[ours]), xp.put(objects.label[theirs])
    alike = predicted[pairs.detection] == true[pairs.object]

    def nearest(among: Pairs) -> _Nearest:
        best = best_of_each(xp, among, len(ours), len(theirs))
        found, rows = (
            _Nearest(np.full(len(ours), -1), np.zeros(len(ours))),
            by_image[xp.get(best.detection)],
        )
        found.object[rows], found.iou[rows] = theirs[xp.get(best.object)], xp.get(best.similarity)
        return found

    return nearest(pairs.select(xp.nonzero(alike))), nearest(pairs.select(xp.nonzero(~alike)))


def mean_aps(
    outcomes: MatchOutcomes, status: MatchStatus, error_types: ErrorTypes, options: MatchingOptions
) -> tuple[float, list[float]]:
    """mAP as it is, and with each kind of error fixed on its own."""
    host = NumpyBackend()
    support = np.bincount(outcomes.objects.label, outcomes.objects.counts[0], outcomes.classes)
    supported = outcomes.ranks.total("support", support.astype(np.int64)) > 0

    def mended(kind: int | None) -> float:
        found, false = status.object.copy(), status.false.copy()
        false[error_types.detection[error_types.kind == kind]] = False
        mends = error_types.mends[error_types.kind[error_types.mends] == kind]
        found[error_types.detection[mends]] = error_types.object[mends]
        counts = outcomes.objects.counts[:1].copy()
        counts[0, error_types.missed] &= kind != MISSED
        detections = replace(outcomes.detections, counts=false & outcomes.detections.counts[:1])
        if kind == WRONG_CLASS:
            label = detections.label.copy()
            label[error_types.detection[mends]] = outcomes.objects.label[error_types.object[mends]]
            by_image = order_by(host, (detections.image, outcomes.images))
            order = by_image[
                order_by_score(host, label[by_image], outcomes.classes, detections.score[by_image])
            ]
            detections, found = replace(detections, label=label).select(order), found[order]
        hits = np.flatnonzero(found >= 0)
        trial = replace(
            outcomes,
            detections=detections,
            objects=replace(outcomes.objects, counts=counts),
            matches=Matches(hits, found[hits], np.ones((1, len(hits)), np.int64)),
        )
        accumulator = accumulators(host, trial)([0], 0, options.cap)
        ap = average_precision(accumulator, None, options.rules.interpolation)[0]
        # A class left without objects stays in the mean at 0, as in tidecv.
        return float(mean_defined(np.nan_to_num(ap[supported])))

    return mended(None), [mended(kind) for kind in range(MISSED + 1)]
