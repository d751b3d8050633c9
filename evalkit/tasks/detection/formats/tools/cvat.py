"""CVAT's XML for images, version 1.1."""

import re
from typing import Any

import numpy as np

from evalkit.errors import InputError
from evalkit.io.entries import CategoryEntry
from evalkit.io.fields import FieldError, as_number, required
from evalkit.io.source import Source
from evalkit.io.xml import read_xml
from evalkit.tasks.detection.data.raw import RawAnnotations
from evalkit.tasks.detection.data.rle import MOST_PIXELS
from evalkit.tasks.detection.formats.base import Format
from evalkit.tasks.detection.formats.tools import shapes
from evalkit.tasks.detection.formats.tools.objects import DRAWN_FIELDS, DrawnObjects, FilePlace

NO_GROUP = "0"


class CvatFormat(Format):
    """One XML file for a whole task, or a folder of such files."""

    title = "CVAT XML"
    kinds = ("folder", "xml")
    fields = DRAWN_FIELDS
    suffixes = (".xml",)

    @classmethod
    def recognises(cls, source: Source) -> bool:
        files = source.files(".xml") if source.kind == "folder" else [source.path]
        return bool(files and re.search(r"<annotations[\s>]", source.at(files[0]).head))

    def read(self, truth: RawAnnotations | None) -> RawAnnotations:
        objects = DrawnObjects(self.path, self.is_truth, self.field)
        class_names = []
        for file in self.files():
            root = read_xml(self.source.at(file))
            if root.find("track") is not None:
                problem = "it holds tracks, as 'CVAT for video' writes them."
                raise InputError(problem, file=file, fix="Export it as 'CVAT for images'.")
            class_names += _declared_classes(root)
            for image in root.iterfind("image"):
                _add_image(objects, image, file)
        raw = objects.raw()
        distinct_names = dict.fromkeys(class_names)
        raw.categories = [CategoryEntry(n, name) for n, name in enumerate(distinct_names)]
        return raw


def _declared_classes(root: Any) -> list[str]:
    """The task's labels, without the tags of whole images and the points of skeletons."""
    return [
        label.findtext("name") or ""
        for label in root.iterfind("meta/*/labels/label")
        if label.findtext("type") != "tag" and label.find("parent") is None
    ]


def _add_image(objects: DrawnObjects, image: Any, file: str) -> None:
    name = image.get("name") or str(image.get("id"))
    objects.start_image(name, image.get("height"), image.get("width"), file)
    for element in image:
        place = FilePlace(file, f"line {element.sourceline}")
        try:
            _add_element(objects, element, place)
        except FieldError as error:
            raise error.at(*place) from None


def _add_element(objects: DrawnObjects, element: Any, place: FilePlace) -> None:
    attributes = dict(element.attrib)
    shape = _shape(element.tag, attributes)
    if shape is None:
        objects.leave_out(element.tag)
        return
    custom = {child.get("name"): child.text for child in element.iterfind("attribute")}
    score = attributes.get("score") or custom.get("score") or custom.get("confidence")
    group = attributes.get("group_id")
    if group == NO_GROUP:
        group = None
    objects.add(place, required(attributes, "label"), shape, score, group)


def _shape(tag: str, attributes: dict[str, str]) -> shapes.Shape | None:
    """None for an element that is neither a box nor a region."""

    def numbers(*keys: str) -> list[float]:
        return [as_number(required(attributes, key), key) for key in keys]

    degrees = as_number(attributes.get("rotation", 0), "rotation")
    if tag == "box":
        return shapes.rectangle(numbers("xtl", "ytl", "xbr", "ybr"), degrees)
    if tag == "polygon":
        points = required(attributes, "points").split(";")
        return shapes.polygon([point.split(",") for point in points])
    if tag == "ellipse":
        return shapes.ellipse(numbers("cx", "cy"), numbers("rx", "ry"), degrees)
    if tag == "mask":
        left, top, width, height = map(int, numbers("left", "top", "width", "height"))
        return shapes.Bitmap(_runs(required(attributes, "rle"), height, width), width, left, top)
    return None


def _runs(text: str, height: int, width: int) -> np.ndarray:
    """The runs go row by row through the mask's own box, and the first is background."""
    runs = [int(as_number(run, "rle")) for run in text.split(",")]
    pixels = height * width
    if min(*runs, height, width) < 0 or sum(runs) != pixels or not 0 < pixels <= MOST_PIXELS:
        raise FieldError(f"its runs do not fill its {width} x {height} pixels.", "Export it again.")
    return np.array(runs)
