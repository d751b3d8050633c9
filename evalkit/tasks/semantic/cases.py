"""Dice and surface distances for each class in each case, which is an image or a volume."""

import math
from typing import Any

import numpy as np
from msgspec import Struct

from evalkit.compute.rates import ratio
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError, short_list
from evalkit.maps.stored import PixelMap
from evalkit.report.data import Column, Table, defined, text_column
from evalkit.report.table_charts import DotPerCase
from evalkit.tasks.semantic.options import SemanticOptions
from evalkit.tasks.semantic.structures import Structures

WORST_SHOWN = 5
MEASURES = {  # each with its meaning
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
NAME_COLUMNS = [
    text_column("case", "Case"),
    text_column("class", "Class"),
    text_column("state", "State"),
]


class CaseResults(Struct, frozen=True):
    """The measures of every structure."""

    structures: Structures
    values: dict[str, np.ndarray]  # for each structure, by the names of MEASURES
    spacings: list[tuple[float, ...]]  # of each case
    tolerances: np.ndarray  # of each scored class, or NaN where there is none

    @property
    def has_tolerance(self) -> bool:
        """Whether surface Dice was measured."""
        return not np.isnan(self.tolerances).all()

    @property
    def measures(self) -> list[Column]:
        """The measures that have values."""
        return [column for column in MEASURES if self.has_tolerance or column.name != "nsd"]


def measure_cases(
    structures: Structures, options: SemanticOptions, runtime: Runtime
) -> CaseResults:
    """Load each case again, and measure its structures."""
    from evalkit.tasks.semantic.surfaces import SurfaceDistances, surface_distances

    cases = range(len(structures.maps.images))
    tolerances = _tolerances(structures, options)
    is_on_both_sides = (structures.true_pixels > 0) & (structures.predicted_pixels > 0)
    threads = max(runtime.threads // len(cases), 1)

    def measure(case: int) -> tuple[tuple[float, ...], list[SurfaceDistances]]:
        truth, masks = structures.load(case)
        spacing = _spacing(truth, options)
        diagonal = float(np.linalg.norm(np.multiply(truth.values.shape, spacing)))
        rows = []
        for number, true, predicted in masks:
            tolerance = tolerances[structures.label[number]]
            if is_on_both_sides[number]:
                row = surface_distances(true, predicted, np.array(spacing), tolerance, threads)
            else:  # the worst values, so that a miss cannot improve a mean
                surface_dice = math.nan if math.isnan(tolerance) else 0.0
                row = SurfaceDistances(diagonal, diagonal, diagonal, surface_dice)
            rows.append(row)
        if truth.spacing:  # a NIfTI file's is reported in the order of its header
            spacing = spacing[::-1]
        return spacing, rows

    measured = runtime.map("Measuring surfaces", measure, cases)
    names = SurfaceDistances._fields
    distances = np.array([row for _, rows in measured for row in rows]).reshape(-1, len(names))
    dice = ratio(2 * structures.shared_pixels, structures.true_pixels + structures.predicted_pixels)
    return CaseResults(
        structures,
        values={"case_dice": dice} | dict(zip(names, distances.T, strict=True)),
        spacings=[spacing for spacing, _ in measured],
        tolerances=tolerances[structures.outcomes.scored],
    )


def _spacing(truth: PixelMap, options: SemanticOptions) -> tuple[float, ...]:
    axes = truth.values.ndim
    spacing = truth.spacing or options.spacing or (1.0,) * axes
    if len(spacing) != axes:
        problem = f"it has {axes} axes, and --spacing has {len(spacing)} values."
        raise InputError(problem, file=truth.file, fix="Give one for each axis.")
    if not all(0 < size < math.inf for size in spacing):
        problem = "its header's pixdim and affine give different spacings."
        raise InputError(problem, file=truth.file, fix="Correct the header, or pass --spacing.")
    return spacing


def _tolerances(structures: Structures, options: SemanticOptions) -> np.ndarray:
    """The tolerance of each class, or NaN."""
    classes = structures.outcomes.classes
    given = options.tolerance
    tolerances = np.full(len(classes), np.nan if given.overall is None else given.overall)
    for name, value in given.classes.items():
        tolerances[classes.find(name, "--tolerance")] = value
    lacking = [classes.names[n] for n in np.unique(structures.label) if np.isnan(tolerances[n])]
    if given.classes and lacking:
        problem = f"--tolerance has no value for {short_list(lacking)}."
        raise InputError(problem, fix="Add --tolerance VALUE for the other classes.")
    return tolerances


def case_table(cases: CaseResults, images: list[str], class_names: list[str]) -> Table:
    """The table of all structures, the worst first. `class_names` are those of scored classes."""
    structures = cases.structures
    true_pixels = structures.true_pixels.tolist()
    pred_pixels = structures.predicted_pixels.tolist()
    values = {name: column.tolist() for name, column in cases.values.items()}
    rows: list[dict[str, Any]] = [
        {
            "case": images[structures.image[n]],
            "class": class_names[structures.row[n]],
            "state": _state(true_pixels[n], pred_pixels[n]),
            **{name: defined(column[n]) for name, column in values.items()},
            "true_pixels": true_pixels[n],
            "predicted_pixels": pred_pixels[n],
        }
        for n in range(len(true_pixels))
    ]
    rows.sort(key=lambda row: (row["case_dice"], -row["hd95"]))
    shown = [column for column in cases.measures if column.name != "hd"]
    return Table(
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


def _state(true_pixels: int, pred_pixels: int) -> str:
    if not true_pixels:
        return "false"
    return "both" if pred_pixels else "missed"
