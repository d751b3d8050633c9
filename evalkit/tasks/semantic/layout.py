"""Which metrics and notes a report on label maps shows, and in what order."""

import numpy as np

from evalkit.analysis.metric import metric_names
from evalkit.errors import counted, short_list
from evalkit.report.data import Display, MetricView
from evalkit.tasks.semantic import metrics
from evalkit.tasks.semantic.cases import CaseResults
from evalkit.tasks.semantic.data import LabelMaps
from evalkit.tasks.semantic.outcomes import PixelOutcomes

TITLE = "Semantic label maps"
BY_CLASS = ["support", "iou", "dice", "precision", "recall"]


def pixel_noun(maps: LabelMaps) -> str:
    """The word for what is counted."""
    return "voxel" if maps.volumes else "pixel"


def display_of(
    maps: LabelMaps,
    outcomes: PixelOutcomes,
    cases: CaseResults | None,
    counts: dict[str, int],
    boundary: bool,
) -> Display:
    """The layout of the report. If there are results for each case, they lead."""
    notes = _notes(maps, outcomes, counts)
    pooled = metric_names(metrics.OVERALL)
    boundary_names = []
    boundary_views = []
    if boundary:
        boundary_names.append(metrics.BOUNDARY_IOU.name)
        boundary_views.append(MetricView("", boundary_names))
    foreground_names: list[str] = []
    foreground_views = []
    if outcomes.foreground is not None:
        name = outcomes.classes.names[np.flatnonzero(outcomes.scored)[outcomes.foreground]]
        foreground_names += metrics.FOREGROUND
        foreground_views.append(MetricView(f"Foreground: {name}", foreground_names))
    class_view = MetricView("By class", BY_CLASS + boundary_names)

    if cases is None:
        return Display(
            title=TITLE,
            notes=notes,
            summary=[*foreground_views, MetricView("", pooled), *boundary_views],
            class_views=[class_view],
            weakest_by="iou",
            compared=foreground_names + pooled + boundary_names,
            compared_by_class=["iou"],
        )
    means = [column.name for column in cases.measures]
    by_case = metric_names(metrics.CASE_COUNTS) + [name for name in means if name != "hd"]
    return Display(
        title=TITLE,
        notes=[*notes, _distance_note(maps, cases)],
        summary=[
            MetricView("Means over cases", means),
            MetricView(f"Over all {pixel_noun(maps)}s", pooled),
            *foreground_views,
            *boundary_views,
        ],
        class_views=[class_view, MetricView("By class, over its cases", by_case)],
        weakest_by="case_dice",
        compared=[*means, "miou", "mean_dice", *boundary_names],
        compared_by_class=["case_dice"],
    )


def _notes(maps: LabelMaps, outcomes: PixelOutcomes, counts: dict[str, int]) -> list[str]:
    images = counted(counts["images"], "volume" if maps.volumes else "image")
    classes = counted(counts["classes"], "class")
    pixels = counted(counts["pixels"], pixel_noun(maps))
    size = f"{images}, {classes}, {pixels}"
    if outcomes.ignored_pixels:
        size += f" ({outcomes.ignored_pixels:,} labelled {short_list(outcomes.ignored)} left out)"
    notes = [size, *maps.notes, *outcomes.notes]
    if outcomes.background is not None:
        background = outcomes.classes.ids[outcomes.background]
        notes.append(f"The background, class {background}, is left out of the means")
    return notes


def _distance_note(maps: LabelMaps, cases: CaseResults) -> str:
    if all(size == 1 for spacing in cases.spacings for size in spacing):
        note = f"Distances in {pixel_noun(maps)}s"
    else:
        note = "Distances in the spacing's unit (mm for NIfTI)"
    if not cases.has_tolerance:
        note += "; --tolerance adds surface Dice"
    return note
