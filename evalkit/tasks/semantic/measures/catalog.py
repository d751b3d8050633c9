"""The measures of structures, and the one pass over the cases that serves all of them."""

from typing import Any

from evalkit.compute.backend import Backend
from evalkit.compute.runtime import Runtime
from evalkit.tasks.semantic import metrics
from evalkit.tasks.semantic.data import LabelMaps
from evalkit.tasks.semantic.measures.base import StructureMeasure
from evalkit.tasks.semantic.measures.boundaries import BoundaryMeasure
from evalkit.tasks.semantic.measures.cases import CaseMeasure
from evalkit.tasks.semantic.measures.objects.measure import ObjectMeasure
from evalkit.tasks.semantic.metrics import MapMetric
from evalkit.tasks.semantic.options import SemanticOptions
from evalkit.tasks.semantic.outcomes import PixelOutcomes
from evalkit.tasks.semantic.structures import Spacing, Structures

AnyMeasure = StructureMeasure[Any]

# Of those that can lead the report, the last one does.
MEASURES: list[type[AnyMeasure]] = [BoundaryMeasure, CaseMeasure, ObjectMeasure]
SWITCHES = tuple(switch for kind in MEASURES for switch in kind.switches)
NO_SPACING = Spacing((), is_from_nifti=False)  # given to measures that use none


def wanted_measures(options: SemanticOptions) -> list[type[AnyMeasure]]:
    """The measures that the options ask for."""
    return [kind for kind in MEASURES if any(getattr(options, name) for name in kind.switches)]


def overall_metrics(options: SemanticOptions, foreground: int | None = 1) -> list[MapMetric]:
    """All metrics of the whole. `foreground` is as for `metrics.overall_metrics`."""
    measured = [metric for kind in wanted_measures(options) for metric in kind.overall]
    return metrics.overall_metrics(foreground, options.classes_overlap) + measured


def class_metrics(options: SemanticOptions) -> list[MapMetric]:
    """All metrics of each class."""
    measured = [metric for kind in wanted_measures(options) for metric in kind.per_class]
    return metrics.PER_CLASS + measured


def measure_structures(
    xp: Backend,
    maps: LabelMaps,
    outcomes: PixelOutcomes,
    options: SemanticOptions,
    runtime: Runtime,
) -> list[AnyMeasure]:
    """Load each case again, and return the wanted measures with their results."""
    kinds = wanted_measures(options)
    if not kinds:
        return []
    structures = Structures(maps, outcomes, options)
    cases = range(len(maps.images))
    threads = max(runtime.threads // len(cases), 1)
    measures = [kind(structures, xp, threads) for kind in kinds]
    uses_spacing = any(kind.uses_spacing for kind in kinds)

    def measure_case(case: int) -> tuple[Spacing, list[list[Any]]]:
        truth, all_masks = structures.load(case)
        spacing = structures.spacing(truth) if uses_spacing else NO_SPACING
        rows = [[measure.measure(masks, spacing) for measure in measures] for masks in all_masks]
        return spacing, rows

    measured = runtime.map("Measuring structures", measure_case, cases)
    spacings = [spacing for spacing, _ in measured]
    rows = [row for _, rows_of_case in measured for row in rows_of_case]
    for position, measure in enumerate(measures):
        measure.collect([row[position] for row in rows], spacings)
    return measures
