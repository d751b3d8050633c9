"""{score, label, box} for each object, from Hugging Face's pipeline or Ultralytics' summary()."""

import re
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from evalkit.errors import TRUTH_FIRST
from evalkit.io.entries import ImageEntry
from evalkit.io.fields import FieldError, Id, as_id, required
from evalkit.io.keys import ID_KEYS
from evalkit.io.source import Source
from evalkit.tasks.detection.data.raw import Layout, RawAnnotations
from evalkit.tasks.detection.formats.base import Format
from evalkit.tasks.detection.formats.coco_records import Records

CORNERS = ("xmin", "ymin", "xmax", "ymax"), ("x1", "y1", "x2", "y2")
PLACEHOLDER = re.compile(r"LABEL_(\d+)")  # what a model without id2label calls its classes
FORM = "Save {file name: pipeline(image)}, or a list with pipeline(image) for each image."


class PipelineFormat(Format):
    title, kinds = "the output of a Hugging Face pipeline", ("memory", "json")

    @classmethod
    def recognises(cls, source: Source) -> bool:
        if source.kind == "json":
            return bool(re.search(r'"box"\s*:\s*\{\s*"[xy](min|max|1|2)"', source.head))
        return _holds_box(source.value, depth=3)

    def read(self, truth: RawAnnotations | None) -> RawAnnotations:
        path, records = self.path, Records(self.path, truth is None, "boxes")
        loaded = self.source.json()
        try:
            images, are_named = _by_image(loaded)
        except FieldError as error:
            raise error.at(path) from None
        for image, objects in images:
            for number, item in enumerate(objects):
                place = f"image {image!r}, object [{number}]"
                try:
                    record = _record(item, truth is None)
                except FieldError as error:
                    raise error.at(path, place) from None
                records.add(path, place, image_id=image, **record)
        has_names = any(isinstance(label, str) for label in records.category_ids)
        raw = records.raw(
            Layout("id" if are_named else "position", "name" if has_names else "index", "xyxy")
        )
        ids = dict.fromkeys(as_id(image, "") for image, _ in images)
        entries = [ImageEntry(i, i if isinstance(i, str) else None) for i in ids]
        return raw if are_named and truth is not None else replace(raw, images=entries)


def _record(item: Any, truth: bool) -> dict[str, Any]:
    box = required(item, "box")
    corners = CORNERS[1] if isinstance(box, dict) and "x1" in box else CORNERS[0]
    label = item["name"] if "name" in item and "label" not in item else required(item, "label")
    if placeholder := PLACEHOLDER.fullmatch(str(label)):
        label = placeholder[1]
    scores = [item[key] for key in ("score", "confidence") if key in item]
    if truth and scores:
        raise FieldError("it has a score.", TRUTH_FIRST)
    record = {"category_id": label, "bbox": [required(box, corner) for corner in corners]}
    return record | {"score": scores[0]} if scores else record


def _holds_box(value: Any, depth: int) -> bool:
    if isinstance(value, Mapping) and isinstance(value.get("box"), Mapping):
        return True
    parts = (
        value.values() if isinstance(value, Mapping) else value if isinstance(value, list) else ()
    )
    return depth > 0 and any(_holds_box(part, depth - 1) for part in parts)


def _by_image(loaded: Any) -> tuple[list[tuple[Id, list[Any]]], bool]:
    """Each image with its objects; and whether the images have ids, not just positions."""
    if isinstance(loaded, dict) and all(isinstance(objects, list) for objects in loaded.values()):
        return [(as_id(image, "an image"), objects) for image, objects in loaded.items()], True
    entries = loaded if isinstance(loaded, list) else [loaded]
    if all(isinstance(objects, list) for objects in entries):
        return list(enumerate(entries)), False
    if not all(isinstance(entry, dict) for entry in entries):
        raise FieldError("its entries are of different kinds.", FORM)
    keys = (
        key
        for key in sorted(ID_KEYS, key=lambda key: key == "id")
        if all(key in e for e in entries)
    )
    if (key := next(keys, None)) is None:
        if all("box" in entry for entry in entries):
            return [(0, entries)], False
        raise FieldError("its entries name no image.", FORM)
    return [(as_id(entry[key], key), _objects(entry)) for entry in entries], True


def _objects(entry: dict[str, Any]) -> list[Any]:
    """An entry is an object itself, or holds its image's list of them under any key."""
    lists = (value for value in entry.values() if isinstance(value, list) and _holds_box(value, 1))
    return [entry] if "box" in entry else next(lists, [])
