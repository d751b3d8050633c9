"""Comparing two models' boxes or instance masks, as a task for each."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from evalkit.compute.runtime import Runtime
from evalkit.io.source import Source
from evalkit.tasks.base import Inputs
from evalkit.tasks.detection.catalog import GEOMETRIES, GeometryEntry
from evalkit.tasks.detection.diff.options import DetectionDiffOptions
from evalkit.tasks.detection.diff.recognition import shapes_in
from evalkit.tasks.diffing import DiffTask, alone_on_cpu

if TYPE_CHECKING:
    from evalkit.analysis.agreement.outcomes import AgreementOutcomes

# Keypoints are left out, since OKS needs the areas and visibility flags of a ground truth.
COMPARED = ("boxes", "masks", "oriented")


class DetectionDiffTask(DiffTask[DetectionDiffOptions]):
    """A confident detection agrees if the other side has one like it, at any score."""

    options = DetectionDiffOptions
    has_partners = True

    def __init__(self, geometry: GeometryEntry) -> None:
        self.geometry = geometry
        self.name = geometry.field.noun
        self.switch = geometry.name
        self.traits = DiffTask.traits | set(geometry.traits)

    def recognises(self, truth: Source) -> bool:
        return shapes_in(truth) == self.geometry.field

    def reads_images(self, inputs: Inputs, options: DetectionDiffOptions) -> bool:
        """The sizes of the images are needed for boxes that are fractions, as YOLO's are."""
        assert inputs.truth is not None
        has_label_files = any(source.files(".txt") for source in (inputs.truth, *inputs.models[0]))
        return has_label_files or options.scale_of_other.needs_image_sizes

    def compare(
        self,
        reference: Source,
        others: list[list[Source]],
        options: DetectionDiffOptions,
        runtime: Runtime,
    ) -> Iterator["AgreementOutcomes"]:
        from evalkit.tasks.detection.diff.compare import compare_detections
        from evalkit.tasks.detection.diff.reading import read_pairs

        runtime = alone_on_cpu(runtime)
        for pair in read_pairs([[reference], *others], self.geometry, options, runtime):
            yield compare_detections(pair, options, runtime)


TASKS = [DetectionDiffTask(entry) for entry in GEOMETRIES if entry.name in COMPARED]
