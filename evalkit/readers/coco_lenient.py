"""COCO records in any reasonable spelling, and the reason when one has no reading."""

import json
import math
import re
from collections.abc import Callable
from typing import Any, TypeVar

from msgspec import Raw

from evalkit.core.classes import Id
from evalkit.core.errors import InputError, show
from evalkit.readers import coco_records as records
from evalkit.readers.coco_records import NO_BOX, NO_ID, Box, Piece
from evalkit.readers.instance_formats import Shape

T = TypeVar("T")
RECORDS_PER_PIECE = 512
WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,39}")


class FieldError(Exception):
    """What is wrong with a field, and the fix; the caller knows the file and the record."""

    def at(self, file: str, record: str = "") -> InputError:
        problem, fix = self.args
        return InputError(problem, file=file, record=record, fix=fix)


def read_each(items: list[Any], read: Callable[[Any], T], path: str, key: str) -> list[T]:
    """The entries of the list under `key` in a file."""
    entries: list[T] = []
    try:
        for item in items:
            entries.append(read(item))
    except FieldError as error:
        raise error.at(path, f"{key} [{len(entries)}]") from None
    return entries


def as_id(value: Any, field: str) -> Id:
    """7, 7.0 and "7" are one id."""
    if isinstance(value, str):
        return int(value) if WHOLE_NUMBER.fullmatch(value.strip()) else value
    if type(value) is int or (type(value) is float and value.is_integer()):
        return int(value)
    raise FieldError(f"{field} is {show(value)}.", "An id is a whole number or text.")


def as_number(value: Any, field: str) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        raise FieldError(f"{field} holds {show(value)}.", "It must be a number.") from None
    if not math.isfinite(number):
        fix = "It must be finite. Find where the model or the export overflows; do not drop it."
        raise FieldError(f"{field} holds {show(value)}.", fix)
    return number


def required(record: Any, field: str) -> Any:
    if not isinstance(record, dict):
        raise FieldError(f"it is {show(record)}.", f"Each record is an object with '{field}'.")
    if field not in record:
        raise FieldError(f"it has no '{field}', only {show(list(record))}.", f"Add '{field}'.")
    return record[field]


def _box(value: Any) -> Box:
    if value is None or value == []:
        return NO_BOX
    if not isinstance(value, list) or len(value) != 4:
        raise FieldError(f"bbox is {show(value)}.", "A box is [x, y, width, height].")
    return Box(*(as_number(side, "bbox") for side in value))


def _points(value: Any) -> tuple[float, ...]:
    """Flat, or as a list of [x, y] or of [x, y, visibility]."""
    if not isinstance(value, list):
        raise FieldError(f"keypoints is {show(value)}.", "Give a list: x, y, visibility, ...")
    if all(isinstance(point, list) and len(point) in (2, 3) for point in value):
        value = [number for point in value for number in [*point, 1][:3]]
    return tuple(as_number(number, "keypoints") for number in value)


def as_flag(value: Any, field: str) -> bool:
    if isinstance(value, str) and value.lower() in ("", "true", "false"):
        return value.lower() == "true"
    return value is not None and as_number(value, field) != 0


def _as_json(value: Any) -> Any:
    """Run lengths in a .pt file may be bytes."""
    return value.decode(errors="replace") if isinstance(value, bytes) else str(type(value))


class Normaliser:
    """Turns parsed JSON into the quick path's records, with ids replaced by their positions."""

    def __init__(
        self, path: str, truth: bool, shape: Shape, origins: list[tuple[str, str]] | None = None
    ) -> None:
        self.path, self.truth, self.shape = path, truth, shape
        self.origins = origins
        self.image_ids: dict[Id, int] = {}
        self.category_ids: dict[Id, int] = {}

    def pieces(self, items: list[Any]) -> list[Piece]:
        kind = records.record_types(self.truth, self.shape)[-1]
        pieces, batch = [], []
        for number, item in enumerate(items):
            try:
                batch.append(kind(**self._fields(item)))
            except FieldError as error:
                place = f"{'annotation' if self.truth else 'detection'} [{number}]"
                file, place = self.origins[number] if self.origins else (self.path, place)
                raise error.at(file, place) from None
            if len(batch) == RECORDS_PER_PIECE:
                pieces.append(records.pack(batch))
                batch = []
        return [*pieces, records.pack(batch)]

    def _fields(self, item: Any) -> dict[str, Any]:
        image = as_id(required(item, "image_id"), "image_id")
        category = as_id(required(item, "category_id"), "category_id")
        fields: dict[str, Any] = {
            "image_id": self.image_ids.setdefault(image, len(self.image_ids)),
            "category_id": self.category_ids.setdefault(category, len(self.category_ids)),
            "bbox": _box(item.get("bbox")),
        }
        if self.shape == "masks":
            fields["segmentation"] = Raw(
                json.dumps(item.get("segmentation"), default=_as_json, skipkeys=True).encode()
            )
        if self.shape == "keypoints":
            fields["keypoints"] = _points(item.get("keypoints") or [])
        if not self.truth:
            return fields | {"score": as_number(required(item, "score"), "score")}
        if item.get("area") not in (None, ""):
            fields["area"] = as_number(item["area"], "area")
        if type(item.get("id")) is int and abs(item["id"]) < -NO_ID:
            fields["id"] = item["id"]
        if self.shape == "keypoints" and item.get("num_keypoints") not in (None, ""):
            fields["num_keypoints"] = int(as_number(item["num_keypoints"], "num_keypoints") > 0)
        for mark in records.MARKS:  # most protocols do not read these, so junk is no error
            fields[mark] = str(item.get(mark)).strip().lower() in ("1", "1.0", "true")
        return fields | {"iscrowd": as_flag(item.get("iscrowd"), "iscrowd")}


def as_side(value: Any) -> int:
    """Boxes are scored without the image's size, so junk there means 'unknown'."""
    try:
        side = int(float(value))
    except (TypeError, ValueError, OverflowError):
        return 0
    return side if 0 < side < 1 << 31 else 0
