"""Finding and matching the objects of each structure."""

import math
from typing import Any

import numpy as np

from evalkit.analysis.explainer import ranked
from evalkit.maps.assignment import match_objects
from evalkit.maps.objects import MapObjects, connected_objects, numbered_objects
from evalkit.report.data import (
    MetricView,
    Table,
)
from evalkit.tasks.semantic.measures.base import Mark, MeasureLayout
from evalkit.tasks.semantic.measures.objects.counts import ObjectCounts, ObjectResult
from evalkit.tasks.semantic.measures.objects.metrics import OVERALL, PER_CLASS, RATES, SUMS
from evalkit.tasks.semantic.measures.objects.tables import object_tables
from evalkit.tasks.semantic.structures import Spacing, StructureMasks, spacing_setting
from evalkit.warning_codes import ReportWarning, make_warning

MOST_MARKS = 30  # of each kind, in one structure
LEAST_PIECES = 3  # an only object in so many pieces looks like a mask of several


class ObjectMeasure(ObjectCounts):
    """An object is a connected component of a structure, or one id under --instance-ids."""

    switches = ("per_object", "instance_ids")
    uses_spacing = True
    overall = OVERALL
    per_class = PER_CLASS

    def measure(self, masks: StructureMasks, spacing: Spacing) -> ObjectResult:
        pieces: tuple[int | None, ...] = ()
        if masks.ids is None:
            sides = [connected_objects(mask, self.xp) for mask in (masks.true, masks.predicted)]
        else:
            sides = [numbered_objects(ids, self.xp) for ids in masks.ids]
            pieces = tuple(map(_pieces_of_only_object, sides, (masks.true, masks.predicted)))
        truth, preds = (side.select(side.sizes >= self.options.least_pixels) for side in sides)
        matches = match_objects(truth, preds, self.options.least_iou)
        is_found = np.isin(np.arange(truth.total), matches.true)
        false = np.setdiff1d(np.arange(preds.total), matches.predicted)
        is_marked = np.isin(np.arange(preds.total), ranked(preds.sizes, false)[:MOST_MARKS])
        return ObjectResult(
            pixels=truth.sizes,
            sizes=truth.sizes * math.prod(spacing.as_written),
            is_found=is_found,
            iou=math.fsum(matches.iou.tolist()),
            false=len(false),
            missed_ids=truth.values[~is_found],
            missed_places=truth.select(~is_found).places(),
            false_places=preds.select(is_marked).places(),
            pieces=pieces,
        )

    def settings(self) -> dict[str, Any]:
        options = self.options
        return {
            "objects": "instance_ids" if options.instance_ids else "components",
            "iou": options.least_iou,
            "min_size": options.least_pixels,
            "object_sizes": list(options.size_limits),
            "spacings": spacing_setting(self.spacings),
        }

    def truth_parts(self) -> list[np.ndarray]:
        if not self.options.instance_ids:
            return []
        sizes = [result.pixels for result in self.results]
        return [np.sort(np.concatenate([np.zeros(0, np.int64), *sizes]))]

    def layout(self) -> MeasureLayout:
        rates = [metric.name for metric in RATES]
        counts = [metric.name for metric in SUMS]
        class_views = []
        if self.structures.outcomes.averaged.sum() > 1:
            columns = ["objects", "object_fn", "object_fp", *rates]
            class_views.append(MetricView("By class, object by object", columns))
        return MeasureLayout(
            summary=[MetricView("Object by object", rates), MetricView("", counts)],
            compared=rates,
            weakest_by="object_f1",
            class_views=class_views,
            notes=self._notes(),
            opening="Object F1 is {object_f1}: {object_tp} of {objects} objects are found, and "
            "{object_fp} more are false.",
        )

    def _notes(self) -> list[str]:
        options = self.options
        noun = self.structures.maps.pixel_noun
        if options.instance_ids:
            what = "Each value but 0 is an object"
        else:
            what = f"An object is a piece of connected {noun}s"
        if options.least_iou:
            notes = [f"{what}; a match needs IoU {options.least_iou:g}"]
        else:
            notes = [f"{what}; any overlap can match"]
        if options.least_pixels > 1:
            notes.append(f"Objects of fewer than {options.least_pixels:,} {noun}s are left out")
        return notes

    def warnings(self) -> list[ReportWarning]:
        if not self.options.instance_ids:
            return []
        warnings = []
        for side, name in enumerate(("ground truth", "predictions")):
            pieces = [result.pieces[side] for result in self.results]
            if None not in pieces and max(filter(None, pieces), default=0) >= LEAST_PIECES:
                message = (
                    f"No image of the {name} has more than one id, so separate pieces count as one "
                    "object. For plain masks, number the pieces, or pass --per-object instead."
                )
                warnings.append(make_warning("single_instance_id", message))
        return warnings

    def tables(self) -> list[Table]:
        return object_tables(self)

    def mistakes(self) -> tuple[np.ndarray, np.ndarray]:
        return self.counts.fn, self.counts.fp

    def marks(self, structure: int) -> list[Mark]:
        result = self.results[structure]
        sizes = result.pixels[~result.is_found]
        largest = ranked(sizes, np.arange(len(sizes)))[:MOST_MARKS]
        name = self.structures.names(structure)["class"]
        missed = [Mark(name, True, result.missed_places.box(n)) for n in largest]
        false_count = min(result.false, MOST_MARKS)
        false = [Mark(name, False, result.false_places.box(n)) for n in range(false_count)]
        return missed + false


def _pieces_of_only_object(objects: MapObjects, mask: np.ndarray) -> int | None:
    if objects.total > 1:
        return None
    return connected_objects(mask).total
