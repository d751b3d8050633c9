"""Semantic segmentation, as a task for each way of storing label maps."""

from collections.abc import Collection, Generator
from typing import TYPE_CHECKING

from evalkit.compute.devices import make_backend
from evalkit.compute.runtime import Runtime
from evalkit.io.classes.table import Classes
from evalkit.io.kinds import ARRAY_KINDS, Kind
from evalkit.io.source import Source
from evalkit.options.declaration import CLASSES, COMPUTES, SAMPLES
from evalkit.tasks.base import Inputs, Outline, Task, Usage
from evalkit.tasks.semantic.options import IN_FOLDERS, IN_IMAGES, IN_TENSORS, SemanticOptions
from evalkit.tasks.semantic.overlap.regions import read_regions

if TYPE_CHECKING:
    from evalkit.analysis.result import TaskResult
    from evalkit.compute.backend import Backend
    from evalkit.tasks.semantic.data import LabelMaps

USAGE = Usage(
    summary="label maps (mIoU)",
    truth="For label maps, a folder of PNG, NIfTI or .npy files, or a tensor",
    predictions="For label maps, a folder or a tensor of labels or logits",
    examples=[
        "segment truth/ predicted/ --names classes.txt",
        "segment labels.pt logits.pt --background 0 --resize",
        "segment labelsTs/ predictions/ --names dataset.json --per-case --tolerance 2",
        "segment labelsTs/ predictions/ --per-object --min-size 10",
    ],
    terms={"gate": "recall[*] >= 0.8"},
)


class SemanticTask(Task[SemanticOptions, "LabelMaps"]):
    """Label maps whose ground truth is of one of these `kinds` of source."""

    command = "segment"
    options = SemanticOptions

    def __init__(
        self, name: str, kinds: Collection[Kind], *traits: str, usage: Usage | None = None
    ) -> None:
        self.name = name
        self.kinds = kinds
        self.usage = usage
        self.traits = frozenset({COMPUTES, SAMPLES, CLASSES, *traits})

    def recognises(self, truth: Source) -> bool:
        return truth.kind in self.kinds

    def implied_by(
        self, inputs: Inputs, options: SemanticOptions
    ) -> tuple[Inputs, SemanticOptions]:
        regions = read_regions(options.names)
        if regions is None:
            return inputs, options
        return inputs, options.with_regions(regions)

    def read(
        self, inputs: Inputs, options: SemanticOptions, runtime: Runtime
    ) -> Generator["LabelMaps", None, None]:
        from evalkit.tasks.semantic.load.sources import read_label_maps

        return read_label_maps(inputs, options)

    def outline(self, data: "LabelMaps | None", options: SemanticOptions) -> Outline:
        from evalkit.tasks.semantic.measures.catalog import class_metrics, overall_metrics

        classes = None
        if data and data.names and not data.layers:
            classes = Classes.of(data.names)
        return Outline(overall_metrics(options), class_metrics(options), classes)

    def evaluate(
        self, data: "LabelMaps", options: SemanticOptions, runtime: Runtime
    ) -> "TaskResult":
        from evalkit.tasks.semantic.evaluate import evaluate

        return evaluate(self.backend(data, runtime), data, options, runtime)

    def backend(self, data: "LabelMaps", runtime: Runtime) -> "Backend":
        """After an accumulator has counted the pixels, nothing is left for a GPU to do."""
        if data.counts:
            return make_backend(data.counted_on, runtime.backend)
        return runtime.xp


LABEL_TENSORS = SemanticTask("label maps in tensors", ARRAY_KINDS, IN_TENSORS)
TASKS = [
    SemanticTask("folders of label maps", ["folder"], IN_FOLDERS, IN_IMAGES, usage=USAGE),
    SemanticTask("single label maps", ["image", "nifti"], IN_IMAGES),
    LABEL_TENSORS,
]
