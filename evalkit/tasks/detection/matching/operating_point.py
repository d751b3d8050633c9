"""What a user of the model would see: the detections at or above one confidence."""

import numpy as np
from msgspec import Struct

from evalkit.compute import rates
from evalkit.compute.arrays import count_pairs
from evalkit.compute.backend import Backend, NumpyBackend
from evalkit.tasks.detection.geometry.pairs import GroupedRows, Similarity
from evalkit.tasks.detection.matching.greedy import effective, match
from evalkit.tasks.detection.matching.outcomes import ANY_SIZE, MatchOutcomes
from evalkit.tasks.detection.matching.ranking import order_by_score
from evalkit.tasks.detection.settings.options import MatchingOptions


class MatchStatus(Struct, frozen=True):
    """What each detection is at --conf-iou. Matching goes by score, so --conf cannot change it."""

    object: np.ndarray  # the object that it finds, or -1
    false: np.ndarray  # whether it is a false positive. One that is ignored is neither

    @property
    def is_hit(self) -> np.ndarray:
        """Whether each detection finds an object."""
        return self.object >= 0


class OperatingPoint(Struct, frozen=True):
    """Positions in the outcomes. Crowds, and the detections that they absorb, are in none."""

    matched: np.ndarray  # objects
    missed: np.ndarray  # objects
    false: np.ndarray  # detections

    def counts(self, outcomes: MatchOutcomes, weights: np.ndarray | None = None) -> rates.Counts:
        """The true positives, false positives and false negatives of each class, on all ranks."""

        def per_class(label: np.ndarray, image: np.ndarray, rows: np.ndarray) -> np.ndarray:
            weight = None if weights is None else weights[image[rows]]
            return np.bincount(label[rows], weight, outcomes.classes).astype(np.int64)

        objects = outcomes.objects
        detections = outcomes.detections
        local = [
            per_class(objects.label, objects.image, self.matched),
            per_class(detections.label, detections.image, self.false),
            per_class(objects.label, objects.image, self.missed),
        ]
        return rates.Counts(*outcomes.ranks.total("operating point", np.array(local)))

    def errors_by_image(self, outcomes: MatchOutcomes) -> tuple[np.ndarray, np.ndarray]:
        """The missed objects and the false positives of each image, on all ranks."""
        local = [
            np.bincount(outcomes.objects.image[self.missed], minlength=outcomes.images),
            np.bincount(outcomes.detections.image[self.false], minlength=outcomes.images),
        ]
        missed, false = outcomes.ranks.total("errors", np.array(local))
        return missed, false


def match_status(outcomes: MatchOutcomes, options: MatchingOptions) -> MatchStatus:
    """The status of every detection, whatever its score."""
    matches = outcomes.matches
    bit = 1 << options.iou_thresholds.index(options.operating_iou)
    made = np.flatnonzero(matches.threshold_bits[ANY_SIZE] & bit)
    is_false = ~outcomes.detections.optional  # also a box of negative area, which AP leaves out
    is_false[matches.detection[made]] = False
    hits = made[outcomes.objects.counts[ANY_SIZE][matches.object[made]]]
    matched_object = np.full(len(is_false), -1, np.int32)
    matched_object[matches.detection[hits]] = matches.object[hits]
    return MatchStatus(matched_object, is_false)


def operating_point(outcomes: MatchOutcomes, status: MatchStatus) -> OperatingPoint:
    """What the detections that reach --conf find, miss and get wrong."""
    confident = np.flatnonzero(outcomes.confident())
    targets = status.object[confident]
    is_matched = np.zeros(len(outcomes.objects.row), bool)
    is_matched[targets[targets >= 0]] = True
    return OperatingPoint(
        matched=np.flatnonzero(is_matched),
        missed=np.flatnonzero(~is_matched & outcomes.objects.counts[ANY_SIZE]),
        false=confident[status.false[confident]],
    )


def confusion_cells(
    xp: Backend, outcomes: MatchOutcomes, point: OperatingPoint, similarity: Similarity, iou: float
) -> np.ndarray:
    """(cells, 3) true class, predicted class and count; background comes after the last class.

    The diagonal is the true positives. False positives are then matched to missed objects of other
    classes, so each row adds up to TP + FN and each column to TP + FP.
    """
    detections = outcomes.detections
    objects = outcomes.objects
    background = outcomes.classes
    false = point.false
    taken_for = np.full(len(point.missed), background)  # the predicted class of each missed object
    is_on_background = np.ones(len(false), bool)
    if outcomes.classes > 1:
        order = order_by_score(
            xp, detections.image[false], outcomes.images, detections.score[false]
        )
        false = false[order]
        in_false, in_missed = _confused_pairs(xp, outcomes, false, point.missed, similarity, iou)
        taken_for[in_missed] = detections.label[false[in_false]]
        is_on_background[in_false] = False

    hits = objects.label[point.matched]
    on_background = detections.label[false[is_on_background]]
    truth = np.concatenate(
        [hits, objects.label[point.missed], np.full(len(on_background), background)]
    )
    preds = np.concatenate([hits, taken_for, on_background])
    cells = count_pairs(xp, xp.put(truth), xp.put(preds), background + 1)
    if outcomes.ranks.size == 1:
        return cells
    truth, preds, counts = outcomes.ranks.joined("confusion", *cells.T)
    return count_pairs(NumpyBackend(), truth, preds, background + 1, counts)


def _confused_pairs(
    xp: Backend,
    outcomes: MatchOutcomes,
    false: np.ndarray,
    missed: np.ndarray,
    similarity: Similarity,
    iou: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Match false positives to missed objects of other classes; as positions in those two.

    `false` is in order of image and falling score.
    """
    detections = outcomes.detections
    objects = outcomes.objects
    preds = GroupedRows(xp.put(detections.row[false]), xp.put(detections.image[false]))
    truth = GroupedRows(xp.put(objects.row[missed]), xp.put(objects.image[missed]))
    pairs = similarity.pairs(xp, preds, truth, effective(iou))
    pred_label = xp.put(detections.label[false])[pairs.detection]
    truth_label = xp.put(objects.label[missed])[pairs.object]
    pairs = pairs.select(pred_label != truth_label)
    none = xp.zeros(len(missed), "bool")
    threshold_bits = match(xp, pairs, preds.group, [iou], counts=~none[:, None], reusable=none)
    pairs = pairs.select(threshold_bits[:, 0] != 0)
    return xp.get(pairs.detection), xp.get(pairs.object)
