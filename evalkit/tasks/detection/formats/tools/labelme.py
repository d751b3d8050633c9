"""LabelMe: a JSON file of shapes for each image."""

import base64
import io
import math
from typing import Any

import numpy as np

from evalkit.errors import InputError
from evalkit.io.fields import FieldError, required
from evalkit.io.names import base_name, stem
from evalkit.io.source import Source
from evalkit.tasks.detection.data.raw import RawAnnotations
from evalkit.tasks.detection.formats.base import Format
from evalkit.tasks.detection.formats.tools import shapes
from evalkit.tasks.detection.formats.tools.objects import (
    DRAWN_FIELDS,
    IGNORED_LABEL,
    DrawnObjects,
    FilePlace,
)

POLYGON_KINDS = ("polygon", "rotation", "oriented_rectangle")
SAMPLE_FILES = 20  # how many of a folder's files are looked at to recognise it


class LabelMeFormat(Format):
    """An image is named like its JSON file, since `imagePath` is often stale."""

    title = "LabelMe JSON"
    kinds = ("folder", "json")
    fields = DRAWN_FIELDS
    suffixes = (".json",)
    uses = ("images",)
    lists_empty_images = False

    @classmethod
    def recognises(cls, source: Source) -> bool:
        files = source.files(".json") if source.kind == "folder" else [source.path]
        return any(cls.owns(source.at(file)) for file in files[:SAMPLE_FILES])

    @classmethod
    def owns(cls, file: Source) -> bool:
        return file.head.startswith("{") and file.has_key("shapes")

    def read(self, truth: RawAnnotations | None) -> RawAnnotations:
        objects = DrawnObjects(self.path, self.is_truth, self.field)
        for image, file in self.files_by_image(truth).items():
            _add_image(objects, image, self.source.at(file))
        return objects.raw()


def _add_image(objects: DrawnObjects, image: str, file: Source) -> None:
    document = file.json()
    if not isinstance(document, dict) or not isinstance(document.get("shapes"), list):
        raise InputError("it has no list of shapes.", file=file.path, fix="Save it with LabelMe.")
    stated_name = base_name(str(document.get("imagePath")))
    name = stated_name if stem(stated_name) == image else f"{image}.jpg"
    objects.start_image(name, document.get("imageHeight"), document.get("imageWidth"), file.path)
    for number, item in enumerate(document["shapes"]):
        place = FilePlace(file.path, f"shapes [{number}]")
        try:
            _add_item(objects, item, place)
        except FieldError as error:
            raise error.at(*place) from None


def _add_item(objects: DrawnObjects, item: Any, place: FilePlace) -> None:
    label = required(item, "label")
    if label == IGNORED_LABEL:
        objects.leave_out(IGNORED_LABEL)
        return
    kind = str(item.get("shape_type") or "polygon")
    shape = _shape(kind, item)
    if shape is None:
        objects.leave_out(kind)
        return
    # A group joins the parts of an object. For rectangles it also serves as a track or pose id.
    group = None
    if kind != "rectangle" and item.get("group_id") is not None:
        group = str(item["group_id"])
    objects.add(place, label, shape, item.get("score"), group)


def _shape(kind: str, item: dict[str, Any]) -> shapes.Shape | None:
    """None for an item that is neither a box nor a region."""
    contour = shapes.polygon(required(item, "points"))
    points = contour.points
    if kind == "rectangle" and len(points) > 1:
        return shapes.rectangle([*points.min(axis=0), *points.max(axis=0)])
    if kind == "circle" and len(points) == 2:
        radius = math.dist(points[0], points[1])
        return shapes.ellipse(points[0].tolist(), [radius, radius])
    if kind == "mask":
        left, top = map(int, points[0])
        return shapes.Bitmap.of(_mask_pixels(required(item, "mask")), left, top)
    if kind in POLYGON_KINDS and len(points) > 2:
        return contour
    return None


def _mask_pixels(encoded: Any) -> np.ndarray:
    from PIL import Image

    try:
        with Image.open(io.BytesIO(base64.b64decode(encoded)), formats=["PNG"]) as image:
            return np.asarray(image.convert("L")) > 0
    except Exception:  # Pillow's decoders fail in many ways
        raise FieldError("its mask is not a PNG in base64.", "Save it again.") from None
