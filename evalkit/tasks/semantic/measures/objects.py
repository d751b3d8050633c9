"""Lesions, cells and other objects, matched and counted one by one."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from evalkit.analysis.explainer import FIRST_SHOWN, ListedRows, example_table, ranked
from evalkit.analysis.metric import Metric
from evalkit.compute.rates import Counts, ratio
from evalkit.compute.score_kinds import is_whole
from evalkit.maps.assignment import match_objects
from evalkit.maps.objects import MapObjects, Places, connected_objects, numbered_objects
from evalkit.report.data import (
    Column,
    Direction,
    MetricView,
    Table,
    Unit,
    count_column,
    text_column,
)
from evalkit.report.metric_roles import FalseAlarms, Hits, Misses, Precision
from evalkit.tasks.semantic.measures.base import Mark, MeasureLayout, StructureMeasure
from evalkit.tasks.semantic.metrics import MapMetric, PixelTotals, over_classes
from evalkit.tasks.semantic.structures import Spacing, StructureMasks, spacing_setting
from evalkit.warning_codes import ReportWarning, make_warning

HITS = "object_tp"
SIZES = ("small", "medium", "large")
MOST_MARKS = 30  # of each kind, in one structure
SIZE_ROWS_SHOWN = 12
SIZE_SLACK = 1 + 1e-9  # an object exactly at a limit must reach it, however the product rounds
LEAST_PIECES = 3  # an only object in so many pieces looks like a mask of several
CASE_AND_CLASS = [text_column("case", "Case"), text_column("class", "Class")]
OBJECTS = count_column("objects", "Objects")
MISSED = Column("missed", "Missed", "count", "lower")


class ObjectResult(NamedTuple):
    """The objects of one structure."""

    # These have an entry for each true object.
    pixels: np.ndarray
    sizes: np.ndarray  # in the spacing's unit
    is_found: np.ndarray

    iou: float  # summed over the matches
    false: int
    missed_ids: np.ndarray  # the value of each missed object in its map
    missed_places: Places
    false_places: Places  # of the largest few
    # Under --instance-ids, for each side: the pieces of its object, or None if it has several.
    pieces: tuple[int | None, ...]


class ObjectTotals(NamedTuple):
    """The counts of each scored class, under one weighting of the images."""

    counts: Counts
    iou: np.ndarray
    cases: int

    @property
    def objects(self) -> np.ndarray:
        """The true objects."""
        return self.counts.tp + self.counts.fn

    @property
    def mean_of_sides(self) -> np.ndarray:
        """TP + FP / 2 + FN / 2, by which F1 and PQ are divided."""
        return self.counts.tp + (self.counts.fp + self.counts.fn) / 2

    def precision(self) -> np.ndarray:
        """It is 0 for a class that is never predicted, unless it has no true objects either."""
        return np.where(self.mean_of_sides > 0, self.counts.precision(), np.nan)


def _totals(totals: PixelTotals) -> ObjectTotals:
    objects = totals.measure(ObjectMeasure)
    weights = totals.weights
    by_class = objects.structures.by_class
    counts = Counts(*(by_class(count, weights).astype(np.int64) for count in objects.counts))
    cases = len(objects.structures.maps.images) if weights is None else int(weights.sum())
    return ObjectTotals(counts, by_class(objects.iou, weights), cases)


def _cases_with(
    amounts: Callable[["ObjectMeasure"], np.ndarray],
) -> Callable[[PixelTotals, int | None], np.ndarray]:
    """Make a metric's `involved`: the cases in which a structure of the class has an amount."""

    def involved(totals: PixelTotals, row: int | None) -> np.ndarray:
        objects = totals.measure(ObjectMeasure)
        is_involved = amounts(objects) > 0
        if row is not None:
            is_involved &= objects.structures.row == row
        return np.unique(objects.structures.image[is_involved])

    return involved


WITH_TRUTH = _cases_with(lambda objects: objects.counts.tp + objects.counts.fn)
WITH_EITHER = _cases_with(lambda objects: np.sum(objects.counts, axis=0))


def _metric(
    name: str, label: str, compute: Callable[[ObjectTotals], np.ndarray], **declared: Any
) -> MapMetric:
    return Metric(name, label, lambda totals: compute(_totals(totals)), hits=HITS, **declared)


def _count(
    name: str,
    label: str,
    compute: Callable[[ObjectTotals], np.ndarray],
    better: Direction,
    **declared: Any,
) -> MapMetric:
    return _metric(name, label, compute, unit="count", better=better, **declared)


def _recall_of_size(size: int) -> MapMetric:
    def compute(totals: PixelTotals) -> np.ndarray:
        objects = totals.measure(ObjectMeasure)
        by_class = objects.structures.by_class
        tp = by_class(objects.found_by_size[:, size], totals.weights)
        return ratio(tp, by_class(objects.true_by_size[:, size], totals.weights))

    return Metric(
        f"object_recall_{SIZES[size]}",
        f"Recall, {SIZES[size]}",
        compute,
        involved=_cases_with(lambda objects: objects.true_by_size[:, size]),
        meaning=f"The share of the {SIZES[size]} objects that are found, by `--object-sizes`",
        hits=HITS,
    )


RATES = [
    _metric(
        "object_f1",
        "Object F1",
        lambda totals: ratio(totals.counts.tp, totals.mean_of_sides),
        involved=WITH_EITHER,
        meaning="The harmonic mean of object precision and recall",
    ),
    _metric(
        "object_precision",
        "Object precision",
        ObjectTotals.precision,
        involved=WITH_EITHER,
        meaning="The share of the predicted objects that match a true one",
        role=Precision(),
    ),
    _metric(
        "object_recall",
        "Object recall",
        lambda totals: ratio(totals.counts.tp, totals.objects),
        involved=WITH_TRUTH,
        meaning="The share of the true objects that are found",
    ),
    _metric(
        "pq",
        "PQ",
        lambda totals: ratio(totals.iou, totals.mean_of_sides),
        involved=WITH_EITHER,
        meaning="Panoptic quality: object F1 times the mean IoU of the matches",
    ),
]
RECALL_BY_SIZE = [_recall_of_size(size) for size in range(len(SIZES))]
SUMS = [
    _count(
        "objects",
        "Objects",
        lambda totals: totals.objects,
        None,
        involved=WITH_TRUTH,
        meaning="The number of true objects",
    ),
    _count(
        "object_tp",
        "Found",
        lambda totals: totals.counts.tp,
        "higher",
        involved=WITH_TRUTH,
        meaning="The number of true objects that are matched",
        role=Hits(out_of=("objects",)),
    ),
    _count(
        "object_fn",
        "Missed",
        lambda totals: totals.counts.fn,
        "lower",
        involved=WITH_TRUTH,
        meaning="The number of true objects without a match",
        role=Misses(out_of=("objects",)),
    ),
    _count(
        "object_fp",
        "False",
        lambda totals: totals.counts.fp,
        "lower",
        meaning="The number of predicted objects without a match",
        role=FalseAlarms(),
    ),
    _metric(
        "object_fp_per_case",
        "False per case",
        lambda totals: ratio(totals.counts.fp, totals.cases),
        unit="measure",
        better="lower",
        meaning="The mean number of false objects in an image or volume",
        role=FalseAlarms(),
    ),
]


def _mean(metric: MapMetric) -> MapMetric:
    return replace(over_classes(metric), involved=metric.involved)


def _sum(metric: MapMetric) -> MapMetric:
    return replace(metric, compute=lambda totals: metric.compute(totals).sum())


class ObjectMeasure(StructureMeasure[ObjectResult]):
    """An object is a connected component of a structure, or one id under --instance-ids."""

    switches = ("per_object", "instance_ids")
    uses_spacing = True
    overall = (*map(_mean, RATES), *map(_sum, SUMS), *map(_mean, RECALL_BY_SIZE))
    per_class = (*RATES, *SUMS, *RECALL_BY_SIZE)

    counts: Counts  # of each structure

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

    def collect(self, results: list[ObjectResult], spacings: list[Spacing]) -> None:
        self.results = results
        self.spacings = spacings
        self.iou = np.array([result.iou for result in results])
        self.true_by_size = np.zeros((len(results), len(SIZES)), np.int64)
        self.found_by_size = np.zeros_like(self.true_by_size)
        for number, result in enumerate(results):
            size = np.digitize(result.sizes * SIZE_SLACK, self.options.size_limits)
            self.true_by_size[number] = np.bincount(size, minlength=len(SIZES))
            self.found_by_size[number] = np.bincount(size[result.is_found], minlength=len(SIZES))
        tp = self.found_by_size.sum(1)
        fp = np.array([result.false for result in results], np.int64)
        self.counts = Counts(tp, fp, self.true_by_size.sum(1) - tp)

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

    @property
    def _unit(self) -> str:
        """The unit of the objects' sizes."""
        maps = self.structures.maps
        power = "³" if maps.volumes else "²"
        if self.spacings[0].is_from_nifti:
            return f"mm{power}"
        return f"units{power}" if self.options.spacing else f"{maps.pixel_noun}s"

    def tables(self) -> list[Table]:
        return [self._size_table(), self._case_table(), self._missed_table()]

    def _size_table(self) -> Table:
        structures = self.structures
        outcomes = structures.outcomes
        low, high = self.options.size_limits
        ranges = [f"under {low:,g}", f"{low:,g} to {high:,g}", f"from {high:,g}"]
        rows = []
        for label in np.unique(structures.label):
            objects = self.true_by_size[structures.label == label].sum(0)
            tp = self.found_by_size[structures.label == label].sum(0)
            for size in np.flatnonzero(objects):
                row = {
                    "class": outcomes.classes.names[label],
                    "size": SIZES[size],
                    "range": f"{ranges[size]} {self._unit}",
                    "objects": int(objects[size]),
                    "missed": int(objects[size] - tp[size]),
                    "recall": float(tp[size] / objects[size]),
                }
                rows.append(row)
        names = [text_column(name, name.capitalize()) for name in ("class", "size", "range")]
        columns = [*names, OBJECTS, MISSED, Column("recall", "Recall")]
        return Table("recall_by_size", "Recall by object size", columns, rows, lead=SIZE_ROWS_SHOWN)

    def _case_table(self) -> Table:
        tp, fp, fn = (count.tolist() for count in self.counts)
        rows: list[dict[str, Any]] = [
            {**self.structures.names(n), "objects": tp[n] + fn[n], "missed": fn[n], "false": fp[n]}
            for n in range(len(self.structures))
        ]
        rows.sort(key=lambda row: (-row["missed"], -row["false"]))
        return Table(
            "objects_by_case",
            "Cases with the most missed objects",
            [*CASE_AND_CLASS, OBJECTS, MISSED, Column("false", "False", "count", "lower")],
            rows,
            lead=FIRST_SHOWN,
            role="explanation",
            per_case=True,
            full_only=True,
        )

    def _missed_table(self) -> Table:
        results = self.results
        missed = self.counts.fn
        structure = np.repeat(np.arange(len(results)), missed)
        first_miss = np.cumsum(missed) - missed
        sizes = np.concatenate([[], *(result.sizes[~result.is_found] for result in results)])
        axes = "xyz" if self.structures.maps.volumes else "xy"

        def row(miss: int) -> dict[str, Any]:
            result = results[structure[miss]]
            position = miss - first_miss[structure[miss]]
            cells: dict[str, Any] = self.structures.names(structure[miss])
            if self.options.instance_ids:
                cells["id"] = int(result.missed_ids[position])
            cells["size"] = float(sizes[miss])
            centre = result.missed_places.centre[position]
            return cells | dict(zip(axes, map(round, centre[::-1].tolist()), strict=True))

        columns = list(CASE_AND_CLASS)
        if self.options.instance_ids:
            columns.append(count_column("id", "Id"))
        unit: Unit = "count" if is_whole(sizes) else "measure"
        columns.append(Column("size", f"Size in {self._unit}", unit, None))
        columns += [count_column(axis, axis) for axis in axes]
        largest_first = ListedRows.of(ranked(sizes, np.arange(len(sizes))), row)
        note = f"The position is the index of the {self.structures.maps.pixel_noun} at the centre."
        return example_table("missed_objects", "Missed objects", columns, largest_first, note)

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
