"""Which metrics and notes a report on label maps shows, and in what order."""

import numpy as np

from evalkit.analysis.metric import metric_names
from evalkit.errors import counted, short_list
from evalkit.report.data import Display, MetricView
from evalkit.tasks.semantic import metrics
from evalkit.tasks.semantic.data import LabelMaps
from evalkit.tasks.semantic.measures.base import MeasureLayout
from evalkit.tasks.semantic.outcomes import PixelOutcomes

TITLE = "Semantic label maps"
BY_CLASS = ["support", "iou", "dice", "precision", "recall"]


def display_of(
    maps: LabelMaps, outcomes: PixelOutcomes, layouts: list[MeasureLayout], counts: dict[str, int]
) -> Display:
    """The layout of the report. `layouts` are those of the measures, which may lead it."""
    notes = _notes(maps, outcomes, counts)
    notes += [note for layout in layouts for note in layout.notes]
    leading = [layout for layout in reversed(layouts) if layout.weakest_by]
    trailing = [layout for layout in layouts if not layout.weakest_by]
    pooled = metric_names(metrics.pooled_metrics(bool(maps.layers)))
    foreground_names: list[str] = []
    foreground_views = []
    if outcomes.foreground is not None:
        name = outcomes.classes.names[np.flatnonzero(outcomes.scored)[outcomes.foreground]]
        foreground_names += metrics.FOREGROUND
        foreground_views.append(MetricView(f"Foreground: {name}", foreground_names))
    if leading:
        pixel_views = [MetricView(f"Over all {maps.pixel_noun}s", pooled), *foreground_views]
        pixel_layout = MeasureLayout(pixel_views, ["miou", "mean_dice"], "iou")
    else:
        pixel_views = [*foreground_views, MetricView("", pooled)]
        pixel_layout = MeasureLayout(pixel_views, foreground_names + pooled, "iou")

    in_order = [*leading, pixel_layout, *trailing]
    by_class = BY_CLASS + [name for layout in layouts for name in layout.beside_pixels]
    further_class_views = [view for layout in in_order for view in layout.class_views]
    weakest_by = [layout.weakest_by for layout in in_order if layout.weakest_by]
    return Display(
        title=TITLE,
        notes=notes,
        summary=[view for layout in in_order for view in layout.summary],
        class_views=[MetricView("By class", by_class), *further_class_views],
        weakest_by=weakest_by[0],
        compared=[name for layout in in_order for name in layout.compared],
        compared_by_class=weakest_by[:1],
        opening=in_order[0].opening,
    )


def _notes(maps: LabelMaps, outcomes: PixelOutcomes, counts: dict[str, int]) -> list[str]:
    images = counted(counts["images"], "volume" if maps.volumes else "image")
    classes = counted(counts["classes"], "class")
    pixels = counted(counts["pixels"], maps.pixel_noun)
    size = f"{images}, {classes}, {pixels}"
    if outcomes.ignored_pixels:
        size += f" ({outcomes.ignored_pixels:,} labelled {short_list(outcomes.ignored)} left out)"
    notes = [size, *maps.notes, *outcomes.notes]
    if maps.layers:
        notes.append("The classes may overlap, so each is scored on its own")
    if outcomes.background is not None:
        background = outcomes.classes.ids[outcomes.background]
        notes.append(f"The background, class {background}, is left out of the means")
    return notes
