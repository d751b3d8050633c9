"""From pairs of label maps to the report."""

from functools import partial

import numpy as np

from evalkit.analysis.class_warnings import hidden_class_warnings
from evalkit.analysis.metric import class_rows, definitions, metric_names, metric_values
from evalkit.analysis.result import TaskResult
from evalkit.compute.arrays import count_pairs
from evalkit.compute.backend import Backend, NumpyBackend
from evalkit.compute.runtime import Runtime
from evalkit.errors import counted, short_list
from evalkit.report.data import Confusion, Display, MetricView, TaskReport
from evalkit.report.fingerprint import Fingerprint
from evalkit.report.hashing import digest
from evalkit.tasks.semantic import metrics
from evalkit.tasks.semantic.counting import count_all
from evalkit.tasks.semantic.data import LabelMaps
from evalkit.tasks.semantic.explainer import MapExplainer
from evalkit.tasks.semantic.options import SemanticOptions
from evalkit.tasks.semantic.outcomes import PixelOutcomes, find_outcomes
from evalkit.tasks.semantic.samples import MapSamples


def evaluate(
    xp: Backend, maps: LabelMaps, options: SemanticOptions, runtime: Runtime
) -> TaskResult:
    pixels = maps.counts or count_all(xp, maps, options.resize, runtime)
    outcomes = find_outcomes(pixels, maps, options)
    counts, classes = metrics.measure(outcomes), outcomes.classes
    scored = classes.select(np.flatnonzero(outcomes.scored).tolist())
    cells = count_pairs(
        NumpyBackend(), outcomes.true, outcomes.predicted, len(classes), outcomes.pixels
    )
    sizes = {"image": len(maps.images), "class": len(scored), "pixel": int(outcomes.pixels.sum())}
    size = ", ".join(counted(count, noun) for noun, count in sizes.items())
    if outcomes.ignored_pixels:
        size += f" ({outcomes.ignored_pixels:,} labelled {short_list(outcomes.ignored)} left out)"
    values, rows = (
        metric_values(metrics.OVERALL, counts),
        class_rows(metrics.PER_CLASS, counts, scored),
    )
    hidden = hidden_class_warnings(
        metrics.PIXEL_ACCURACY, values["pixel_accuracy"], metrics.PER_CLASS, rows, "iou", 1
    )
    report = TaskReport(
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
        metrics=values,
        classes=rows,
        warnings=[*maps.warnings, *outcomes.warnings, *hidden],
        confusion=Confusion.of("Confusion in pixels", classes.names, cells),
        fingerprint=Fingerprint.of(
            digest([sorted(outcomes.counts.checksums), *_mapped_truth(maps, outcomes)]),
            ["kind", "ignore_index"],
        ),
        definitions=definitions(metrics.OVERALL, metrics.PER_CLASS),
        display=Display(
            title="Semantic label maps",
            notes=[size, *maps.notes, *outcomes.notes],
            summary=[MetricView("", metric_names(metrics.OVERALL))],
            class_views=[MetricView("By class", ["support", "iou", "dice", "precision", "recall"])],
            weakest_by="iou",
            compared=metric_names(metrics.OVERALL),
            compared_by_class=["iou"],
        ),
    )
    explainer = partial(MapExplainer, maps, outcomes, options.resize)
    return TaskResult(report, MapSamples(maps, outcomes), explainer)


def _mapped_truth(maps: LabelMaps, outcomes: PixelOutcomes) -> list[np.ndarray]:
    """The checksums are of the stored labels, so any that --class-map changed are hashed too."""
    pairs = np.unique(np.column_stack([outcomes.stored[0], outcomes.read_as[0]]), axis=0)
    return [pairs] if maps.numbering and (pairs[:, 0] != pairs[:, 1]).any() else []
