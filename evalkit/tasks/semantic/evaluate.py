"""From pairs of label maps to the report."""

from functools import partial

import numpy as np

from evalkit.core import formula
from evalkit.core.arrays import count_pairs
from evalkit.core.backend import Backend, NumpyBackend
from evalkit.core.errors import counted, listing
from evalkit.core.evidence import Evaluated, digest
from evalkit.core.findings import hidden_classes
from evalkit.core.label_maps import LabelMaps
from evalkit.core.report import Confusion, Display, Report, View
from evalkit.core.runtime import Runtime
from evalkit.core.verdicts import Fingerprint
from evalkit.tasks.semantic import metrics
from evalkit.tasks.semantic.counting import PixelCounts, count_all
from evalkit.tasks.semantic.evidence import MapEvidence
from evalkit.tasks.semantic.explainer import MapExplainer
from evalkit.tasks.semantic.options import SemanticOptions
from evalkit.tasks.semantic.outcomes import find_outcomes


def evaluate(xp: Backend, maps: LabelMaps, options: SemanticOptions, runtime: Runtime) -> Evaluated:
    return evaluate_counts(count_all(xp, maps, options.resize, runtime), maps, options)


def evaluate_counts(pixels: PixelCounts, maps: LabelMaps, options: SemanticOptions) -> Evaluated:
    outcomes = find_outcomes(pixels, maps, options)
    counts, classes = metrics.measure(outcomes), outcomes.classes
    scored = classes.select(np.flatnonzero(outcomes.scored).tolist())
    cells = count_pairs(
        NumpyBackend(), outcomes.true, outcomes.predicted, len(classes), outcomes.pixels
    )
    sizes = {"image": len(maps.images), "class": len(scored), "pixel": int(outcomes.pixels.sum())}
    size = ", ".join(counted(count, noun) for noun, count in sizes.items())
    if outcomes.ignored_pixels:
        size += f" ({outcomes.ignored_pixels:,} labelled {listing(outcomes.ignored)} left out)"
    report = Report(
        task="segment",
        settings={
            "kind": "semantic",
            "protocol": "miou",
            "ignore_index": outcomes.ignored,
            "resize": options.resize,
        },
        counts={
            "images": sizes["image"],
            "classes": len(scored),
            "pixels": sizes["pixel"],
            "ignored": outcomes.ignored_pixels,
        },
        metrics=formula.values(metrics.OVERALL, counts),
        classes=formula.class_rows(metrics.PER_CLASS, counts, scored),
        warnings=[*maps.notices, *outcomes.notices],
        confusion=Confusion.of("Confusion in pixels", classes.names, cells),
        fingerprint=Fingerprint.of(
            digest([sorted(outcomes.counts.checksums)]), ["kind", "ignore_index"]
        ),
        definitions=formula.definitions(metrics.OVERALL, metrics.PER_CLASS),
        display=Display(
            title="Semantic label maps",
            notes=[size, *maps.notes, *outcomes.notes],
            summary=[View("", formula.names(metrics.OVERALL))],
            class_views=[View("By class", ["support", "iou", "dice", "precision", "recall"])],
            weakest_by="iou",
            compared=formula.names(metrics.OVERALL),
            compared_by_class=["iou"],
        ),
    )
    report.warnings += hidden_classes(report, "pixel_accuracy", "iou", least_support=1)
    explainer = partial(MapExplainer, maps, outcomes, options.resize)
    return Evaluated(report, MapEvidence(maps, outcomes), explainer)
