"""`COCOeval.ious` and `COCOeval.evalImgs`, which have an entry for each image and category."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from evalkit.coco.matching import Matching, cpu_backend
from evalkit.tasks.detection.geometry.pairs import GroupedRows
from evalkit.tasks.detection.matching.outcomes import GroupedObjects, RankedDetections


class Cell(NamedTuple):
    """An image and a category that has objects or detections."""

    image: int
    label: int
    detections: slice
    objects: slice


class Cells:
    """Both sides in order of image and category, and the detections then by falling score."""

    def __init__(self, matching: Matching) -> None:
        self.matching, self.outcomes, self.params = matching, matching.outcomes, matching.params
        self.category_ids = self.params.catIds if self.params.useCats else [-1]
        group = self._group(self.outcomes.detections)
        order = group.argsort(kind="stable")
        self.detections, self.detection_group = self.outcomes.detections.select(order), group[order]
        self.matched_detection = order.argsort()[self.outcomes.matches.detection]
        self.object_group = self._group(self.outcomes.objects)

    def __iter__(self) -> Iterator[Cell]:
        groups = np.union1d(self.detection_group, self.object_group)
        ours, theirs = (
            map(slice, side.searchsorted(groups).tolist(), side.searchsorted(groups + 1).tolist())
            for side in (self.detection_group, self.object_group)
        )
        image, label = np.divmod(groups, self.outcomes.classes)
        return map(Cell, image.tolist(), label.tolist(), ours, theirs)

    def _group(self, side: RankedDetections | GroupedObjects) -> np.ndarray:
        return side.image * self.outcomes.classes + side.label

    def ious(self) -> dict[tuple[Any, Any], Any]:
        """(detections, objects) for each image and category; `[]` if either side has none."""
        detections = GroupedRows(self.detections.row, self.detection_group)
        objects = GroupedRows(self.outcomes.objects.row, self.object_group)
        pairs = self.matching.similarity.pairs(cpu_backend(), detections, objects, math.ulp(0))
        images, categories = self.params.imgIds, self.category_ids
        found: dict[tuple[Any, Any], Any] = {(i, k): [] for i in images for k in categories}
        for image, label, ours, theirs in self:
            if ours.stop > ours.start and theirs.stop > theirs.start:
                own = slice(*pairs.detection.searchsorted([ours.start, ours.stop]))
                matrix = np.zeros((ours.stop - ours.start, theirs.stop - theirs.start))
                at = pairs.detection[own] - ours.start, pairs.object[own] - theirs.start
                matrix[at] = pairs.similarity[own]
                found[images[image], categories[label]] = matrix
        return found

    def eval_images(self) -> list[dict[str, Any] | None]:
        """By category, area range and image. None where there is no object and no detection."""
        params, cells = self.params, list(self)
        ranges, images = len(params.areaRng), len(params.imgIds)
        entries: list[dict[str, Any] | None] = [None] * (len(self.category_ids) * ranges * images)
        detection_ids = self.matching.detection_ids[self.detections.row]
        ids, scores = detection_ids.tolist(), self.detections.score.tolist()
        for position, area in enumerate(self.matching.ranges):
            ignored = ~self.outcomes.objects.counts[area]
            order = np.lexsort((ignored, self.object_group))  # a cell's ignored objects come last
            took, taken_by, spared = self._matches(area, detection_ids)
            taken_by, ignored = taken_by[:, order], ignored[order].astype(np.int64)
            object_ids = self.matching.object_ids[order].tolist()
            for image, label, ours, theirs in cells:
                entries[(label * ranges + position) * images + image] = {
                    "image_id": params.imgIds[image],
                    "category_id": self.category_ids[label],
                    "aRng": params.areaRng[position],
                    "maxDet": params.maxDets[-1],
                    "dtIds": ids[ours],
                    "gtIds": object_ids[theirs],
                    "dtMatches": took[:, ours].copy(),
                    "gtMatches": taken_by[:, theirs].copy(),
                    "dtScores": scores[ours],
                    "gtIgnore": ignored[theirs].copy(),
                    "dtIgnore": spared[:, ours].copy(),
                }
        return entries

    def _matches(self, area: int, detection_ids: np.ndarray) -> tuple[np.ndarray, ...]:
        """For each threshold: the object id that each detection took, the detection id that took
        each object, and whether each detection is ignored. An id of 0 stands for no match."""
        objects, matches, bits = self.outcomes.objects, self.outcomes.matches, self.matching.bits
        threshold, made = np.nonzero(matches.threshold_bits[area] >> np.array(bits)[:, None] & 1)
        detection, obj = self.matched_detection[made], matches.object[made]
        took = np.zeros((len(bits), len(detection_ids)))
        took[threshold, detection] = self.matching.object_ids[obj]
        last = np.zeros((len(bits), len(objects.row)), np.int64)  # a crowd names its last match
        np.maximum.at(last, (threshold, obj), detection + 1)
        spared = (took == 0) & ~self.detections.counts[area]
        spared[threshold, detection] |= ~objects.counts[area][obj]
        return took, np.append(0.0, detection_ids)[last], spared
