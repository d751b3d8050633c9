"""Detection as a task, once for each geometry."""

from collections.abc import Generator
from contextlib import suppress
from typing import TYPE_CHECKING, ClassVar

from msgspec.structs import replace

from evalkit.analysis.plan import AnalysisPlan
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError
from evalkit.io.kinds import TABLE_KINDS, TEXT_KINDS
from evalkit.io.source import PEEK_BYTES, Source
from evalkit.options.declaration import (
    CLASSES,
    COMPUTES,
    DETECTIONS,
    PROBABILITIES,
    SAMPLES,
    SCORES,
    Option,
)
from evalkit.tasks.base import Inputs, Outline, Task, Usage
from evalkit.tasks.detection.catalog import DEFAULT_GEOMETRY, GEOMETRIES, GeometryEntry
from evalkit.tasks.detection.formats.base import find_format, formats_for, implied_field
from evalkit.tasks.detection.load.models import load_models
from evalkit.tasks.detection.settings.options import MATCHING, DetectionOptions
from evalkit.warning_codes import make_warning

if TYPE_CHECKING:
    from evalkit.analysis.result import TaskResult
    from evalkit.tasks.detection.load.predictions import LoadedModel

COMMON_TRAITS = (COMPUTES, SAMPLES, CLASSES, SCORES, PROBABILITIES, DETECTIONS)


class DetectionTask(Task[DetectionOptions, "LoadedModel"]):
    """Scores one geometry of `evalkit detect`."""

    options = DetectionOptions
    command_usage: ClassVar[Usage] = Usage(
        summary="an object detector: mAP by size and class, and a confusion matrix",
        truth="COCO JSON, a YOLO data.yaml or folder, VOC XML, DOTA labels, a table, or an export "
        "of CVAT, LabelMe or Label Studio",
        predictions="COCO results, YOLO labels with scores, a table, or a .pt list",
        examples=[
            "detect coco.json dets.json",
            "detect coco.json dets.json --errors --target-recall 0.8 -o report.html",
            "detect coco.json dets.json --gate 'map >= 0.35' -o report.json",
        ],
        terms={"gate": "ap[*] >= 0.3"},
    )

    def __init__(self, geometry: GeometryEntry) -> None:
        self.geometry = geometry
        self.command = geometry.command
        self.traits = frozenset({*COMMON_TRAITS, *geometry.traits})
        if geometry.switch:
            self.name = f"--{geometry.name}"
        else:  # the command's default geometry
            self.name = geometry.name
            self.usage = self.command_usage

    def declared_options(self) -> dict[str, Option]:
        options = super().declared_options()
        if not self.geometry.switch:
            return options
        name = self.geometry.name
        switch = Option(self.geometry.switch, "", MATCHING, bool, selects=True, keyword=name)
        return options | {name: switch}

    def recognises(self, truth: Source) -> bool:
        return self.geometry.field == implied_field(truth)

    def configure(self, options: DetectionOptions, plan: AnalysisPlan) -> DetectionOptions:
        geometry = self._geometry_under_protocol(options)
        is_gated = any(gate.metric == "ece" for gate in plan.gates)
        calibration = plan.calibration or plan.page or is_gated
        matching = replace(options.matching, geometry=geometry, calibration=calibration)
        return replace(options.with_declared_formats(), matching=matching)

    def _geometry_under_protocol(self, options: DetectionOptions) -> GeometryEntry:
        """The task's geometry, or the one that --protocol selects in place of the default."""
        protocol = options.matching.protocol
        if self.geometry.protocol and protocol not in (None, "coco"):
            problem = f"{self.geometry.name} have only COCO's protocol."
            raise InputError(problem, fix="Leave --protocol out.")
        implied = next((g for g in GEOMETRIES if protocol in g.implied_by), self.geometry)
        if implied == self.geometry:
            return self.geometry
        has_box_options = options.truth_box_format or options.conventions.describes_boxes
        if self.geometry != DEFAULT_GEOMETRY or has_box_options:
            problem = f"--protocol {protocol} is for {implied.field.noun} in pixels."
            raise InputError(problem, fix="Pass --protocol voc07 for the same rules.")
        return implied

    def implied_by(
        self, inputs: Inputs, options: DetectionOptions
    ) -> tuple[Inputs, DetectionOptions]:
        """LVIS's ground truth calls for LVIS's protocol, unless another option rules that out."""
        matching = options.matching
        if matching.protocol or matching.class_agnostic or self.geometry.protocol:
            return inputs, options
        if inputs.truth is None or not _is_lvis(inputs.truth):
            return inputs, options
        message = (
            f"{inputs.truth} has LVIS's fields, so it is scored by LVIS's protocol. --protocol "
            "coco counts the detections of classes that an image was not checked for as false."
        )
        warnings = [*inputs.warnings, make_warning("looks_like_lvis", message)]
        options = replace(options, matching=replace(matching, protocol="lvis"))
        return inputs._replace(warnings=warnings), options

    def reads_images(self, inputs: Inputs, options: DetectionOptions) -> bool:
        assert inputs.truth is not None
        if "images" in find_format(inputs.truth, options.truth_format).uses:
            return True
        if options.conventions.needs_image_sizes:
            return True
        return any(source.files(".txt") for source in inputs.models[0])  # they may be fractions

    def picture_folder(self, truth: Source, options: DetectionOptions) -> str | None:
        options = options.with_declared_formats()
        reader = find_format(truth, options.truth_format)(truth, options, Runtime("cpu"), None)
        return reader.picture_folder()

    def read(
        self, inputs: Inputs, options: DetectionOptions, runtime: Runtime
    ) -> Generator["LoadedModel", None, None]:
        return load_models(inputs, options, runtime)

    def outline(self, data: "LoadedModel | None", options: DetectionOptions) -> Outline:
        from evalkit.tasks.detection.results.metrics import class_metrics, overall_metrics

        matching = options.matching
        classes = None if data is None or matching.class_agnostic else data.data.classes
        return Outline(overall_metrics(matching), class_metrics(matching), classes)

    def evaluate(
        self, data: "LoadedModel", options: DetectionOptions, runtime: Runtime
    ) -> "TaskResult":
        from evalkit.tasks.detection.evaluate import evaluate

        return evaluate(runtime.xp, data, runtime)


class InstanceSegmentationTask(DetectionTask):
    """Scores one geometry of `evalkit segment`, a command that label maps share."""

    command_usage = Usage(
        summary="instance masks (mAP)",
        truth="For instance masks, COCO JSON or a YOLO data.yaml",
        predictions="For instance masks, COCO results",
        examples=["segment coco.json dets.json"],
        terms={},
    )

    def __init__(self, geometry: GeometryEntry) -> None:
        super().__init__(geometry)
        if geometry.switch:  # label maps may have the same flag
            self.name = f"{geometry.field.noun} with {self.name}"

    def recognises(self, truth: Source) -> bool:
        """Label maps are never text or tables. Of other sources, the formats are asked."""
        if truth.kind in (*TEXT_KINDS, *TABLE_KINDS):
            return True
        return any(format.holds_masks(truth) for format in formats_for(truth))


def _is_lvis(truth: Source) -> bool:
    """Whether the first image lists the classes that it was checked for and does not have."""
    with suppress(InputError):  # the reader explains a bad file, once the gates are checked
        if truth.kind == "json":
            return truth.has_key("neg_category_ids", after="images", within=PEEK_BYTES)
    if not isinstance(truth.value, dict):
        return False
    images = truth.value.get("images")
    if not isinstance(images, list) or not images or not isinstance(images[0], dict):
        return False
    return images[0].get("neg_category_ids") is not None


TASK_OF_COMMAND = {"detect": DetectionTask, "segment": InstanceSegmentationTask}
DETECTION_TASKS = {entry.name: TASK_OF_COMMAND[entry.command](entry) for entry in GEOMETRIES}
TASKS = list(DETECTION_TASKS.values())
