"""The formats, fields and geometries that there are. A new one is a module, and an entry here.

The entries hold what must be known before those modules, and NumPy with them, are loaded.
"""

import importlib
from typing import Any, Literal, NamedTuple

from evalkit.options.shared import BOUNDARY
from evalkit.tasks.detection.protocols import KEYPOINT_PROTOCOL, BenchmarkProtocol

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
    "fields": "declared.format:DeclaredFormat",
}

Fields = Literal["boxes", "masks", "keypoints", "corners"]  # the names of the shape fields


class ShapeField(NamedTuple):
    """The field of an object that holds its shape.

    The image, the class, the box and the score or the flags are read whatever the shape is.
    """

    name: Fields
    noun: str  # what messages call such shapes
    location: str  # its `FieldReader`, in `fields/`
    record_keys: tuple[str, ...]  # where a COCO record can hold it, the most exact first
    entry_key: str  # where the dict of an image's arrays holds it
    # The native scanner's name for it. If there are several, they are the keys that it can read.
    scanned_as: tuple[str, ...] = ()
    needs_image_size: bool = False  # it cannot be scored in fractions of the image
    fallback: "ShapeField | None" = None  # what it is measured from, where an object lacks it

    def reads(self, key: str) -> bool:
        """Whether a format should give each record this key."""
        return key in self.record_keys


SEGMENTATION = ShapeField(
    name="masks",
    noun="masks",
    location="segmentations:SegmentationReader",
    record_keys=("segmentation",),
    entry_key="masks",
    scanned_as=("masks",),
    needs_image_size=True,
)
BOX = ShapeField(
    name="boxes",
    noun="boxes",
    location="boxes:BoxReader",
    record_keys=("bbox",),
    entry_key="boxes",
    scanned_as=("boxes",),
    fallback=SEGMENTATION,
)
KEYPOINTS = ShapeField(
    name="keypoints",
    noun="keypoints",
    location="keypoints:KeypointReader",
    record_keys=("keypoints",),
    entry_key="keypoints",
    scanned_as=("keypoints",),
    needs_image_size=True,
)
CORNERS = ShapeField(
    name="corners",
    noun="oriented boxes",
    location="corners:CornerReader",
    record_keys=("poly", "rbox", "obb"),
    entry_key="boxes",
    scanned_as=("poly", "rbox", "obb"),
)

# Traits of a geometry. An option that needs one is refused for the other geometries.
HAS_BOXES = "has boxes"
SCALES_BOXES = "scales boxes"  # its shapes are the boxes, so scaling those scales everything
HAS_ANGLES = "has angles"
HAS_BOUNDARIES = "has boundaries"
HAS_SIGMAS = "has sigmas"


class GeometryEntry(NamedTuple):
    """A kind of shape that can be scored, and the field that it reads."""

    name: str
    location: str  # its `Geometry`, in `geometry/`
    command: str
    title: str
    field: ShapeField
    traits: tuple[str, ...] = ()
    switch: str = ""  # the help of the flag that selects it, which is named like the geometry
    measure: str = "IoU"
    reads_areas: bool = True  # if not, it measures every area, whatever the ground truth states
    protocol: BenchmarkProtocol | None = None  # set if no other protocol applies to it
    implied_by: tuple[str, ...] = ()  # the values of --protocol that select it


# The first for each command is that command's default.
GEOMETRIES = (
    GeometryEntry(
        name="boxes",
        location="boxes:Boxes",
        command="detect",
        title="Object detection",
        field=BOX,
        traits=(HAS_BOXES, SCALES_BOXES),
    ),
    GeometryEntry(
        name="masks",
        location="masks:Masks",
        command="segment",
        title="Instance masks",
        field=SEGMENTATION,
    ),
    GeometryEntry(
        name="boundary",
        location="boundary:Boundaries",
        command="segment",
        title="Instance boundaries",
        field=SEGMENTATION,
        traits=(HAS_BOUNDARIES,),
        switch=BOUNDARY.help,
        measure="boundary IoU",
    ),
    GeometryEntry(
        name="oriented",
        location="oriented:OrientedBoxes",
        command="detect",
        title="Oriented boxes",
        field=CORNERS,
        traits=(HAS_ANGLES,),
        switch="Score oriented boxes by the IoU of their four corners.",
        reads_areas=False,
        implied_by=("dota",),
    ),
    GeometryEntry(
        name="keypoints",
        location="keypoints:Keypoints",
        command="detect",
        title="Keypoints",
        field=KEYPOINTS,
        traits=(HAS_BOXES, HAS_SIGMAS),
        switch="Score keypoints, by OKS in place of IoU.",
        measure="OKS",
        protocol=KEYPOINT_PROTOCOL,
    ),
)
DEFAULT_GEOMETRY = GEOMETRIES[0]
SHAPE_FIELDS = {geometry.field.name: geometry.field for geometry in GEOMETRIES}


def load_class(package: str, location: str) -> Any:
    """Import the class at `module:Name`, in one of this package's folders."""
    module, _, name = location.partition(":")
    return getattr(importlib.import_module(f"{__package__}.{package}.{module}"), name)
