"""From pairs of label maps to the report."""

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
from evalkit.maps.counting import count_all
from evalkit.report.data import Confusion
from evalkit.report.fingerprint import Fingerprint
from evalkit.report.hashing import digest
from evalkit.tasks.semantic.advice import advice
from evalkit.tasks.semantic.channel_outcomes import find_channel_outcomes
from evalkit.tasks.semantic.data import LabelMaps
from evalkit.tasks.semantic.explainer import MapExplainer
from evalkit.tasks.semantic.layout import display_of
from evalkit.tasks.semantic.measures.catalog import AnyMeasure, measure_structures, wanted_measures
from evalkit.tasks.semantic.metrics import PIXEL_ACCURACY, WEIGHTED_IOU
from evalkit.tasks.semantic.options import SemanticOptions
from evalkit.tasks.semantic.outcomes import PixelOutcomes, find_outcomes
from evalkit.tasks.semantic.readings.flips import flip_doubts
from evalkit.tasks.semantic.samples import MapSamples
from evalkit.warning_codes import ReportWarning

HIDDEN_CLASS = HiddenClassRule.far_below_headline("iou", least_support=1)


def evaluate(
    xp: Backend, maps: LabelMaps, options: SemanticOptions, runtime: Runtime
) -> TaskResult:
    """Score one model's label maps."""
    uses_spacing = any(kind.uses_spacing for kind in wanted_measures(options))
    if options.spacing and not (uses_spacing or options.says_volumes):
        problem = "--spacing has no effect without --per-case or --per-object."
        raise InputError(problem, fix="Add one of them.")
    images = len(maps.images)
    pixel_counts = maps.counts or count_all(xp, maps.load, images, options.resize, runtime)
    if maps.layers:
        outcomes = find_channel_outcomes(pixel_counts, maps, options)
    else:
        outcomes = find_outcomes(pixel_counts, maps, options)
    measures = measure_structures(xp, maps, outcomes, options, runtime)
    samples = MapSamples(maps, outcomes, options, measures)
    scored = outcomes.classes.select(np.flatnonzero(outcomes.scored).tolist())
    state = samples.state(None)
    scores = Scores(samples.overall, samples.per_class, state, scored, outcomes.averaged.tolist())
    if not scores.rows:
        problem = "both sides hold only the background, so nothing is left to score."
        raise InputError(problem, fix="Check the labels, or pass --background none.")

    counts = {
        "images": images,
        "classes": len(scores.rows),
        "pixels": int(outcomes.pixels.sum()) // (maps.layers or 1),
        "ignored": outcomes.ignored_pixels,
    }
    optional_settings = _optional_settings(outcomes, measures)
    warnings = _warnings(maps, outcomes, scores, options.resize)
    tables = []
    for measure in measures:
        warnings += measure.warnings()
        tables += measure.tables()
    confusion = _confusion(maps, outcomes)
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
        warnings=warnings,
        tables=tables,
        confusion=None if maps.layers else confusion,
        fingerprint=Fingerprint.of(
            _truth_digest(maps, outcomes, measures), ["kind", "ignore_index", *optional_settings]
        ),
        display=display_of(maps, outcomes, [measure.layout() for measure in measures], counts),
        advice=advice(confusion, outcomes, scores.values),
    )
    return TaskResult(
        report,
        samples,
        partial(MapExplainer, maps, outcomes, options.resize, measures),
        named_classes=list(maps.names.values()),
        sides_are_alike=not maps.channels,
    )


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
            outcomes.unlabelled,
            resize,
        )
    headline = WEIGHTED_IOU if maps.layers else PIXEL_ACCURACY
    warnings += HIDDEN_CLASS.warnings(scores, headline.label, scores.values[headline.name])
    return warnings


def _confusion(maps: LabelMaps, outcomes: PixelOutcomes) -> Confusion:
    classes = outcomes.classes
    cells = count_pairs(
        NumpyBackend(), outcomes.true, outcomes.predicted, len(classes), outcomes.pixels
    )
    return Confusion.of(f"Confusion in {maps.pixel_noun}s", classes.names, cells)


def _optional_settings(outcomes: PixelOutcomes, measures: list[AnyMeasure]) -> dict[str, Any]:
    """The settings that a baseline must share if they are in use. Unused ones are left out."""
    settings: dict[str, Any] = {}
    if outcomes.background is not None:
        settings["background"] = outcomes.classes.ids[outcomes.background]
    if outcomes.layers:
        settings["multilabel"] = True
    for measure in measures:
        settings |= measure.settings()
    return settings


def _truth_digest(maps: LabelMaps, outcomes: PixelOutcomes, measures: list[AnyMeasure]) -> str:
    """The checksums are of the stored labels, so any that --class-map changed are hashed too."""
    parts: list[Any] = [sorted(outcomes.counts.checksums)]
    stored, read_as = outcomes.truth_reading
    if maps.numbering and (stored != read_as).any():
        parts.append(np.unique(np.column_stack([stored, read_as]), axis=0))
    for measure in measures:
        parts += measure.truth_parts()
    return digest(parts)
