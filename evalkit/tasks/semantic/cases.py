"""Dice and surface distances for each case and class."""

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
from evalkit.tasks.semantic.outcomes import PixelOutcomes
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


class CaseResults(Struct, frozen=True):
    structures: Structures
    values: dict[str, np.ndarray]  # for each structure, by the names of MEASURES
    spacings: list[tuple[float, ...]]  # of each case
    tolerances: np.ndarray  # (scored classes,) NaN where there is none

    @property
    def has_tolerance(self) -> bool:
        return not np.isnan(self.tolerances).all()


def measure_cases(
    structures: Structures, options: SemanticOptions, runtime: Runtime
) -> CaseResults:
    from evalkit.tasks.semantic.surfaces import SurfaceDistances, surface_distances

    true, predicted, cases = (
        structures.true_pixels,
        structures.predicted_pixels,
        len(structures.maps.images),
    )
    tolerances = _tolerances(structures.outcomes, options, structures.label)
    threads = max(runtime.threads // cases, 1)

    def measure(number: int) -> tuple[tuple[float, ...], list[SurfaceDistances]]:
        truth, masks = structures.load(number)
        spacing, found = _spacing(truth, options), []
        diagonal = float(np.linalg.norm(np.multiply(truth.values.shape, spacing)))
        for n, ours, theirs in masks:
            tolerance = tolerances[structures.label[n]]
            if true[n] and predicted[n]:
                found.append(surface_distances(ours, theirs, np.array(spacing), tolerance, threads))
            else:  # so that a miss cannot improve a mean
                found.append(SurfaceDistances(diagonal, diagonal, diagonal, 0 * tolerance))
        return spacing[::-1] if truth.spacing else spacing, found  # NIfTI's in its own order

    measured = runtime.map("Measuring surfaces", measure, range(cases))
    distances = np.array([own for _, found in measured for own in found]).reshape(-1, 4)
    values = dict(zip(SurfaceDistances._fields, distances.T, strict=True))
    return CaseResults(
        structures,
        {"case_dice": ratio(2 * structures.shared_pixels, true + predicted)} | values,
        [spacing for spacing, _ in measured],
        tolerances[structures.outcomes.scored],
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


def _tolerances(outcomes: PixelOutcomes, options: SemanticOptions, used: np.ndarray) -> np.ndarray:
    """(classes,)"""
    classes, given = outcomes.classes, options.tolerance
    tolerances = np.full(len(classes), np.nan if given.overall is None else given.overall)
    for name, value in given.classes.items():
        tolerances[classes.find(name, "--tolerance")] = value
    lacking = [classes.names[n] for n in np.unique(used) if np.isnan(tolerances[n])]
    if given.classes and lacking:
        problem = f"--tolerance has no value for {short_list(lacking)}."
        raise InputError(problem, fix="Add --tolerance VALUE for the other classes.")
    return tolerances


def case_table(cases: CaseResults, images: list[str], names: list[str]) -> Table:
    """The table of all cases, the worst first."""
    columns = [
        text_column("case", "Case"),
        text_column("class", "Class"),
        text_column("state", "State"),
    ]
    structures = cases.structures
    shown = [c for c in MEASURES if c.name != "hd" and (cases.has_tolerance or c.name != "nsd")]
    values = {name: own.tolist() for name, own in cases.values.items()}
    rows: list[dict[str, Any]] = [
        {
            "case": images[structures.image[n]],
            "class": names[structures.row[n]],
            "state": "false" if not true else "both" if predicted else "missed",
            **{name: defined(own[n]) for name, own in values.items()},
            "true_pixels": true,
            "predicted_pixels": predicted,
        }
        for n, (true, predicted) in enumerate(
            zip(structures.true_pixels.tolist(), structures.predicted_pixels.tolist(), strict=True)
        )
    ]
    rows.sort(key=lambda row: (row["case_dice"], -row["hd95"]))
    note = "For a missed or false structure, each distance is the image's diagonal."
    return Table(
        "cases",
        "Worst cases",
        [*columns, *shown],
        rows,
        note,
        lead=WORST_SHOWN,
        role="explanation",
        chart=DotPerCase(group="class", value="case_dice", state="state", bad_state="missed"),
        per_case=True,
    )
