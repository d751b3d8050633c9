"""The options of `diff` for boxes and instance masks."""

from typing import Annotated, Literal

from msgspec import Struct
from msgspec.structs import replace

from evalkit.errors import InputError
from evalkit.io.arguments import GivenNames
from evalkit.io.classes.mapping import ClassMaps
from evalkit.options.declaration import Option, borrowed_option
from evalkit.options.shared import IMAGES, NAMES
from evalkit.options.values import ByClass, number
from evalkit.tasks.detection.catalog import HAS_BOXES, SCALES_BOXES, GeometryEntry
from evalkit.tasks.detection.settings.box_conventions import BoxConventions, BoxFormat, Size
from evalkit.tasks.detection.settings.field_list import FieldList
from evalkit.tasks.detection.settings.options import (
    USUAL_CONF_IOU,
    DetectionOptions,
    MatchingOptions,
)
from evalkit.tasks.diffing import AGREEMENT, CLASS_MAP, PRED_NAMES

CONF = replace(
    borrowed_option(MatchingOptions, "conf"),
    help="The score from which a detection needs a partner, which may have any score. Write "
    "CLASS=VALUE for one class. Default: 0.25.",
    heading=AGREEMENT,
)
IOU = Option("The IoU that makes two detections partners.", "VALUE", AGREEMENT, parse=number)
BOX_FORMAT = Option("How the boxes are written.", "FORM", needs=HAS_BOXES)
REFERENCE_BOX_FORMAT = Option(
    "How the reference's boxes are written, if not as OTHER's are.", "FORM", needs=HAS_BOXES
)
FIELDS = replace(
    borrowed_option(DetectionOptions, "fields"),
    help="How both sides are laid out, as for detect.",
    needs=HAS_BOXES,
)
IMAGE_IDS = Option("Whether to join the images by their ids or by their file names.", "KIND")


def _of_other(keyword: str, text: str) -> Option:
    return replace(borrowed_option(BoxConventions, keyword), help=text, needs=SCALES_BOXES)


NORMALIZED = _of_other("normalized", "OTHER's boxes are fractions of the image's size.")
RESIZED = _of_other("resized", "OTHER's boxes are on an image stretched to this size.")
LETTERBOX = _of_other("letterbox", "OTHER's boxes are on an image scaled and padded to this size.")


class DetectionDiffOptions(Struct, frozen=True, kw_only=True):
    """Which detections need a partner, what makes one, and how to read both sides."""

    conf: Annotated[ByClass, CONF] = ByClass()
    iou: Annotated[float, IOU] = USUAL_CONF_IOU
    names: Annotated[GivenNames | None, NAMES] = None
    pred_names: Annotated[GivenNames | None, PRED_NAMES] = None
    class_map: Annotated[ClassMaps, CLASS_MAP] = ClassMaps()
    fields: Annotated[FieldList | None, FIELDS] = None
    box_format: Annotated[BoxFormat | None, BOX_FORMAT] = None
    reference_box_format: Annotated[BoxFormat | None, REFERENCE_BOX_FORMAT] = None
    normalized: Annotated[bool, NORMALIZED] = False
    resized: Annotated[Size | None, RESIZED] = None
    letterbox: Annotated[Size | None, LETTERBOX] = None
    images: Annotated[str | None, IMAGES] = None
    image_ids: Annotated[Literal["ids", "names"] | None, IMAGE_IDS] = None

    def __post_init__(self) -> None:
        if not 0 < self.iou <= 1:
            raise InputError(f"--iou is {self.iou:g}.", fix="Give a value above 0 and up to 1.")

    @property
    def scale_of_other(self) -> BoxConventions:
        """What turns OTHER's boxes into pixels."""
        return BoxConventions(
            normalized=self.normalized, resized=self.resized, letterbox=self.letterbox
        )

    def for_one_side(self, geometry: GeometryEntry) -> DetectionOptions:
        """The options with which `detect` or `segment` would read either side."""
        matching = MatchingOptions(conf=self.conf, geometry=geometry)
        return DetectionOptions(matching=matching, fields=self.fields).with_declared_formats()
