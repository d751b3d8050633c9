"""`COCOeval.eval`: precision, recall and scores, in pycocotools' layout."""

import datetime
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from evalkit.coco.matching import Matching, cpu_backend
from evalkit.tasks.detection.matching.outcomes import MatchOutcomes
from evalkit.tasks.detection.matching.precision_recall import pr_accumulator

USUAL_CAPS = [1, 10, 100]
UNDEFINED = -1  # pycocotools' value for a class that has no objects in an area range


class _Axes(NamedTuple):
    """The lengths of the axes of `precision` and `scores`. `recall` has no recall points."""

    thresholds: int
    recall_points: int
    classes: int
    area_ranges: int
    caps: int


class Curves:
    """The result of `accumulate`. Its arrays are computed when they are asked for.

    `loses_id_zero` says whether a match was dropped because its object has the id 0.
    """

    def __init__(self, matching: Matching, params: Any) -> None:
        """`params` give the recall points, and are passed on to `eval`."""
        self._matching = matching
        self._recall_points = np.array(params.recThrs, float)
        self._caps = [int(cap) for cap in matching.params.maxDets]
        self._outcomes, self.loses_id_zero = _without_id_zero(matching)
        self._axes = _Axes(
            thresholds=len(matching.bits),
            recall_points=len(self._recall_points),
            classes=self._outcomes.classes,
            area_ranges=len(matching.ranges),
            caps=len(self._caps),
        )
        self._header = {
            "params": params,
            "counts": list(self._axes),
            "date": datetime.datetime.now().isoformat(" ", "seconds"),
        }

    def whole(self) -> dict[str, Any]:
        """Everything that pycocotools puts in `eval`."""
        return self._header | self._precision_and_recall(self._caps) | {"scores": self._scores()}

    def for_summary(self, params: Any) -> dict[str, Any]:
        """The part of `eval` that `summarize` reads."""
        if self._caps == list(params.maxDets) == USUAL_CAPS:
            return self._precision_and_recall(precision_caps=self._caps[-1:])
        return self._precision_and_recall(precision_caps=self._caps)

    def _precision_and_recall(self, precision_caps: list[int]) -> dict[str, Any]:
        """Recall at every cap, and precision at these caps, which must include the largest."""
        xp = cpu_backend()
        axes = self._axes
        precision = np.full(axes, np.nan)
        recall = np.empty((axes.thresholds, axes.classes, axes.area_ranges, axes.caps))
        for range_index, area in enumerate(self._matching.ranges):
            support = self._support(area)
            accumulators = {
                cap: pr_accumulator(xp, self._outcomes, self._matching.bits, area, cap)
                for cap in precision_caps
            }
            at_largest_cap = accumulators[self._caps[-1]]
            for cap_index, cap in enumerate(self._caps):
                recalled = at_largest_cap.found(cap, None) / np.maximum(support, 1)
                recall[..., range_index, cap_index] = _where_defined(recalled, support)
                if cap in accumulators:
                    by_class = accumulators[cap].precision(self._recall_points, None)
                    by_point = by_class.transpose(0, 2, 1)
                    precision[..., range_index, cap_index] = _where_defined(by_point, support)
        return {"precision": precision, "recall": recall}

    def _support(self, area: int) -> np.ndarray:
        """The number of objects of each class that count in an area range."""
        objects = self._outcomes.objects
        return np.bincount(objects.label[objects.counts[area]], minlength=self._outcomes.classes)

    def _scores(self) -> np.ndarray:
        """The score of the detection that reaches each recall point, or 0 if none does."""
        matches = self._outcomes.matches
        rank = self._outcomes.detections.rank[matches.detection]
        best_scores = self._best_scores()
        scores = np.empty(self._axes)
        for range_index, area in enumerate(self._matching.ranges):
            support = self._support(area)
            hits_needed = _hits_needed(support, self._recall_points)
            object_counts = self._outcomes.objects.counts[area][matches.object]
            for cap_index, cap in enumerate(self._caps):
                may_hit = object_counts & (rank < cap)
                for row, bit in enumerate(self._matching.bits):
                    is_matched = ((matches.threshold_bits[area] >> bit) & 1) == 1
                    hits = matches.detection[may_hit & is_matched]
                    reached = self._scores_of_hits(hits, hits_needed)
                    # A class's first detection reaches recall 0, even if it is a false positive.
                    reached[0] = best_scores
                    scores[row, :, :, range_index, cap_index] = _where_defined(reached, support)
        return scores

    def _best_scores(self) -> np.ndarray:
        """The highest score of each class, or 0 if it has no detections."""
        detections = self._outcomes.detections
        starts = self._class_starts(detections.label)
        has_detections = np.diff(starts) > 0
        padded_scores = np.append(detections.score, [0])
        return np.where(has_detections, padded_scores[starts[:-1]], 0)

    def _scores_of_hits(self, hits: np.ndarray, nth: np.ndarray) -> np.ndarray:
        """The score of the nth hit of each class, counted from 1, or 0 if the class has fewer."""
        detections = self._outcomes.detections
        starts = self._class_starts(detections.label[hits])
        has_enough = nth <= np.diff(starts)
        position = np.where(has_enough, starts[:-1] + nth - 1, -1)
        padded_scores = np.append(detections.score[hits], [0])  # position -1 takes this 0
        return padded_scores[position]

    def _class_starts(self, sorted_labels: np.ndarray) -> np.ndarray:
        """Where each class starts among the labels, followed by where the last one ends."""
        return sorted_labels.searchsorted(np.arange(self._outcomes.classes + 1))


def _where_defined(values: np.ndarray, support: np.ndarray) -> np.ndarray:
    return np.where(support > 0, values, UNDEFINED)


def _hits_needed(support: np.ndarray, recall_points: np.ndarray) -> np.ndarray:
    """(recall points, classes) the fewest true positives that reach each recall point."""
    columns = []
    for objects in support:
        possible_recalls = np.arange(objects + 1) / max(objects, 1)
        columns.append(possible_recalls.searchsorted(recall_points))
    return np.column_stack(columns)


def _without_id_zero(matching: Matching) -> tuple[MatchOutcomes, bool]:
    """The outcomes without matches to the object whose id is 0, and whether there was one.

    pycocotools stores a match as the object's id, and takes 0 for no match.
    """
    outcomes = matching.outcomes
    matches = outcomes.matches
    counts_with_id_zero = outcomes.objects.counts & (matching.object_ids == 0)
    is_lost = counts_with_id_zero[:, matches.object]
    if not is_lost.any():
        return outcomes, False
    kept = replace(matches, threshold_bits=np.where(is_lost, 0, matches.threshold_bits))
    is_changed = kept.threshold_bits[matching.ranges] != matches.threshold_bits[matching.ranges]
    return replace(outcomes, matches=kept), bool(is_changed.any())
