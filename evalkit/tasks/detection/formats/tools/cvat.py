"""CVAT's XML for images, version 1.1."""

import re
from typing import Any

import numpy as np
from msgspec.structs import replace

from evalkit.errors import InputError
from evalkit.io.entries import CategoryEntry
from evalkit.io.fields import FieldError, as_number, required
from evalkit.io.source import Source
from evalkit.io.xml import read_xml
from evalkit.tasks.detection.data.raw import RawAnnotations
from evalkit.tasks.detection.data.rle import MOST_PIXELS
from evalkit.tasks.detection.formats.base import Format
from evalkit.tasks.detection.formats.tools import shapes


class CvatFormat(Format):
    title, kinds, fields = "CVAT XML", ("folder", "xml"), ("boxes", "masks", "oriented")
    suffixes = (".xml",)

    @classmethod
    def recognises(cls, source: Source) -> bool:
        first = [*source.files(".xml")[:1]] if source.kind == "folder" else [source.path]
        return any(re.search(r"<annotations[\s>]", source.at(file).head) for file in first)

    def read(self, truth: RawAnnotations | None) -> RawAnnotations:
        objects, labels = shapes.DrawnObjects(self.path, truth is None, self.wanted), list[str]()
        for file in self.files():
            root = read_xml(self.source.at(file))
            if root.find("track") is not None:
                problem = "it holds tracks, as 'CVAT for video' writes them."
                raise InputError(problem, file=file, fix="Export it as 'CVAT for images'.")
            for label in root.iterfind("meta/*/labels/label"):
                if label.findtext("type") != "tag" and label.find("parent") is None:
                    labels.append(label.findtext("name") or "")
            for image in root.iterfind("image"):
                name = image.get("name") or str(image.get("id"))
                objects.image(name, image.get("height"), image.get("width"), file)
                for element in image:
                    origin = file, f"line {element.sourceline}"
                    try:
                        _add(objects, element, origin)
                    except FieldError as error:
                        raise error.at(*origin) from None
        declared = [CategoryEntry(n, name) for n, name in enumerate(dict.fromkeys(labels))]
        return replace(objects.raw(), categories=declared)


def _add(objects: shapes.DrawnObjects, element: Any, origin: tuple[str, str]) -> None:
    attributes = dict(element.attrib)

    def numbers(*keys: str) -> list[float]:
        return [as_number(required(attributes, key), key) for key in keys]

    degrees = as_number(attributes.get("rotation", 0), "rotation")
    shape: shapes.Shape
    if element.tag == "box":
        shape = shapes.rectangle(numbers("xtl", "ytl", "xbr", "ybr"), degrees)
    elif element.tag == "polygon":
        shape = shapes.polygon(
            [point.split(",") for point in required(attributes, "points").split(";")]
        )
    elif element.tag == "ellipse":
        shape = shapes.ellipse(numbers("cx", "cy"), numbers("rx", "ry"), degrees)
    elif element.tag == "mask":
        left, top, width, height = map(int, numbers("left", "top", "width", "height"))
        shape = shapes.Bitmap(_bitmap(required(attributes, "rle"), height, width), left, top)
    else:
        objects.leave_out(element.tag)
        return
    extra = {child.get("name"): child.text for child in element.iterfind("attribute")}
    score = attributes.get("score") or extra.get("score") or extra.get("confidence")
    group = None if attributes.get("group_id", "0") == "0" else attributes["group_id"]
    objects.add(origin, required(attributes, "label"), shape, score, group)


def _bitmap(text: str, height: int, width: int) -> np.ndarray:
    """The runs go row by row through the mask's own box, and the first is background."""
    runs = [int(as_number(run, "rle")) for run in text.split(",")]
    if (
        min(*runs, height, width) < 0
        or sum(runs) != height * width
        or not 0 < height * width <= MOST_PIXELS
    ):
        raise FieldError(f"its runs do not fill its {width} x {height} pixels.", "Export it again.")
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(height, width)
