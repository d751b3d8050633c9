"""The formats and geometries that there are. A new one is a module, and a line here."""

import importlib
from typing import Any, Literal, NamedTuple

from evalkit.options.shared import BOUNDARY
from evalkit.tasks.detection.protocols import KEYPOINTS, BenchmarkProtocol

Fields = Literal["boxes", "masks", "keypoints", "oriented"]  # what a format is asked to read
ORIENTED_KEYS = ("poly", "rbox", "obb")  # of a JSON record, the most exact first
HAS_BOXES, SCALES_BOXES = "has boxes", "scales boxes"  # traits

# By the name that --truth-format takes. The first that recognises a source reads it.
FORMATS = {
    "coco": "coco:CocoFormat",
    "label-studio": "tools.label_studio:LabelStudioFormat",
    "labelme": "tools.labelme:LabelMeFormat",
    "huggingface": "huggingface:PipelineFormat",
    "list": "per_image:PerImageFormat",
    "cvat": "tools.cvat:CvatFormat",
    "voc": "voc:VocFormat",
    "dota": "dota:DotaFormat",
    "voc-results": "text:VocResultsFormat",
    "table": "table.rows:TableFormat",
    "yolo": "yolo.labels:YoloFormat",
    "text": "text:TextFormat",
}


class GeometryEntry(NamedTuple):
    """What must be known of a geometry before its module, and NumPy with it, is loaded."""

    name: str
    location: str
    command: str
    title: str
    fields: Fields
    traits: tuple[str, ...] = ()  # options can need these, or the geometry's name
    switch: str = ""  # the help of the flag, named like the geometry, that selects it
    measure: str = "IoU"
    protocol: BenchmarkProtocol | None = None  # if it has only one


# The first for each command is its default.
GEOMETRIES = (
    GeometryEntry(
        "boxes", "boxes:Boxes", "detect", "Object detection", "boxes", (HAS_BOXES, SCALES_BOXES)
    ),
    GeometryEntry("masks", "masks:Masks", "segment", "Instance masks", "masks"),
    GeometryEntry(
        "boundary",
        "boundary:Boundaries",
        "segment",
        "Instance boundaries",
        "masks",
        (),
        BOUNDARY.help,
        "boundary IoU",
    ),
    GeometryEntry(
        "oriented",
        "oriented:OrientedBoxes",
        "detect",
        "Oriented boxes",
        "oriented",
        (),
        "Score oriented boxes by the IoU of their four corners.",
    ),
    GeometryEntry(
        "keypoints",
        "keypoints:Keypoints",
        "detect",
        "Keypoints",
        "keypoints",
        (HAS_BOXES,),
        "Score keypoints, by OKS in place of IoU.",
        "OKS",
        KEYPOINTS,
    ),
)


def load_class(package: str, location: str) -> Any:
    module, _, name = location.partition(":")
    return getattr(importlib.import_module(f"{__package__}.{package}.{module}"), name)
