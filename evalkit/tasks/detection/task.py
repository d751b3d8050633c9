"""Detection as a task, once for each geometry."""

from collections.abc import Generator
from contextlib import suppress
from typing import TYPE_CHECKING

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
from evalkit.tasks.detection.catalog import GEOMETRIES, GeometryEntry
from evalkit.tasks.detection.formats.base import find_format, formats_for, implied_geometry
from evalkit.tasks.detection.load.models import load_models
from evalkit.tasks.detection.settings.box_conventions import BoxConventions
from evalkit.tasks.detection.settings.options import MATCHING, DetectionOptions
from evalkit.warning_codes import make_warning

if TYPE_CHECKING:
    from evalkit.analysis.result import TaskResult
    from evalkit.tasks.detection.load.predictions import LoadedModel

USAGES = {
    "detect": Usage(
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
    ),
    "segment": Usage(
        "instance masks (mAP)",
        "For instance masks, COCO JSON or a YOLO data.yaml",
        "For instance masks, COCO results",
        ["segment coco.json dets.json"],
        {},
    ),
}


class DetectionTask(Task[DetectionOptions, "LoadedModel"]):
    options = DetectionOptions

    def __init__(self, geometry: GeometryEntry) -> None:
        self.geometry, self.command = geometry, geometry.command
        self.name = f"--{geometry.name}" if geometry.switch else geometry.name
        if geometry.switch and geometry.fields == "masks":  # label maps have that flag too
            self.name = f"masks with {self.name}"
        self.traits = frozenset(
            {
                COMPUTES,
                SAMPLES,
                CLASSES,
                SCORES,
                PROBABILITIES,
                DETECTIONS,
                geometry.name,
                *geometry.traits,
            }
        )
        self.usage = None if geometry.switch else USAGES[geometry.command]

    def declared_options(self) -> dict[str, Option]:
        name, text = self.geometry.name, self.geometry.switch
        switch = Option(text, "", MATCHING, bool, selects=True, keyword=name)
        return super().declared_options() | ({name: switch} if text else {})

    def recognises(self, truth: Source) -> bool:
        """Masks must be told from label maps, which are never text."""
        if self.geometry.fields != "masks":
            return self.geometry.name == implied_geometry(truth)
        if truth.kind in (*TEXT_KINDS, *TABLE_KINDS):
            return True
        return any(format.holds_masks(truth) for format in formats_for(truth))

    def configure(self, options: DetectionOptions, plan: AnalysisPlan) -> DetectionOptions:
        if self.geometry.protocol and options.matching.protocol not in (None, "coco"):
            raise InputError(
                f"{self.geometry.name} have only COCO's protocol.", fix="Leave --protocol out."
            )
        geometry, implied = self.geometry, options.matching.rules.geometry
        if implied not in ("", geometry.name):
            is_upright = (
                options.truth_box_format
                or replace(options.conventions, classes_from=None) != BoxConventions()
            )
            if geometry.fields != "boxes" or is_upright:
                problem = (
                    f"--protocol {options.matching.protocol} is for {implied} boxes in pixels."
                )
                raise InputError(problem, fix="Pass --protocol voc07 for the same rules.")
            geometry = DETECTION_TASKS[implied].geometry
        calibration = plan.calibration or plan.page or any(g.metric == "ece" for g in plan.gates)
        matching = replace(options.matching, geometry=geometry, calibration=calibration)
        return replace(options, matching=matching)

    def implied_by(
        self, inputs: Inputs, options: DetectionOptions
    ) -> tuple[Inputs, DetectionOptions]:
        """LVIS's ground truth calls for LVIS's protocol, unless another option rules that out."""
        matching = options.matching
        is_open = matching.protocol is None and not (
            self.geometry.protocol or matching.class_agnostic
        )
        if not is_open or inputs.truth is None or not _is_lvis(inputs.truth):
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
        needs_sizes = options.conventions.needs_image_sizes
        return needs_sizes or any(source.files(".txt") for source in inputs.models[0])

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


def _is_lvis(truth: Source) -> bool:
    """Whether the first image lists the classes that were found absent from it."""
    with suppress(InputError):  # the reader explains a bad file, once the gates are checked
        if truth.kind == "json":
            return truth.has_key("neg_category_ids", after="images", within=PEEK_BYTES)
    images = truth.value.get("images") if isinstance(truth.value, dict) else None
    first = images[0] if isinstance(images, list) and images else None
    return isinstance(first, dict) and first.get("neg_category_ids") is not None


DETECTION_TASKS = {geometry.name: DetectionTask(geometry) for geometry in GEOMETRIES}
TASKS = list(DETECTION_TASKS.values())
