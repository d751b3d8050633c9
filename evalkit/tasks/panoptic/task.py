"""Panoptic segmentation, as a task."""

from collections.abc import Generator, Mapping
from typing import TYPE_CHECKING

from evalkit.compute.runtime import Runtime
from evalkit.io.source import Source
from evalkit.options.declaration import CLASSES, COMPUTES, SAMPLES
from evalkit.tasks.base import Inputs, Outline, Task, Usage
from evalkit.tasks.panoptic.options import PanopticOptions

if TYPE_CHECKING:
    from evalkit.analysis.result import TaskResult
    from evalkit.compute.backend import Backend
    from evalkit.tasks.panoptic.data import PanopticData

FIRST_ANNOTATION_BYTES = 1 << 16


class PanopticTask(Task[PanopticOptions, "PanopticData"]):
    """Segments in COCO's panoptic format."""

    command = "segment"
    name = "panoptic segments"
    options = PanopticOptions
    traits = frozenset({COMPUTES, SAMPLES, CLASSES})
    usage = Usage(
        summary="panoptic segments (PQ)",
        truth="For panoptic segments, COCO panoptic JSON",
        predictions="For panoptic segments, COCO panoptic JSON",
        examples=[],
        terms={},
    )

    def recognises(self, truth: Source) -> bool:
        if truth.kind == "json":  # the first annotation may follow megabytes of images
            return truth.has_key("segments_info", "annotations", FIRST_ANNOTATION_BYTES)
        if not isinstance(truth.value, Mapping):
            return False
        annotations = truth.value.get("annotations")
        if not isinstance(annotations, list) or not annotations:
            return False
        return isinstance(annotations[0], Mapping) and "segments_info" in annotations[0]

    def read(
        self, inputs: Inputs, options: PanopticOptions, runtime: Runtime
    ) -> Generator["PanopticData", None, None]:
        from evalkit.tasks.panoptic.reader import read_panoptic

        return read_panoptic(inputs, options)

    def outline(self, data: "PanopticData | None", options: PanopticOptions) -> Outline:
        from evalkit.tasks.panoptic.metrics import OVERALL, PER_CLASS

        return Outline(OVERALL, PER_CLASS, data.classes if data else None)

    def evaluate(
        self, data: "PanopticData", options: PanopticOptions, runtime: Runtime
    ) -> "TaskResult":
        from evalkit.tasks.panoptic.evaluate import evaluate

        return evaluate(self.backend(data, runtime), data, options.resize, runtime)

    def backend(self, data: "PanopticData", runtime: Runtime) -> "Backend":
        """Decoding the PNGs and matching the segments are the CPU's work, so no GPU is started."""
        return runtime.on_cpu().xp


TASKS = [PanopticTask()]
