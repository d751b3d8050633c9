"""{score, label, box} for each object, from Hugging Face's pipeline or Ultralytics' summary()."""

import re
from collections.abc import Mapping
from typing import Any

from evalkit.errors import TRUTH_FIRST, short_list
from evalkit.io.entries import ImageEntry
from evalkit.io.fields import FieldError, Id, as_id, as_number, required
from evalkit.io.keys import ID_KEYS
from evalkit.io.source import Source
from evalkit.tasks.detection.catalog import BOX, CORNERS
from evalkit.tasks.detection.data.raw import Layout, RawAnnotations
from evalkit.tasks.detection.fields.records import Records
from evalkit.tasks.detection.formats.base import Format

PIPELINE_CORNERS = ("xmin", "ymin", "xmax", "ymax")
ULTRALYTICS_CORNERS = ("x1", "y1", "x2", "y2")
FURTHER_CORNERS = ("x3", "y3", "x4", "y4")
PLACEHOLDER = re.compile(r"LABEL_(\d+)")  # what a model without id2label calls its classes
FORM = "Save {file name: pipeline(image)}, or a list with pipeline(image) for each image."
ImageObjects = tuple[Id, list[Any]]


class PipelineFormat(Format):
    """The images are named by ids or file names, or else known by their position."""

    title = "the output of a Hugging Face pipeline"
    kinds = ("memory", "json")
    fields = (BOX, CORNERS)

    @classmethod
    def recognises(cls, source: Source) -> bool:
        if source.kind == "json":
            return bool(re.search(r'"box"\s*:\s*\{\s*"[xy](min|max|1|2)"', source.head))
        return _holds_box(source.value, depth=3)

    def read(self, truth: RawAnnotations | None) -> RawAnnotations:
        try:
            images, have_ids = _by_image(self.source.json())
        except FieldError as error:
            raise error.at(self.path) from None
        records = self._records(images)
        has_class_names = any(isinstance(label, str) for label in records.category_ids)
        layout = Layout(
            images="id" if have_ids else "position",
            classes="name" if has_class_names else "index",
            boxes="xyxy",
        )
        raw = records.raw(layout)
        if self.is_truth or not have_ids:
            ids = dict.fromkeys(image for image, _ in images)
            raw.images = [ImageEntry(i, i if isinstance(i, str) else None) for i in ids]
        return raw

    def _records(self, images: list[ImageObjects]) -> Records:
        records = Records(self.path, self.is_truth, self.field)
        for image, objects in images:
            for number, item in enumerate(objects):
                place = f"image {image!r}, object [{number}]"
                try:
                    record = _record(item, self.is_truth)
                except FieldError as error:
                    raise error.at(self.path, place) from None
                records.add(self.path, place, image_id=image, **record)
        return records


def _record(item: Any, is_truth: bool) -> dict[str, Any]:
    """One object as a COCO record, without its image."""
    box = required(item, "box")
    label = item["name"] if "name" in item and "label" not in item else required(item, "label")
    if placeholder := PLACEHOLDER.fullmatch(str(label)):
        label = placeholder[1]
    scores = [item[key] for key in ("score", "confidence") if key in item]
    if is_truth and scores:
        raise FieldError("it has a score.", TRUTH_FIRST)
    record = {"category_id": label, **_shape_fields(box)}
    if scores:
        record["score"] = scores[0]
    return record


def _shape_fields(box: Any) -> dict[str, Any]:
    """An upright box has two corners. Ultralytics gives all four of an oriented one."""
    if not isinstance(box, Mapping) or "x1" not in box:
        return {"bbox": [required(box, corner) for corner in PIPELINE_CORNERS]}
    if box.keys().isdisjoint(FURTHER_CORNERS):
        return {"bbox": [required(box, corner) for corner in ULTRALYTICS_CORNERS]}
    keys = ULTRALYTICS_CORNERS + FURTHER_CORNERS
    corners = [as_number(required(box, key), key) for key in keys]
    xs = corners[::2]
    ys = corners[1::2]
    return {"bbox": [min(xs), min(ys), max(xs), max(ys)], "poly": corners}


def _holds_box(value: Any, depth: int) -> bool:
    """Whether this is an object with a box, or holds one within `depth` levels of nesting."""
    if isinstance(value, Mapping):
        if isinstance(value.get("box"), Mapping):
            return True
        value = list(value.values())
    if depth == 0 or not isinstance(value, list):
        return False
    return any(_holds_box(part, depth - 1) for part in value)


def _by_image(loaded: Any) -> tuple[list[ImageObjects], bool]:
    """Each image with its objects; and whether the images have ids, not just positions."""
    if isinstance(loaded, dict) and all(isinstance(objects, list) for objects in loaded.values()):
        return [(as_id(image, "an image"), objects) for image, objects in loaded.items()], True
    entries = loaded if isinstance(loaded, list) else [loaded]
    if all(isinstance(objects, list) for objects in entries):
        return list(enumerate(entries)), False
    if not all(isinstance(entry, dict) for entry in entries):
        raise FieldError("its entries are of different kinds.", FORM)
    for key in sorted(ID_KEYS, key=lambda key: key == "id"):  # `id` may be an object's, so is last
        if all(key in entry for entry in entries):
            return [(as_id(entry[key], key), _objects(entry)) for entry in entries], True
    if all("box" in entry for entry in entries):  # the objects of a single image
        return [(0, entries)], False
    raise FieldError("its entries name no image.", FORM)


def _objects(entry: dict[str, Any]) -> list[Any]:
    """An entry is an object itself, or holds its image's list of them under any key."""
    if "box" in entry:
        return [entry]
    lists = {key: value for key, value in entry.items() if isinstance(value, list)}
    keys = [key for key, value in lists.items() if _holds_box(value, depth=1)]
    if len(keys) > 1:
        raise FieldError(f"an image has several lists of objects ({short_list(keys)}).", FORM)
    return lists[keys[0]] if keys else []
