"""From pairs of label maps to the report."""

import math
from functools import partial
from typing import Any

import numpy as np

from evalkit.analysis.class_warnings import HiddenClassRule
from evalkit.analysis.result import TaskResult
from evalkit.analysis.scores import Scores
from evalkit.compute.arrays import count_pairs
from evalkit.compute.backend import Backend, NumpyBackend
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError
from evalkit.io.fields import Id
from evalkit.maps.counting import count_all
from evalkit.report.data import Confusion
from evalkit.report.fingerprint import Fingerprint
from evalkit.report.hashing import digest
from evalkit.tasks.semantic.boundaries import count_boundaries
from evalkit.tasks.semantic.cases import case_table, measure_cases
from evalkit.tasks.semantic.data import LabelMaps
from evalkit.tasks.semantic.explainer import MapExplainer
from evalkit.tasks.semantic.layout import display_of, pixel_noun
from evalkit.tasks.semantic.options import SemanticOptions
from evalkit.tasks.semantic.outcomes import PixelOutcomes, find_outcomes
from evalkit.tasks.semantic.readings.flips import flip_doubts
from evalkit.tasks.semantic.samples import MapSamples
from evalkit.tasks.semantic.structures import Structures
from evalkit.warning_codes import ReportWarning

HIDDEN_CLASS = HiddenClassRule.far_below_headline("iou", least_support=1)


def evaluate(
    xp: Backend, maps: LabelMaps, options: SemanticOptions, runtime: Runtime
) -> TaskResult:
    """Score one model's label maps."""
    if options.spacing and not (options.per_case or options.says_volumes):
        raise InputError("--spacing has no effect without --per-case.", fix="Add --per-case.")
    samples = _measure(xp, maps, options, runtime)
    outcomes = samples.outcomes
    scored = outcomes.classes.select(np.flatnonzero(outcomes.scored).tolist())
    state = samples.state(None)
    scores = Scores(samples.overall, samples.per_class, state, scored, outcomes.averaged.tolist())
    if not scores.rows:
        problem = "both sides hold only the background, so nothing is left to score."
        raise InputError(problem, fix="Check the labels, or pass --background none.")

    counts = {
        "images": len(maps.images),
        "classes": len(scores.rows),
        "pixels": int(outcomes.pixels.sum()),
        "ignored": outcomes.ignored_pixels,
    }
    optional_settings = _optional_settings(samples, scored.ids, options)
    tables = []
    if samples.cases:
        tables.append(case_table(samples.cases, maps.images, scored.names))
    report = scores.report(
        task="segment",
        settings={
            "kind": "semantic",
            "protocol": "miou",
            "ignore_index": outcomes.ignored,
            "resize": options.resize,
            **optional_settings,
        },
        counts=counts,
        warnings=_warnings(maps, outcomes, scores, options.resize),
        tables=tables,
        confusion=_confusion(maps, outcomes),
        fingerprint=Fingerprint.of(
            _truth_digest(maps, outcomes), ["kind", "ignore_index", *optional_settings]
        ),
        display=display_of(maps, outcomes, samples.cases, counts, options.boundary),
    )
    return TaskResult(
        report,
        samples,
        partial(MapExplainer, maps, outcomes, options.resize),
        named_classes=list(maps.names.values()),
        sides_are_alike=not maps.channels,
    )


def _measure(
    xp: Backend, maps: LabelMaps, options: SemanticOptions, runtime: Runtime
) -> MapSamples:
    """Count the pixels, and measure the boundaries and the cases if the options ask for them."""
    counts = maps.counts or count_all(xp, maps.load, len(maps.images), options.resize, runtime)
    outcomes = find_outcomes(counts, maps, options)
    boundaries = None
    cases = None
    if options.boundary or options.per_case:
        structures = Structures(maps, outcomes, options.resize)
        if options.boundary:
            boundaries = count_boundaries(structures, options.boundary_ratio, runtime)
        if options.per_case:
            cases = measure_cases(structures, options, runtime)
    return MapSamples(maps, outcomes, options, cases, boundaries)


def _warnings(
    maps: LabelMaps, outcomes: PixelOutcomes, scores: Scores, resize: bool
) -> list[ReportWarning]:
    warnings = maps.warnings + outcomes.warnings
    if not any(warning.asks for warning in warnings):
        warnings += flip_doubts(
            maps,
            outcomes.truth_reading,
            outcomes.pred_reading,
            outcomes.counts.totals(),
            outcomes.ignored,
            resize,
        )
    warnings += HIDDEN_CLASS.warnings(scores, "Pixel accuracy", scores.values["pixel_accuracy"])
    return warnings


def _confusion(maps: LabelMaps, outcomes: PixelOutcomes) -> Confusion:
    classes = outcomes.classes
    cells = count_pairs(
        NumpyBackend(), outcomes.true, outcomes.predicted, len(classes), outcomes.pixels
    )
    return Confusion.of(f"Confusion in {pixel_noun(maps)}s", classes.names, cells)


def _optional_settings(
    samples: MapSamples, class_ids: list[Id], options: SemanticOptions
) -> dict[str, Any]:
    """The settings that a baseline must share if they are in use. Unused ones are left out."""
    outcomes = samples.outcomes
    settings: dict[str, Any] = {}
    if outcomes.background is not None:
        settings["background"] = outcomes.classes.ids[outcomes.background]
    if samples.cases:
        spacings = {_rounded(spacing) for spacing in samples.cases.spacings}
        settings["spacings"] = [list(spacing) for spacing in sorted(spacings)]
        settings["tolerance"] = _tolerance_setting(class_ids, samples.cases.tolerances)
    if samples.boundaries:
        settings["boundary_ratio"] = options.boundary_ratio
    return settings


def _rounded(spacing: tuple[float, ...]) -> tuple[float, ...]:
    """The spacing without the noise of a header's 32-bit floats."""
    return tuple(float(f"{size:.6g}") for size in spacing)


def _tolerance_setting(
    class_ids: list[Id], tolerances: np.ndarray
) -> dict[str, float] | float | None:
    """The tolerance of each class, or one number if they are all the same."""
    pairs = zip(class_ids, tolerances.tolist(), strict=True)
    by_class = {str(class_id): value for class_id, value in pairs if not math.isnan(value)}
    if len(set(by_class.values())) > 1:
        return by_class
    return next(iter(by_class.values()), None)


def _truth_digest(maps: LabelMaps, outcomes: PixelOutcomes) -> str:
    """The checksums are of the stored labels, so any that --class-map changed are hashed too."""
    parts: list[Any] = [sorted(outcomes.counts.checksums)]
    stored, read_as = outcomes.truth_reading
    if maps.numbering and (stored != read_as).any():
        parts.append(np.unique(np.column_stack([stored, read_as]), axis=0))
    return digest(parts)
