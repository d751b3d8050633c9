"""`COCOeval.ious` and `COCOeval.evalImgs`, which have an entry for each image and category."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from evalkit.coco.matching import Matching, cpu_backend
from evalkit.coco.params import POOLED_CATEGORY_ID
from evalkit.tasks.detection.geometry.pairs import GroupedRows
from evalkit.tasks.detection.matching.outcomes import GroupedObjects, RankedDetections

ANY_OVERLAP = math.ulp(0)  # the smallest similarity above 0


class Cell(NamedTuple):
    """An image and a category that has objects or detections, and the rows of each."""

    image: int
    label: int
    preds: slice
    truth: slice


class _MatchTables(NamedTuple):
    """The matches of one area range, with a row for each IoU threshold. An id of 0 is no match."""

    object_of_detection: np.ndarray
    detection_of_object: np.ndarray
    is_detection_ignored: np.ndarray


class Cells:
    """The result of `evaluate`, cut into a `Cell` for each image and category.

    Objects and detections are in order of image and category, and detections then by falling score.
    """

    def __init__(self, matching: Matching) -> None:
        self.matching = matching
        self.outcomes = matching.outcomes
        self.params = matching.params
        self.category_ids = self.params.catIds if self.params.useCats else [POOLED_CATEGORY_ID]
        self.object_group = self._group(self.outcomes.objects)

        group = self._group(self.outcomes.detections)
        order = group.argsort(kind="stable")
        self.detections = self.outcomes.detections.select(order)
        self.detection_group = group[order]
        new_position = order.argsort()
        self.matched_detection = new_position[self.outcomes.matches.detection]

    def __iter__(self) -> Iterator[Cell]:
        groups = np.union1d(self.detection_group, self.object_group)
        image, label = np.divmod(groups, self.outcomes.classes)
        preds = _rows_of_groups(self.detection_group, groups)
        truth = _rows_of_groups(self.object_group, groups)
        return map(Cell, image.tolist(), label.tolist(), preds, truth)

    def ious(self) -> dict[tuple[Any, Any], Any]:
        """A (detections, objects) matrix for each image and category, or `[]` if it is empty."""
        detections = GroupedRows(self.detections.row, self.detection_group)
        objects = GroupedRows(self.outcomes.objects.row, self.object_group)
        pairs = self.matching.similarity.pairs(cpu_backend(), detections, objects, ANY_OVERLAP)
        image_ids = self.params.imgIds
        matrices: dict[tuple[Any, Any], Any] = {
            (image_id, category_id): []
            for image_id in image_ids
            for category_id in self.category_ids
        }
        for image, label, preds, truth in self:
            shape = (preds.stop - preds.start, truth.stop - truth.start)
            if 0 in shape:
                continue
            first, end = pairs.detection.searchsorted([preds.start, preds.stop])
            rows = pairs.detection[first:end] - preds.start
            columns = pairs.object[first:end] - truth.start
            matrix = np.zeros(shape)
            matrix[rows, columns] = pairs.similarity[first:end]
            matrices[image_ids[image], self.category_ids[label]] = matrix
        return matrices

    def eval_images(self) -> list[dict[str, Any] | None]:
        """An entry for each category, area range and image, in that order.

        It is None where there is no object and no detection.
        """
        params = self.params
        cells = list(self)
        range_count = len(params.areaRng)
        image_count = len(params.imgIds)
        entry_count = len(self.category_ids) * range_count * image_count
        entries: list[dict[str, Any] | None] = [None] * entry_count

        detection_ids = self.matching.detection_ids[self.detections.row]
        detection_id_list = detection_ids.tolist()
        score_list = self.detections.score.tolist()
        for range_index, area in enumerate(self.matching.ranges):
            tables = self._match_tables(area, detection_ids)
            # pycocotools puts the ignored objects of a cell last.
            is_ignored = ~self.outcomes.objects.counts[area]
            order = np.lexsort((is_ignored, self.object_group))
            object_id_list = self.matching.object_ids[order].tolist()
            detection_of_object = tables.detection_of_object[:, order]
            ignore_flags = is_ignored[order].astype(np.int64)
            for image, label, preds, truth in cells:
                position = (label * range_count + range_index) * image_count + image
                entries[position] = {
                    "image_id": params.imgIds[image],
                    "category_id": self.category_ids[label],
                    "aRng": params.areaRng[range_index],
                    "maxDet": params.maxDets[-1],
                    "dtIds": detection_id_list[preds],
                    "gtIds": object_id_list[truth],
                    "dtMatches": tables.object_of_detection[:, preds].copy(),
                    "gtMatches": detection_of_object[:, truth].copy(),
                    "dtScores": score_list[preds],
                    "gtIgnore": ignore_flags[truth].copy(),
                    "dtIgnore": tables.is_detection_ignored[:, preds].copy(),
                }
        return entries

    def _group(self, side: RankedDetections | GroupedObjects) -> np.ndarray:
        return side.image * self.outcomes.classes + side.label

    def _match_tables(self, area: int, detection_ids: np.ndarray) -> _MatchTables:
        objects = self.outcomes.objects
        matches = self.outcomes.matches
        bits = np.array(self.matching.bits)
        is_matched = (matches.threshold_bits[area] >> bits[:, None]) & 1
        threshold, match = np.nonzero(is_matched)
        detection = self.matched_detection[match]
        matched_object = matches.object[match]

        object_of_detection = np.zeros((len(bits), len(detection_ids)))
        object_of_detection[threshold, detection] = self.matching.object_ids[matched_object]

        # A crowd can have many matches, and pycocotools keeps the last. These count from 1.
        last_detection = np.zeros((len(bits), len(objects.row)), np.int64)
        np.maximum.at(last_detection, (threshold, matched_object), detection + 1)
        detection_of_object = np.append([0.0], detection_ids)[last_detection]

        # A detection is ignored if it is unmatched and outside the range, or its object is ignored.
        is_ignored = (object_of_detection == 0) & ~self.detections.counts[area]
        is_ignored[threshold, detection] |= ~objects.counts[area][matched_object]
        return _MatchTables(object_of_detection, detection_of_object, is_ignored)


def _rows_of_groups(sorted_group: np.ndarray, groups: np.ndarray) -> Iterator[slice]:
    """For each of `groups`, the rows of `sorted_group` that belong to it."""
    starts = sorted_group.searchsorted(groups)
    stops = sorted_group.searchsorted(groups + 1)
    return map(slice, starts.tolist(), stops.tolist())
