"""TIDE (Bolya et al., 2020): the kind of each error, and the AP gained by fixing each kind."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from evalkit.compute.arrays import order_by
from evalkit.compute.backend import NumpyBackend
from evalkit.compute.rates import mean_defined
from evalkit.tasks.detection.geometry.pairs import GroupedRows, Pairs, Similarity, best_of_each
from evalkit.tasks.detection.matching.across_ranks import accumulators
from evalkit.tasks.detection.matching.greedy import effective
from evalkit.tasks.detection.matching.outcomes import ANY_SIZE, Matches, MatchOutcomes
from evalkit.tasks.detection.matching.precision_recall import average_precision
from evalkit.tasks.detection.matching.ranking import order_by_score
from evalkit.tasks.detection.matching.weighted import MatchCache

BACKGROUND_IOU = 0.1  # a detection that overlaps no object by more lies on the background
KINDS = range(6)
WRONG_CLASS, POOR_LOCATION, BOTH, DUPLICATE, BACKGROUND, MISSED = KINDS


class ErrorTypes(Struct, frozen=True, kw_only=True):
    """This rank's errors. The first four columns have a row for each false positive."""

    detection: np.ndarray  # position in the outcomes, ascending
    kind: np.ndarray
    object: np.ndarray  # the one that it was meant for; -1 for background
    iou: np.ndarray  # with that object
    mends: np.ndarray  # the rows that, once fixed, would find an object that was missed
    missed: np.ndarray  # the other objects that nothing found


class _Nearest(NamedTuple):
    object: np.ndarray  # -1 if there is none
    iou: np.ndarray


def classify_errors(cache: MatchCache, similarity: Similarity) -> ErrorTypes:
    """The kind of every false positive at --conf-iou, whatever its score."""
    outcomes = cache.outcomes
    false = np.flatnonzero(cache.status.false)
    same_class, other_class = _nearest(cache, false, similarity)
    threshold = effective(cache.options.operating_iou)
    conditions = {  # the first that holds decides
        POOR_LOCATION: (same_class.iou >= BACKGROUND_IOU) & (same_class.iou <= threshold),
        WRONG_CLASS: other_class.iou >= threshold,
        DUPLICATE: same_class.iou >= threshold,
        BACKGROUND: np.maximum(same_class.iou, other_class.iou) <= BACKGROUND_IOU,
    }
    kind = np.select(list(conditions.values()), list(conditions), default=BOTH)
    is_of_other_class = (kind == WRONG_CLASS) | (kind == BOTH)
    target = np.where(is_of_other_class, other_class.object, same_class.object)
    target[kind == BACKGROUND] = -1

    is_missed = outcomes.objects.counts[ANY_SIZE].copy()
    is_missed[cache.status.object[cache.status.is_hit]] = False
    fixable = np.flatnonzero((kind == WRONG_CLASS) | (kind == POOR_LOCATION))
    fixable = fixable[is_missed[target[fixable]]]
    # If several detections could be fixed to find one object, only the best scored is.
    row = outcomes.detections.row[false[fixable]]
    score = outcomes.detections.score[false[fixable]]
    fixable = fixable[np.lexsort((row, -score))]
    claimed, first = np.unique(target[fixable], return_index=True)
    is_missed[claimed] = False
    return ErrorTypes(
        detection=false,
        kind=kind,
        object=target,
        iou=np.where(is_of_other_class, other_class.iou, same_class.iou),
        mends=fixable[first],
        missed=np.flatnonzero(is_missed),
    )


def _nearest(
    cache: MatchCache, false: np.ndarray, similarity: Similarity
) -> tuple[_Nearest, _Nearest]:
    """For each false positive, the most similar object of its own class, and of any other."""
    xp = cache.xp
    detections = cache.outcomes.detections
    objects = cache.outcomes.objects
    # The search is far quicker image by image.
    by_image = order_by(NumpyBackend(), (detections.image[false], cache.outcomes.images))
    preds = false[by_image]
    truth = np.flatnonzero(objects.counts[ANY_SIZE])
    truth = truth[np.argsort(objects.row[truth])]
    pairs = similarity.pairs(
        xp,
        GroupedRows(xp.put(detections.row[preds]), xp.put(detections.image[preds])),
        GroupedRows(xp.put(objects.row[truth]), xp.put(objects.image[truth])),
        min(BACKGROUND_IOU, cache.options.operating_iou),
    )
    pred_label = xp.put(detections.label[preds])[pairs.detection]
    is_same_class = pred_label == xp.put(objects.label[truth])[pairs.object]

    def nearest(among: Pairs) -> _Nearest:
        best = best_of_each(xp, among, len(preds), len(truth))
        rows = by_image[xp.get(best.detection)]
        result = _Nearest(np.full(len(preds), -1), np.zeros(len(preds)))
        result.object[rows] = truth[xp.get(best.object)]
        result.iou[rows] = xp.get(best.similarity)
        return result

    same_class = pairs.select(xp.nonzero(is_same_class))
    other_class = pairs.select(xp.nonzero(~is_same_class))
    return nearest(same_class), nearest(other_class)


def mean_aps(cache: MatchCache, errors: ErrorTypes) -> tuple[float, list[float]]:
    """mAP as it is, and with each kind of error fixed on its own."""
    options = cache.options
    objects = cache.objects
    has_objects = np.bincount(objects.label, objects.counts[ANY_SIZE], cache.outcomes.classes) > 0

    def mean_ap(fixed_kind: int | None) -> float:
        outcomes = _with_kind_fixed(cache, errors, fixed_kind)
        accumulator = accumulators(NumpyBackend(), outcomes)([0], ANY_SIZE, options.cap)
        (ap,) = average_precision(accumulator, None, options.rules.interpolation)
        # A class left without objects stays in the mean at 0, as in tidecv.
        return float(mean_defined(np.nan_to_num(ap[has_objects])))

    return mean_ap(None), [mean_ap(kind) for kind in KINDS]


def _with_kind_fixed(cache: MatchCache, errors: ErrorTypes, kind: int | None) -> MatchOutcomes:
    """The outcomes without that kind of error, at one threshold and for objects of any size."""
    outcomes = cache.outcomes
    is_false = cache.status.false.copy()
    is_false[errors.detection[errors.kind == kind]] = False
    mends = errors.mends[errors.kind[errors.mends] == kind]
    matched_object = cache.status.object.copy()
    matched_object[errors.detection[mends]] = errors.object[mends]
    object_counts = outcomes.objects.counts[[ANY_SIZE]]
    if kind == MISSED:
        object_counts[:, errors.missed] = False
    detection_counts = is_false & outcomes.detections.counts[[ANY_SIZE]]
    detections = replace(outcomes.detections, counts=detection_counts)
    if kind == WRONG_CLASS:  # they move to their objects' classes, so must be ranked again
        label = detections.label.copy()
        label[errors.detection[mends]] = outcomes.objects.label[errors.object[mends]]
        host = NumpyBackend()
        order = order_by(host, (detections.image, outcomes.images))
        order = order[order_by_score(host, label[order], outcomes.classes, detections.score[order])]
        detections = replace(detections, label=label).select(order)
        matched_object = matched_object[order]
    hits = np.flatnonzero(matched_object >= 0)
    return replace(
        outcomes,
        detections=detections,
        objects=replace(outcomes.objects, counts=object_counts),
        matches=Matches(hits, matched_object[hits], np.ones((1, len(hits)), np.int64)),
    )
