"""COCO's panoptic format: a JSON file of segments, and for each image a PNG of their ids."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from evalkit.errors import InputError, short_list, short_repr
from evalkit.io.fields import FieldError, Id, as_flag, as_id, as_number, read_each, required
from evalkit.io.source import Source
from evalkit.maps.decoding import decode_image, packed_colors
from evalkit.maps.stored import PixelMap, StoredMap
from evalkit.tasks.panoptic.data import ID_BITS, VOID

FORM = "Each annotation has image_id, file_name and segments_info, a list of {id, category_id}."


class SegmentInfo(NamedTuple):
    """An entry of `segments_info`."""

    id: int
    label: int  # the position of its class
    crowd: bool
    area: float  # NaN if it is not given


class PanopticAnnotation(NamedTuple):
    """The segments of one image."""

    image: Id
    png: StoredMap
    file: str  # the JSON file that lists them
    segments: list[SegmentInfo]


class PanopticFile:
    """One JSON file. Its PNGs are in `folder`, or else in the folder that is named like it."""

    def __init__(self, source: Source, folder: str | None, folder_flag: str) -> None:
        self.source = source
        self.path = source.path
        self.folder = folder or os.path.splitext(self.path.removesuffix(".gz"))[0]
        self.folder_flag = folder_flag
        loaded = source.json()
        self.document = loaded if isinstance(loaded, dict) else {"annotations": loaded}
        if not isinstance(self.document.get("annotations"), list):
            raise InputError("it has no list of annotations.", file=self.path, fix=FORM)

    def entries(self, key: str, read: Callable[[Any], Any]) -> list[Any]:
        """What `read` makes of each item in the list of this name. The file may lack the list."""
        items = self.document.get(key)
        if isinstance(items, list):
            return read_each(items, read, self.path, key)
        return []

    def annotations(self, label_of: dict[Id, int]) -> list[PanopticAnnotation]:
        """The annotation of each image. `label_of` has the class's position for each category."""
        annotations = self.entries("annotations", lambda item: self._annotation(item, label_of))
        if len({annotation.image for annotation in annotations}) < len(annotations):
            raise InputError("an image has two annotations.", file=self.path, fix="Give each one.")
        if annotations and not os.path.isdir(self.folder):
            problem = f"its PNGs belong in {self.folder}, and there is no such folder."
            raise InputError(problem, file=self.path, fix=f"Pass {self.folder_flag} FOLDER.")
        return annotations

    def _annotation(self, item: Any, label_of: dict[Id, int]) -> PanopticAnnotation:
        listed = required(item, "segments_info")
        file_name = required(item, "file_name")
        if not isinstance(listed, list) or not isinstance(file_name, str):
            raise FieldError("its segments_info is not a list, or its file_name is not text.", FORM)
        segments = [_segment(segment, label_of) for segment in listed]
        if len({segment.id for segment in segments}) < len(segments):
            raise FieldError("two of its segments have the same id.", "Give each its own.")
        image = as_id(required(item, "image_id"), "image_id")
        png = StoredMap(self.source, os.path.join(self.folder, file_name))
        return PanopticAnnotation(image, png, self.path, segments)


def _segment(item: Any, label_of: dict[Id, int]) -> SegmentInfo:
    number = as_id(required(item, "id"), "id")
    if not isinstance(number, int) or not VOID < number < 1 << ID_BITS:
        problem = f"a segment's id is {short_repr(number)}."
        raise FieldError(problem, "It is R + 256 G + 256² B; 0 is void.")
    category = as_id(required(item, "category_id"), "category_id")
    if category not in label_of:
        problem = f"segment {number} has the unknown category {short_repr(category)}."
        fix = f"The known ones are {short_list(list(label_of))}; --class-map adds others."
        raise FieldError(problem, fix)
    area = np.nan if item.get("area") in (None, "") else as_number(item["area"], "area")
    return SegmentInfo(number, label_of[category], as_flag(item.get("iscrowd"), "iscrowd"), area)


def read_segment_ids(png: StoredMap) -> PixelMap:
    """The id of each pixel, which is R + 256 G + 256² B, or the level of a grey image."""
    image = decode_image(png.source())
    if image.values.dtype.kind == "f":
        problem = "its pixels are real numbers, not ids."
        raise InputError(problem, file=png.file, fix="Save it as a PNG.")
    pixels = image.palette_colors()[image.values] if image.palette else image.values
    if pixels.ndim == 2:
        return PixelMap(pixels.astype(np.int32), png.file)
    red, green, blue = np.moveaxis(pixels, -1, 0)
    return PixelMap(packed_colors(blue, green, red), png.file)
