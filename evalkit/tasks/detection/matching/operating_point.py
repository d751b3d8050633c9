"""What a user of the model would see: the detections at or above one confidence."""

import numpy as np
from msgspec import Struct

from evalkit.compute.arrays import count_pairs
from evalkit.compute.backend import Backend, NumpyBackend
from evalkit.tasks.detection.geometry.pairs import GroupedRows, Similarity
from evalkit.tasks.detection.matching.greedy import effective, match
from evalkit.tasks.detection.matching.outcomes import MatchOutcomes
from evalkit.tasks.detection.matching.ranking import order_by_score
from evalkit.tasks.detection.settings.options import MatchingOptions


class OperatingPoint(Struct, frozen=True):
    """Positions in the outcomes. Crowds, and the detections that they absorb, are in none."""

    found: np.ndarray  # objects
    missed: np.ndarray  # objects
    false: np.ndarray  # detections

    def counts(
        self, outcomes: MatchOutcomes, weights: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """True positives, false positives and false negatives, per class."""

        def per_class(label: np.ndarray, image: np.ndarray, rows: np.ndarray) -> np.ndarray:
            weight = None if weights is None else weights[image[rows]]
            return np.bincount(label[rows], weight, outcomes.classes).astype(np.int64)

        objects, detections = outcomes.objects, outcomes.detections
        own = [
            per_class(objects.label, objects.image, self.found),
            per_class(detections.label, detections.image, self.false),
            per_class(objects.label, objects.image, self.missed),
        ]
        true, false, missed = outcomes.ranks.total("operating point", np.array(own))
        return true, false, missed


class MatchStatus(Struct, frozen=True):
    """What each detection is at `conf_iou`. Matching goes by score, so no cut changes it."""

    object: np.ndarray  # the one that it finds, or -1
    false: np.ndarray


def match_status(outcomes: MatchOutcomes, options: MatchingOptions) -> MatchStatus:
    matches, bit = outcomes.matches, 1 << options.iou_thresholds.index(options.operating_iou)
    made = np.flatnonzero(matches.threshold_bits[0] & bit)
    false = ~outcomes.detections.optional  # also a box of negative area, which AP leaves out
    false[matches.detection[made]] = False
    made = made[outcomes.objects.counts[0][matches.object[made]]]
    found = np.full(len(false), -1, np.int32)
    found[matches.detection[made]] = matches.object[made]
    return MatchStatus(found, false)


def operating_point(outcomes: MatchOutcomes, status: MatchStatus) -> OperatingPoint:
    confident = np.flatnonzero(outcomes.confident())
    found, hits = np.zeros(len(outcomes.objects.row), bool), status.object[confident]
    found[hits[hits >= 0]] = True
    missed = np.flatnonzero(~found & outcomes.objects.counts[0])
    return OperatingPoint(np.flatnonzero(found), missed, confident[status.false[confident]])


def confusion_cells(
    xp: Backend, outcomes: MatchOutcomes, point: OperatingPoint, similarity: Similarity, iou: float
) -> np.ndarray:
    """(cells, 3) true class, predicted class and count; background comes after the last class.

    The diagonal is the true positives. False positives are then matched to missed objects of other
    classes, so each row adds up to TP + FN and each column to TP + FP.
    """
    detections, objects, background = outcomes.detections, outcomes.objects, outcomes.classes
    false, missed = point.false, point.missed
    taken_for = np.full(len(missed), background)
    stray = np.ones(len(false), bool)
    if outcomes.classes > 1:
        false = false[
            order_by_score(xp, detections.image[false], outcomes.images, detections.score[false])
        ]
        ours = GroupedRows(xp.put(detections.row[false]), xp.put(detections.image[false]))
        theirs = GroupedRows(xp.put(objects.row[missed]), xp.put(objects.image[missed]))
        pairs = similarity.pairs(xp, ours, theirs, effective(iou))
        predicted = xp.put(detections.label[false])[pairs.detection]
        pairs = pairs.select(predicted != xp.put(objects.label[missed])[pairs.object])
        never = xp.zeros(len(missed), "bool")
        won = match(xp, pairs, ours.group, [iou], ~never[:, None], never)
        pairs = pairs.select(won[:, 0] != 0)
        taken_for[xp.get(pairs.object)] = detections.label[false[xp.get(pairs.detection)]]
        stray[xp.get(pairs.detection)] = False
    hits = objects.label[point.found]
    rows = np.concatenate([hits, objects.label[missed], np.full(stray.sum(), background)])
    columns = np.concatenate([hits, taken_for, detections.label[false[stray]]])
    cells = count_pairs(xp, xp.put(rows), xp.put(columns), background + 1)
    if outcomes.ranks.size == 1:
        return cells
    rows, columns, counts = outcomes.ranks.joined("confusion", *cells.T)
    return count_pairs(NumpyBackend(), rows, columns, background + 1, counts)
