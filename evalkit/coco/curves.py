"""`COCOeval.eval`: precision, recall and scores, in pycocotools' layout. -1 is undefined."""

import datetime
from typing import Any

import numpy as np
from msgspec.structs import replace

from evalkit.coco.matching import Matching, cpu_backend
from evalkit.tasks.detection.matching.outcomes import MatchOutcomes
from evalkit.tasks.detection.matching.precision_recall import pr_accumulator

USUAL_CAPS = [1, 10, 100]


class Curves:
    def __init__(self, matching: Matching, params: Any) -> None:
        """`params` give the recall points, and are passed on to `eval`."""
        self._points = np.array(params.recThrs, float)
        self._matching, self._caps = matching, list(map(int, matching.params.maxDets))
        self._outcomes, self.loses_id_zero = _without_id_zero(matching)
        classes, ranges = self._outcomes.classes, len(matching.ranges)
        self._shape = len(matching.bits), len(self._points), classes, ranges, len(self._caps)
        self._header = {
            "params": params,
            "counts": list(self._shape),
            "date": datetime.datetime.now().isoformat(" ", "seconds"),
        }

    def whole(self) -> dict[str, Any]:
        return self._header | self._precision_and_recall(self._caps) | {"scores": self._scores()}

    def for_summary(self, params: Any) -> dict[str, Any]:
        """With the usual caps, `summarize` reads the precision of only the largest."""
        is_usual = self._caps == list(params.maxDets) == USUAL_CAPS
        return self._precision_and_recall(self._caps[-1:] if is_usual else self._caps)

    def _precision_and_recall(self, precision_caps: list[int]) -> dict[str, Any]:
        xp, bits, caps = cpu_backend(), self._matching.bits, self._caps
        precision = np.full(self._shape, np.nan)
        recall = np.empty((len(bits), *self._shape[2:]))
        for position, area in enumerate(self._matching.ranges):
            support = self._support(area)
            counted = {c: pr_accumulator(xp, self._outcomes, bits, area, c) for c in precision_caps}
            for column, cap in enumerate(caps):
                found = counted[caps[-1]].found(cap, None) / np.maximum(support, 1)
                recall[..., position, column] = np.where(support > 0, found, -1)
                if cap in counted:
                    curves = counted[cap].precision(self._points, None).transpose(0, 2, 1)
                    precision[..., position, column] = np.where(support > 0, curves, -1)
        return {"precision": precision, "recall": recall}

    def _support(self, area: int) -> np.ndarray:
        objects = self._outcomes.objects
        return np.bincount(objects.label[objects.counts[area]], minlength=self._outcomes.classes)

    def _scores(self) -> np.ndarray:
        """The score of the detection with which each recall point is reached; 0 if it never is."""
        detections, matches = self._outcomes.detections, self._outcomes.matches
        scores, labels = np.empty(self._shape), np.arange(self._outcomes.classes + 1)
        # Recall 0 is reached by a class's first detection, whatever became of it.
        starts = detections.label.searchsorted(labels)
        best = np.where(np.diff(starts) > 0, np.append(detections.score, 0)[starts[:-1]], 0)
        for position, area in enumerate(self._matching.ranges):
            support = self._support(area)
            needed = np.column_stack([_hits_needed(count, self._points) for count in support])
            counts = self._outcomes.objects.counts[area][matches.object]
            for column, cap in enumerate(self._caps):
                may_hit = counts & (detections.rank[matches.detection] < cap)
                for row, bit in enumerate(self._matching.bits):
                    matched = matches.threshold_bits[area] >> bit & 1 == 1
                    hits = matches.detection[may_hit & matched]
                    first = detections.label[hits].searchsorted(labels)
                    reaching = np.where(needed <= np.diff(first), first[:-1] + needed - 1, -1)
                    reached = np.append(detections.score[hits], 0)[reaching]
                    reached[0] = best
                    scores[row, :, :, position, column] = np.where(support > 0, reached, -1)
        return scores


def _hits_needed(objects: int, points: np.ndarray) -> np.ndarray:
    return (np.arange(objects + 1) / max(objects, 1)).searchsorted(points)


def has_usable_points(params: Any) -> bool:
    """Whether the recall points rise from 0, as torchmetrics' own do too."""
    points = np.array(params.recThrs, float)
    return points.ndim == 1 and points[:1].tolist() == [0] and bool((np.diff(points) > 0).all())


def _without_id_zero(matching: Matching) -> tuple[MatchOutcomes, bool]:
    """pycocotools takes a match with annotation 0 for no match. Also whether there was one."""
    outcomes, matches = matching.outcomes, matching.outcomes.matches
    lost = (outcomes.objects.counts & (matching.object_ids == 0))[:, matches.object]
    if not lost.any():
        return outcomes, False
    kept = replace(matches, threshold_bits=np.where(lost, 0, matches.threshold_bits))
    changed = kept.threshold_bits[matching.ranges] != matches.threshold_bits[matching.ranges]
    return replace(outcomes, matches=kept), bool(changed.any())
