"""Dice and surface distances for each case and class."""

import math
from functools import reduce
from typing import Any

import numpy as np
from msgspec import Struct

from evalkit.compute.backend import NumpyBackend
from evalkit.compute.rates import ratio
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError, short_list
from evalkit.report.data import CASE_TABLE, Column, Table, defined, text_column
from evalkit.tasks.semantic.counting import label_pair
from evalkit.tasks.semantic.data import LabelMap, LabelMaps
from evalkit.tasks.semantic.options import SemanticOptions
from evalkit.tasks.semantic.outcomes import PixelOutcomes

WORST_SHOWN = 5
MEASURES = [
    Column("case_dice", "Case Dice"),
    Column("hd", "HD", "measure", "lower"),
    Column("hd95", "HD95", "measure", "lower"),
    Column("assd", "ASSD", "measure", "lower"),
    Column("nsd", "Surface Dice"),
]


class CaseResults(Struct, frozen=True):
    """A row for each case and class that is in its ground truth or in its prediction."""

    case: np.ndarray
    row: np.ndarray  # the class's position among the scored ones
    true_pixels: np.ndarray
    predicted_pixels: np.ndarray
    values: dict[str, np.ndarray]  # by the names of MEASURES
    spacings: list[tuple[float, ...]]  # of each case
    tolerances: np.ndarray  # (scored classes,) NaN where there is none


def measure_cases(
    maps: LabelMaps, outcomes: PixelOutcomes, options: SemanticOptions, runtime: Runtime
) -> CaseResults:
    from evalkit.tasks.semantic.surfaces import SurfaceDistances, surface_distances

    case, label, true, predicted, both = _structures(outcomes)
    tolerances = _tolerances(outcomes, options, label)
    first = case.searchsorted(np.arange(len(maps.images) + 1))
    threads = max(runtime.threads // len(maps.images), 1)
    ignored = outcomes.stored[0, np.isin(outcomes.read_as[0], outcomes.ignored)]

    def stored_as(side: int, position: int) -> np.ndarray:
        return outcomes.stored[side, outcomes.read_as[side] == outcomes.classes.ids[position]]

    def measure(number: int) -> tuple[tuple[float, ...], list[SurfaceDistances]]:
        truth, prediction = maps.load(number)
        ours, theirs = label_pair(NumpyBackend(), truth, prediction, options.resize)
        spacing, kept = _spacing(truth, options), ~_among(ours, ignored) if len(ignored) else True
        diagonal, found = float(np.linalg.norm(np.multiply(ours.shape, spacing))), []
        for n in range(first[number], first[number + 1]):
            tolerance = tolerances[label[n]]
            if true[n] and predicted[n]:
                masks = (
                    _among(ours, stored_as(0, label[n])),
                    _among(theirs, stored_as(1, label[n])) & kept,
                )
                found.append(surface_distances(*masks, np.array(spacing), tolerance, threads))
            else:  # so that a miss cannot improve a mean
                found.append(SurfaceDistances(diagonal, diagonal, diagonal, 0 * tolerance))
        return spacing, found

    measured = runtime.map("Measuring surfaces", measure, range(len(maps.images)))
    distances = np.array([own for _, found in measured for own in found]).reshape(-1, 4)
    values = dict(zip(SurfaceDistances._fields, distances.T, strict=True))
    return CaseResults(
        case,
        np.flatnonzero(outcomes.scored).searchsorted(label),
        true,
        predicted,
        {"case_dice": ratio(2 * both, true + predicted)} | values,
        [spacing for spacing, _ in measured],
        tolerances[outcomes.scored],
    )


def _structures(outcomes: PixelOutcomes) -> list[np.ndarray]:
    """Case, class, and the true, predicted and shared pixels, for each structure; by case."""
    image, true, predicted, pixels = outcomes.entries()
    size = len(outcomes.classes)
    keys, key = np.unique(np.stack([true, predicted]) + image * size, return_inverse=True)
    ours, theirs = key.reshape(2, -1)
    counts = [
        np.bincount(bins, weights, len(keys)).astype(np.int64)
        for bins, weights in ((ours, pixels), (theirs, pixels), (ours, pixels * (ours == theirs)))
    ]
    case, label = np.divmod(keys, size)
    is_scored = outcomes.scored[label] & (label != outcomes.background)
    return [column[is_scored] for column in (case, label, *counts)]


def _among(labels: np.ndarray, values: np.ndarray) -> np.ndarray:
    return reduce(np.logical_or, (labels == value for value in np.unique(values).tolist()))


def _spacing(truth: LabelMap, options: SemanticOptions) -> tuple[float, ...]:
    axes = truth.values.ndim
    spacing = truth.spacing or options.spacing or (1.0,) * axes
    if len(spacing) != axes:
        problem = f"it has {axes} axes, and --spacing has {len(spacing)} values."
        raise InputError(problem, file=truth.file, fix="Give one for each axis.")
    if not all(0 < size < math.inf for size in spacing):
        problem = "its header's pixdim and affine give different spacings."
        raise InputError(problem, file=truth.file, fix="Mend the header, or pass --spacing.")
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
    """All of them, the worst first."""
    columns = [
        text_column("case", "Case"),
        text_column("class", "Class"),
        text_column("state", "State"),
    ]
    has_tolerance = not np.isnan(cases.tolerances).all()
    shown = [c for c in MEASURES if c.name != "hd" and (has_tolerance or c.name != "nsd")]
    values = {name: own.tolist() for name, own in cases.values.items()}
    rows: list[dict[str, Any]] = [
        {
            "case": images[cases.case[n]],
            "class": names[cases.row[n]],
            "state": "false" if not true else "both" if predicted else "missed",
            **{name: defined(own[n]) for name, own in values.items()},
            "true_pixels": true,
            "predicted_pixels": predicted,
        }
        for n, (true, predicted) in enumerate(
            zip(cases.true_pixels.tolist(), cases.predicted_pixels.tolist(), strict=True)
        )
    ]
    rows.sort(key=lambda row: (row["case_dice"], -row["hd95"]))
    note = "A missed or false structure is as far off as the image's diagonal."
    return Table(
        CASE_TABLE,
        "Worst cases",
        [*columns, *shown],
        rows,
        note,
        lead=WORST_SHOWN,
        role="explanation",
    )
