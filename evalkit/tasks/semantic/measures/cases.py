"""Dice and surface distances for each class in each case, which is an image or a volume."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from evalkit.analysis.metric import Metric, metric_names
from evalkit.compute.backend import Backend
from evalkit.compute.cropping import bounding_slices
from evalkit.compute.rates import ratio
from evalkit.errors import InputError, short_list
from evalkit.maps.objects import connected_objects
from evalkit.report.data import Column, Direction, MetricView, Table, defined, text_column
from evalkit.report.metric_roles import FalseAlarms, MetricRole, Misses
from evalkit.report.table_charts import DotPerCase
from evalkit.tasks.semantic.measures.base import Mark, MeasureLayout, StructureMeasure
from evalkit.tasks.semantic.metrics import MapMetric, PixelTotals, over_classes, true_or_predicted
from evalkit.tasks.semantic.structures import (
    Spacing,
    StructureMasks,
    Structures,
    spacing_setting,
)

WORST_SHOWN = 5
MEANINGS = {
    Column("case_dice", "Case Dice"): "Dice within one case",
    Column("hd", "HD", "measure", "lower"): (
        "The Hausdorff distance: the farthest that either surface gets from the other"
    ),
    Column("hd95", "HD95", "measure", "lower"): (
        "The 95th percentile of the distances between the surfaces, in the worse direction"
    ),
    Column("assd", "ASSD", "measure", "lower"): (
        "The mean distance between the surfaces, over the points of both"
    ),
    Column("nsd", "Surface Dice"): "Surface Dice: the share of those points within `--tolerance`",
}
SURFACE_MEASURES = ("hd", "hd95", "assd", "nsd")
NAME_COLUMNS = [
    text_column("case", "Case"),
    text_column("class", "Class"),
    text_column("state", "State"),
]


def _case_mean(column: Column, meaning: str) -> MapMetric:
    """The metric that is each class's mean of one measure, over its cases."""

    def compute(totals: PixelTotals) -> np.ndarray:
        cases = totals.measure(CaseMeasure)
        sums = cases.structures.by_class(cases.values[column.name], totals.weights)
        return ratio(sums, cases.structures.by_class(1, totals.weights))

    return Metric(
        column.name,
        column.label,
        compute,
        column.unit,
        column.better,
        involved=true_or_predicted,
        meaning=meaning,
    )


def _case_count(
    name: str,
    label: str,
    is_counted: Callable[[Structures], np.ndarray | int],
    better: Direction,
    meaning: str,
    role: MetricRole | None = None,
) -> MapMetric:
    """The metric that counts some of each class's cases."""

    def compute(totals: PixelTotals) -> np.ndarray:
        structures = totals.measure(CaseMeasure).structures
        return structures.by_class(is_counted(structures), totals.weights).astype(np.int64)

    return Metric(
        name,
        label,
        compute,
        "count",
        better,
        involved=true_or_predicted,
        meaning=meaning,
        role=role,
    )


CASE_MEANS = [_case_mean(column, meaning) for column, meaning in MEANINGS.items()]
CASE_COUNTS = [
    _case_count(
        "cases",
        "Cases",
        lambda structures: 1,
        None,
        meaning="The number of cases with the class in the ground truth or the prediction",
    ),
    _case_count(
        "missed_cases",
        "Missed cases",
        lambda structures: structures.predicted_pixels == 0,
        "lower",
        meaning="The number of cases with the class only in the ground truth",
        role=Misses(out_of=()),
    ),
    _case_count(
        "false_cases",
        "False cases",
        lambda structures: structures.true_pixels == 0,
        "lower",
        meaning="The number of cases with the class only in the prediction",
        role=FalseAlarms(),
    ),
]


class CaseResult(NamedTuple):
    """What is measured of one structure."""

    surfaces: tuple[float, ...]  # as in SURFACE_MEASURES
    true_pieces: int  # its connected components, or 0 if the objects are counted anyway
    box: tuple[slice, ...] | None = None  # around it, if only one side has it


class CaseMeasure(StructureMeasure[CaseResult]):
    """It compares the two sides of each structure as wholes."""

    switches = ("per_case",)
    uses_spacing = True
    overall = tuple(map(over_classes, CASE_MEANS))
    per_class = (*CASE_MEANS, *CASE_COUNTS)

    def __init__(self, structures: Structures, xp: Backend, threads: int) -> None:
        super().__init__(structures, xp, threads)
        self.tolerances = _tolerances(structures)
        self.is_missed = structures.predicted_pixels == 0
        self.is_false = structures.true_pixels == 0

    def measure(self, masks: StructureMasks, spacing: Spacing) -> CaseResult:
        from evalkit.tasks.semantic.surfaces import surface_distances

        number, true, predicted, _ = masks
        tolerance = self.tolerances[self.structures.label[number]]
        pieces = 0 if self.options.counts_objects else connected_objects(true).total
        if self.is_missed[number] or self.is_false[number]:
            # These are the worst values, so that a miss cannot improve a mean.
            diagonal = float(np.linalg.norm(np.multiply(true.shape, spacing.sizes)))
            surface_dice = math.nan if math.isnan(tolerance) else 0.0
            box = bounding_slices(true if self.is_missed[number] else predicted)
            return CaseResult((diagonal, diagonal, diagonal, surface_dice), pieces, box)
        sizes = np.array(spacing.sizes)
        surfaces = surface_distances(true, predicted, sizes, tolerance, self.threads)
        return CaseResult(tuple(surfaces), pieces)

    def collect(self, results: list[CaseResult], spacings: list[Spacing]) -> None:
        structures = self.structures
        self.results = results
        self.spacings = spacings
        both_sides = structures.true_pixels + structures.predicted_pixels
        self.values = {"case_dice": ratio(2 * structures.shared_pixels, both_sides)}
        for position, name in enumerate(SURFACE_MEASURES):
            self.values[name] = np.array([result.surfaces[position] for result in results])

    def settings(self) -> dict[str, Any]:
        return {"spacings": spacing_setting(self.spacings), "tolerance": self._tolerance_setting()}

    def _tolerance_setting(self) -> dict[str, float] | float | None:
        """The tolerance of each class, or one number if they are all the same."""
        outcomes = self.structures.outcomes
        by_class = {
            str(outcomes.classes.ids[label]): float(self.tolerances[label])
            for label in np.flatnonzero(outcomes.scored & ~np.isnan(self.tolerances))
        }
        if len(set(by_class.values())) > 1:
            return by_class
        return next(iter(by_class.values()), None)

    @property
    def _has_tolerance(self) -> bool:
        return self._tolerance_setting() is not None

    @property
    def _columns(self) -> list[Column]:
        """The measures that have values."""
        return [column for column in MEANINGS if self._has_tolerance or column.name != "nsd"]

    def layout(self) -> MeasureLayout:
        means = [column.name for column in self._columns]
        by_class = metric_names(CASE_COUNTS) + [name for name in means if name != "hd"]
        return MeasureLayout(
            summary=[MetricView("Means over cases", means)],
            compared=means,
            weakest_by="case_dice",
            class_views=[MetricView("By class, over its cases", by_class)],
            notes=[self._distance_note(), *self._notes_on_pieces()],
        )

    def _distance_note(self) -> str:
        if all(size == 1 for spacing in self.spacings for size in spacing.sizes):
            note = f"Distances in {self.structures.maps.pixel_noun}s"
        else:
            note = "Distances in the spacing's unit (mm for NIfTI)"
        if not self._has_tolerance:
            note += "; --tolerance adds surface Dice"
        return note

    def _notes_on_pieces(self) -> list[str]:
        """A case counts as found if any part of it is, so it can hide missed lesions."""
        pieces = [result.true_pieces for result in self.results]
        if max(pieces, default=0) < 2:
            return []
        name = self.structures.names(int(np.argmax(pieces)))["class"]
        return [f"A case has up to {max(pieces):,} pieces of '{name}'; --per-object scores each"]

    def tables(self) -> list[Table]:
        rows = [self._row(number) for number in range(len(self.structures))]
        rows.sort(key=lambda row: (row["case_dice"], -row["hd95"]))
        shown = [column for column in self._columns if column.name != "hd"]
        table = Table(
            "cases",
            "Worst cases",
            NAME_COLUMNS + shown,
            rows,
            "For a missed or false structure, each distance is the image's diagonal.",
            lead=WORST_SHOWN,
            role="explanation",
            chart=DotPerCase(group="class", value="case_dice", state="state", bad_state="missed"),
            per_case=True,
        )
        return [table]

    def _row(self, number: int) -> dict[str, Any]:
        return {
            **self.structures.names(number),
            "state": self._state(number),
            **{name: defined(column[number]) for name, column in self.values.items()},
            "true_pixels": int(self.structures.true_pixels[number]),
            "predicted_pixels": int(self.structures.predicted_pixels[number]),
        }

    def _state(self, number: int) -> str:
        if self.is_false[number]:
            return "false"
        return "missed" if self.is_missed[number] else "both"

    def mistakes(self) -> tuple[np.ndarray, np.ndarray]:
        return self.is_missed, self.is_false

    def marks(self, structure: int) -> list[Mark]:
        box = self.results[structure].box
        if box is None:
            return []
        class_name = self.structures.names(structure)["class"]
        return [Mark(class_name, bool(self.is_missed[structure]), box)]


def _tolerances(structures: Structures) -> np.ndarray:
    """The tolerance of each class, or NaN."""
    classes = structures.outcomes.classes
    given = structures.options.tolerance
    tolerances = np.full(len(classes), np.nan if given.overall is None else given.overall)
    for name, value in given.classes.items():
        tolerances[classes.find(name, "--tolerance")] = value
    lacking = [classes.names[n] for n in np.unique(structures.label) if np.isnan(tolerances[n])]
    if given.classes and lacking:
        problem = f"--tolerance has no value for {short_list(lacking)}."
        raise InputError(problem, fix="Add --tolerance VALUE for the other classes.")
    return tolerances
