"""From pairs of label maps to the report."""

import math
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from evalkit.analysis.class_warnings import HiddenClassRule
from evalkit.analysis.metric import metric_names
from evalkit.analysis.result import TaskResult
from evalkit.analysis.scores import Scores
from evalkit.compute.arrays import count_pairs
from evalkit.compute.backend import Backend, NumpyBackend
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError, counted, short_list
from evalkit.io.fields import Id
from evalkit.maps.counting import count_all
from evalkit.report.data import Confusion, Display, MetricView
from evalkit.report.fingerprint import Fingerprint
from evalkit.report.hashing import digest
from evalkit.tasks.semantic import metrics
from evalkit.tasks.semantic.boundaries import count_boundaries
from evalkit.tasks.semantic.cases import CaseResults, case_table, measure_cases
from evalkit.tasks.semantic.data import LabelMaps
from evalkit.tasks.semantic.explainer import MapExplainer
from evalkit.tasks.semantic.options import SemanticOptions
from evalkit.tasks.semantic.other_readings import flip_doubts
from evalkit.tasks.semantic.outcomes import PixelOutcomes, find_outcomes
from evalkit.tasks.semantic.samples import MapSamples
from evalkit.tasks.semantic.structures import Structures

HIDDEN_CLASS = HiddenClassRule.far_below_headline("iou", least_support=1)


def evaluate(
    xp: Backend, maps: LabelMaps, options: SemanticOptions, runtime: Runtime
) -> TaskResult:
    if options.spacing and not (options.per_case or options.says_volumes):
        raise InputError("--spacing has no effect without --per-case.", fix="Add --per-case.")
    pixels = maps.counts or count_all(xp, maps.load, len(maps.images), options.resize, runtime)
    outcomes = find_outcomes(pixels, maps, options)
    cases = boundaries = None
    if options.per_case or options.boundary:
        structures = Structures(maps, outcomes, options.resize)
        if options.boundary:
            boundaries = count_boundaries(structures, options.boundary_ratio, runtime)
        cases = measure_cases(structures, options, runtime) if options.per_case else None
    samples, classes = MapSamples(maps, outcomes, options, cases, boundaries), outcomes.classes
    state, scored = samples.state(None), classes.select(np.flatnonzero(outcomes.scored).tolist())
    cells = count_pairs(
        NumpyBackend(), outcomes.true, outcomes.predicted, len(classes), outcomes.pixels
    )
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
    hidden = HIDDEN_CLASS.warnings(scores, "Pixel accuracy", scores.values["pixel_accuracy"])
    warnings = [*maps.warnings, *outcomes.warnings]
    if not any(warning.asks for warning in warnings):
        warnings += flip_doubts(
            maps,
            outcomes.stored,
            outcomes.read_as,
            outcomes.ignored,
            pixels.totals(),
            options.resize,
        )
    more = _further_settings(outcomes, cases, scored.ids)
    more |= {"boundary_ratio": options.boundary_ratio} if boundaries else {}
    report = scores.report(
        task="segment",
        settings={
            "kind": "semantic",
            "protocol": "miou",
            "ignore_index": outcomes.ignored,
            "resize": options.resize,
            **more,
        },
        counts=counts,
        warnings=[*warnings, *hidden],
        tables=[case_table(cases, maps.images, scored.names)] if cases else [],
        confusion=Confusion.of(
            f"Confusion in {'voxels' if maps.volumes else 'pixels'}", classes.names, cells
        ),
        fingerprint=Fingerprint.of(
            digest([sorted(outcomes.counts.checksums), *_mapped_truth(maps, outcomes)]),
            ["kind", "ignore_index", *more],
        ),
        display=_display(maps, outcomes, cases, counts, options.boundary),
    )
    explainer = partial(MapExplainer, maps, outcomes, options.resize)
    return TaskResult(
        report,
        samples,
        explainer,
        named_classes=list(maps.names.values()),
        sides_are_alike=not maps.channels,
    )


def _further_settings(
    outcomes: PixelOutcomes, cases: CaseResults | None, ids: list[Id]
) -> dict[str, Any]:
    """The optional settings that a baseline must share. Unused ones are left out."""
    settings: dict[str, Any] = {}
    if outcomes.background is not None:
        settings["background"] = outcomes.classes.ids[outcomes.background]
    if cases:
        spacings = sorted({tuple(float(f"{size:.6g}") for size in own) for own in cases.spacings})
        tolerances = zip(ids, cases.tolerances.tolist(), strict=True)
        given = {str(i): value for i, value in tolerances if not math.isnan(value)}
        shared = set(given.values())
        settings["spacings"] = list(map(list, spacings))
        settings["tolerance"] = next(iter(shared), None) if len(shared) < 2 else given
    return settings


def _display(
    maps: LabelMaps,
    outcomes: PixelOutcomes,
    cases: CaseResults | None,
    counts: dict[str, int],
    boundary: bool,
) -> Display:
    nouns = ("volume", "class", "voxel") if maps.volumes else ("image", "class", "pixel")
    size = ", ".join(map(counted, counts.values(), nouns))
    if outcomes.ignored_pixels:
        size += f" ({outcomes.ignored_pixels:,} labelled {short_list(outcomes.ignored)} left out)"
    notes, pooled = [size, *maps.notes, *outcomes.notes], metric_names(metrics.OVERALL)
    if outcomes.background is not None:
        notes.append(
            f"The background, class {outcomes.classes.ids[outcomes.background]}, is left out of "
            "the means"
        )
    outlines = [metrics.BOUNDARY_IOU.name] if boundary else []
    views = [MetricView("", names) for names in (pooled, outlines) if names]
    lead = []
    if outcomes.foreground is not None:
        name = outcomes.classes.names[np.flatnonzero(outcomes.scored)[outcomes.foreground]]
        lead = [MetricView(f"Foreground: {name}", list(metrics.FOREGROUND))]
    display = Display(
        title="Semantic label maps",
        notes=notes,
        summary=[*lead, *views],
        class_views=[
            MetricView("By class", ["support", "iou", "dice", "precision", "recall", *outlines])
        ],
        weakest_by="iou",
        compared=[*(metrics.FOREGROUND if lead else ()), *pooled, *outlines],
        compared_by_class=["iou"],
    )
    if cases is None:
        return display
    means = [
        name for name in metric_names(metrics.CASE_MEANS) if cases.has_tolerance or name != "nsd"
    ]
    is_plain = all(size == 1 for own in cases.spacings for size in own)
    units = (
        f"Distances in {nouns[2]}s"
        if is_plain
        else "Distances in the spacing's unit (mm for NIfTI)"
    )
    by_case = [*metric_names(metrics.CASE_COUNTS), *(name for name in means if name != "hd")]
    return replace(
        display,
        notes=[*notes, units + ("" if cases.has_tolerance else "; --tolerance adds surface Dice")],
        summary=[
            MetricView("Means over cases", means),
            MetricView(f"Over all {nouns[2]}s", pooled),
            *lead,
            *views[1:],
        ],
        class_views=[*display.class_views, MetricView("By class, over its cases", by_case)],
        weakest_by="case_dice",
        compared=[*means, "miou", "mean_dice", *outlines],
        compared_by_class=["case_dice"],
    )


def _mapped_truth(maps: LabelMaps, outcomes: PixelOutcomes) -> list[np.ndarray]:
    """The checksums are of the stored labels, so any that --class-map changed are hashed too."""
    pairs = np.unique(np.column_stack([outcomes.stored[0], outcomes.read_as[0]]), axis=0)
    return [pairs] if maps.numbering and (pairs[:, 0] != pairs[:, 1]).any() else []
