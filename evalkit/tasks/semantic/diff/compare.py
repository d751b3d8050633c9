"""The pixels of two models' label maps, side by side."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from msgspec.structs import replace

from evalkit.analysis.agreement.outcomes import (
    OTHER,
    REFERENCE,
    AgreementOutcomes,
    Decisions,
    ScoreDifferences,
)
from evalkit.analysis.samples import SampleKeys
from evalkit.compute.runtime import Runtime
from evalkit.io.classes.presets import VOID
from evalkit.maps.counting import count_all
from evalkit.maps.soft_masks import WHITE
from evalkit.report.fingerprint import Fingerprint
from evalkit.report.hashing import digest
from evalkit.report.overlays import Overlay, OverlayShape
from evalkit.tasks.semantic.data import LabelMaps
from evalkit.tasks.semantic.diff.options import MapDiffOptions
from evalkit.tasks.semantic.diff.reading import MapPairs
from evalkit.tasks.semantic.explainer import MapExplainer
from evalkit.tasks.semantic.outcomes import PixelOutcomes, find_outcomes
from evalkit.tasks.semantic.readings.flips import flip_doubts
from evalkit.warning_codes import ReportWarning, make_warning

# A reference with so many values, of which some are nearly white, holds probabilities in grey.
LEAST_GREY_LEVELS = 32
NEAR_WHITE = range(WHITE - 15, WHITE)


def compare_maps(pairs: MapPairs, options: MapDiffOptions, runtime: Runtime) -> AgreementOutcomes:
    """Count the pixels by the class that each side gives them."""
    maps = pairs.maps
    count = len(maps.images)
    counts = count_all(runtime.xp, maps.load, count, options.resize, runtime)
    has_void = VOID in counts.values() and VOID not in options.ignore_index
    if has_void and len(maps.names) > 2:  # it is compared like a class, and --names seldom has it
        maps = replace(maps, names={VOID: "void"} | maps.names)
    pixels = find_outcomes(counts, maps, options.for_segment())
    image, reference, other, amount = pixels.entries()
    amount = amount.astype(np.int64)
    is_reference = np.ones(len(image), bool)
    decisions = Decisions.joined(
        Decisions(image, is_reference, reference, other, amount),
        Decisions(image, ~is_reference, other, reference, amount),
    )
    differences = None
    if pairs.score_differences and not options.ignore_index:
        differences = _score_differences(pairs.score_differences, count, runtime)

    names = maps.images if maps.named else None
    identity = list(map(str, counts.checksums))
    settings = {
        "kind": "semantic",
        "ignore_index": pixels.ignored,
        "resize": options.resize,
        "threshold": options.threshold.overall,
    }
    notes = [*maps.notes, *pixels.notes]
    if pixels.ignored_pixels:
        notes.append(f"{pixels.ignored_pixels:,} pixels are ignored")
    return AgreementOutcomes(
        title="label maps",
        unit="pixel",
        keys=SampleKeys(np.arange(count), count, ids=names, files=names, identity=identity),
        classes=pixels.classes,
        decisions=decisions,
        units=np.bincount(image, amount, count).astype(np.int64),
        disagreements=np.bincount(image, amount * (reference != other), count).astype(np.int64),
        score_differences=differences,
        settings=settings,
        fingerprint=Fingerprint.of(digest([sorted(counts.checksums)]), list(settings)),
        notes=notes,
        warnings=_warnings(maps, pixels, options.resize),
        overlay=partial(_overlay, MapExplainer(maps, pixels, options.resize)),
    )


def _score_differences(
    of_image: Callable[[int], np.ndarray], images: int, runtime: Runtime
) -> ScoreDifferences:
    def summary(image: int) -> tuple[float, float, int]:
        differences = of_image(image)
        return float(differences.max()), float(differences.sum(dtype=float)), differences.size

    largest, total, terms = np.array(runtime.map("Comparing scores", summary, range(images))).T
    return ScoreDifferences(largest, total, terms)


def _warnings(maps: LabelMaps, pixels: PixelOutcomes, resize: bool) -> list[ReportWarning]:
    warnings = [*maps.warnings, *_grey_level_doubts(maps, pixels), *pixels.warnings]
    if any(warning.asks for warning in warnings):
        return warnings
    totals = pixels.counts.totals()
    readings = pixels.truth_reading, pixels.pred_reading
    return warnings + flip_doubts(maps, *readings, totals, pixels.ignored, resize)


def _grey_level_doubts(maps: LabelMaps, pixels: PixelOutcomes) -> Iterator[ReportWarning]:
    levels = np.unique(pixels.truth_reading.read_as)
    has_many_levels = len(levels) >= LEAST_GREY_LEVELS and levels.max() <= WHITE
    if has_many_levels and np.isin(levels, NEAR_WHITE).any() and not (maps.names or maps.channels):
        message = (
            f"The reference holds {len(levels)} values up to {levels.max()}. If they are "
            "probabilities with 255 for 1, pass --threshold 0.5. If they are classes, give --names."
        )
        yield make_warning("grey_levels", message)


def _overlay(explainer: MapExplainer, image: int) -> Overlay:
    """The panels of `segment`, under other titles."""
    overlay = explainer.overlay(image)
    reference, other, wrong = overlay.panels
    panels = [
        reference._replace(title=REFERENCE),
        other._replace(title=OTHER),
        wrong._replace(title="Pixels that differ", shapes=[OverlayShape("", "differs")]),
    ]
    return overlay._replace(panels=panels)
