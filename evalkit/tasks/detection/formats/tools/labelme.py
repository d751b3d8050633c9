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

POLYGONS = ("polygon", "rotation", "oriented_rectangle")
SAMPLE_FILES = 20


class LabelMeFormat(Format):
    title, kinds, fields = "LabelMe JSON", ("folder", "json"), ("boxes", "masks", "oriented")
    suffixes, uses, lists_empty_images = (".json",), ("images",), False

    @classmethod
    def recognises(cls, source: Source) -> bool:
        files = source.files(".json")[:SAMPLE_FILES] if source.kind == "folder" else [source.path]
        return any(cls.owns(source.at(file)) for file in files)

    @classmethod
    def owns(cls, file: Source) -> bool:
        return file.head.startswith("{") and file.has_key("shapes")

    def read(self, truth: RawAnnotations | None) -> RawAnnotations:
        """An image is named like its JSON file, since imagePath is often stale."""
        objects = shapes.DrawnObjects(self.path, truth is None, self.wanted)
        for name, file in self.files_by_image(truth).items():
            document = self.source.at(file).json()
            if not isinstance(document, dict) or not isinstance(document.get("shapes"), list):
                raise InputError(
                    "it has no list of shapes.", file=file, fix="Save it with LabelMe."
                )
            stated = base_name(str(document.get("imagePath")))
            name = stated if stem(stated) == name else f"{name}.jpg"
            objects.image(name, document.get("imageHeight"), document.get("imageWidth"), file)
            for number, item in enumerate(document["shapes"]):
                try:
                    _add(objects, item, (file, f"shapes [{number}]"))
                except FieldError as error:
                    raise error.at(file, f"shapes [{number}]") from None
        return objects.raw()


def _add(objects: shapes.DrawnObjects, item: Any, origin: tuple[str, str]) -> None:
    label, shape = required(item, "label"), shapes.polygon(required(item, "points"))
    kind, points = str(item.get("shape_type") or "polygon"), shape.points
    drawn: shapes.Shape
    if kind == "rectangle" and len(points) > 1:
        drawn = shapes.rectangle([*points.min(axis=0), *points.max(axis=0)])
    elif kind == "circle" and len(points) == 2:
        radius = math.dist(points[0], points[1])
        drawn = shapes.ellipse(points[0].tolist(), [radius, radius])
    elif kind == "mask":
        drawn = shapes.Bitmap(_bitmap(required(item, "mask")), int(points[0, 0]), int(points[0, 1]))
    elif kind in POLYGONS and len(points) > 2:
        drawn = shape
    else:
        objects.leave_out(kind)
        return
    # A group joins the parts of an object. For rectangles it also serves as a track or pose id.
    group = None if kind == "rectangle" or item.get("group_id") is None else str(item["group_id"])
    objects.add(origin, label, drawn, item.get("score"), group)


def _bitmap(encoded: Any) -> np.ndarray:
    from PIL import Image

    try:
        with Image.open(io.BytesIO(base64.b64decode(encoded)), formats=["PNG"]) as image:
            return np.asarray(image.convert("L")) > 0
    except Exception:  # Pillow's decoders fail in many ways
        raise FieldError("its mask is not a PNG in base64.", "Save it again.") from None
