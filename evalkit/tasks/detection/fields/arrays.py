"""One image's objects as a dict of arrays, as torchvision and torchmetrics hold them."""

from collections.abc import Iterable, Mapping
from typing import Any, cast, get_args

import numpy as np

from evalkit.errors import InputError
from evalkit.io.fields import as_number
from evalkit.tasks.detection.settings.box_conventions import BoxFormat, from_xywh, to_xywh

ImageArrays = Mapping[Any, Any]


def finite_numbers(value: Any, key: str, path: str) -> np.ndarray:
    """An array of floats. A value that is not a finite number raises `FieldError`."""
    from evalkit.io.tensors import as_array

    values = as_array(value, path, text=True)
    if values.dtype.kind != "U" and np.isfinite(values).all():
        return values.astype(float)
    numbers = [as_number(cell, key) for cell in values.ravel().tolist()]  # it explains a bad one
    return np.reshape(numbers, values.shape)


def carried_format(boxes: Any) -> str:
    """The format that torchvision's BoundingBoxes carry, such as XYXY. Plain arrays have none."""
    return getattr(getattr(boxes, "format", None), "name", "")


def with_plain_boxes(entry: ImageArrays, box_format: BoxFormat, path: str) -> ImageArrays:
    """The entry, with boxes that carry another format converted to `box_format`."""
    carried = carried_format(entry.get("boxes")).lower()
    if carried in ("", box_format):
        return entry
    if carried not in get_args(BoxFormat):
        problem = f"its BoundingBoxes are {carried.upper()}, not upright."
        fix = "Convert them with convert_bounding_box_format: for --oriented, to XYXYXYXY."
        raise InputError(problem, file=path, fix=fix)
    from evalkit.io.tensors import as_array

    written = as_array(entry["boxes"], path).astype(float).reshape(-1, 4)
    xywh = to_xywh(written, cast(BoxFormat, carried))
    return {**entry, "boxes": from_xywh(xywh, box_format)}


def copies_of(entry: ImageArrays, keys: Iterable[str], name: str) -> dict[str, Any]:
    """A copy of each of these arrays that the entry has, on the array's own device."""
    from evalkit.io.batches import kept

    return {key: kept(entry[key], name) for key in keys if entry.get(key) is not None}
