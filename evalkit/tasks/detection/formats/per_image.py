"""A list with an entry for each image, as torchvision, torchmetrics and detectron2 save them."""

import re
from collections.abc import Mapping
from itertools import accumulate, chain
from typing import Any, get_args

import numpy as np
from msgspec.structs import replace
from pycocotools import mask as codec

from evalkit.errors import TRUTH_FIRST, InputError
from evalkit.io.entries import ImageEntry
from evalkit.io.fields import FieldError, Id, as_id, as_number, read_each
from evalkit.io.keys import ID_KEYS
from evalkit.io.kinds import ARRAY_KINDS
from evalkit.io.source import Source
from evalkit.io.tensors import as_array, load
from evalkit.options.values import as_list
from evalkit.tasks.detection.catalog import Fields
from evalkit.tasks.detection.data.masks import checked_masks, stacked_masks
from evalkit.tasks.detection.data.raw import Layout, Origin, RawAnnotations, RawKeypoints, id_column
from evalkit.tasks.detection.formats.base import Format
from evalkit.tasks.detection.formats.coco_records import Records, flat_points, segmentation_chunks
from evalkit.tasks.detection.settings.box_conventions import BoxConventions, BoxFormat

FORM = "Save a list with a dict for each image: boxes (xyxy), labels, scores, and masks if any."
RESULT_KEYS = ("category_id", "bbox", "score", "segmentation", "keypoints")
# The columns of numbers, each with its value where an entry lacks it.
TRUTH_COLUMNS = {"boxes": np.nan, "area": np.nan, "iscrowd": 0, "difficult": 0}
PREDICTION_COLUMNS = {"boxes": np.nan, "scores": np.nan}


class PerImageFormat(Format):
    title, kinds, fields = "a list of images", (*ARRAY_KINDS, "json"), get_args(Fields)

    @classmethod
    def recognises(cls, source: Source) -> bool:
        """COCO's format is tried first, so its lists never get here."""
        if source.kind == "json":
            return bool(re.search(r'"(boxes|instances|masks)"\s*:\s*\[', source.head))
        return not hasattr(source.value, "columns")

    @classmethod
    def holds_masks(cls, source: Source) -> bool:
        if source.kind == "memory":
            first = (
                source.value[0] if isinstance(source.value, list | tuple) and source.value else None
            )
            return isinstance(first, Mapping) and "masks" in first
        # A .pt file begins with its pickle, and so with the first entry's keys.
        return all(
            re.search(keys, source.head) for keys in ("masks|instances", "labels|category_id")
        )

    def read(self, truth: RawAnnotations | None) -> RawAnnotations:
        path, is_truth, fields = self.path, truth is None, self.wanted
        loaded = load(self.source) if self.source.kind in ARRAY_KINDS else self.source.json()
        if not is_truth and isinstance(loaded, list | tuple) and not loaded:  # a rank had no images
            return Records(path, is_truth, fields).raw(Layout())
        entries = _entries(loaded, path)
        given = self.options.truth_box_format if is_truth else self.options.conventions.box_format
        if fields == "oriented":
            unit = self.options.matching.angle_unit
            entries = [with_oriented_boxes(entry, unit, path) for entry in entries]
        else:
            entries = [with_plain_boxes(entry, given or "xyxy", path) for entry in entries]
        if fields == "boxes" and any(
            "boxes" not in entry and "masks" in entry for entry in entries
        ):
            fields = "masks"
        ids = _image_ids(entries, path)
        read = _from_detectron if "instances" in entries[0] else _from_columns
        raw = read(entries, ids or list(range(len(entries))), path, is_truth, fields)
        if any(isinstance(value, str) for value in raw.category.values):
            raw.layout = replace(raw.layout, classes="name")
        if is_truth or not ids:
            raw.layout = replace(raw.layout, images="position")
            raw.images = [
                ImageEntry(i, i if isinstance(i, str) else None) for i in ids or range(len(entries))
            ]
        return raw


def with_plain_boxes(entry: Mapping[Any, Any], due: BoxFormat, path: str) -> Mapping[Any, Any]:
    """torchvision's BoundingBoxes carry their own format. They are converted to the one `due`."""
    own = getattr(getattr(entry.get("boxes"), "format", None), "name", "").lower()
    if own in ("", due):
        return entry
    if own not in get_args(BoxFormat):
        fix = "Convert them with convert_bounding_box_format: for --oriented, to XYXYXYXY."
        raise InputError(f"its BoundingBoxes are {own.upper()}, not upright.", file=path, fix=fix)
    nothing, written = np.zeros(0), as_array(entry["boxes"], path).astype(float).reshape(-1, 4)
    box = BoxConventions(box_format=own).pixel_boxes(written, nothing, nothing)  # type: ignore[arg-type]
    return {**entry, "boxes": BoxConventions(box_format=due).as_written(box)}


def with_oriented_boxes(entry: Mapping[Any, Any], unit: str | None, path: str) -> Mapping[Any, Any]:
    """With its `boxes` as rows of five or eight numbers under `oriented`."""
    if (boxes := entry.get("boxes")) is None:
        return entry
    refuse_other_corners(boxes, path)
    rows = as_array(boxes, path)
    rows = rows.reshape(len(rows), -1) if rows.ndim and rows.size else rows.reshape(-1, 8)
    if rows.shape[1] == 5 and unit is None:
        problem = "its boxes are cx, cy, w, h and an angle, whose unit is not known."
        fix = "Pass --angle-unit: radians for Ultralytics and MMRotate, degrees-ccw for detectron2."
        raise InputError(problem, file=path, fix=fix)
    return {**entry, "boxes": None, "oriented": rows}


def refuse_other_corners(boxes: Any, path: str) -> None:
    """Of torchvision's formats for rotated boxes, only one needs no convention for the angle."""
    if (own := getattr(getattr(boxes, "format", None), "name", "XYXYXYXY")) != "XYXYXYXY":
        fix = "Convert them to XYXYXYXY with convert_bounding_box_format."
        raise InputError(f"its BoundingBoxes are {own}.", file=path, fix=fix)


def _image_ids(entries: list[Mapping[Any, Any]], path: str) -> list[Id]:
    """An entry's `id` comes last, since it may be its objects'. Its `image` may be the pixels."""
    for key in sorted(ID_KEYS, key=lambda key: key == "id"):
        if all(key in entry and getattr(entry[key], "ndim", 0) < 2 for entry in entries):
            return read_each(entries, lambda e: as_id(_plain(e[key]), key), path, "image")  # noqa: B023
    return []


def _entries(loaded: Any, path: str) -> list[Mapping[Any, Any]]:
    if (
        isinstance(loaded, Mapping)
        and loaded
        and all(isinstance(e, Mapping) for e in loaded.values())
    ):
        loaded = [{**entry, "image_id": image} for image, entry in loaded.items()]
    if isinstance(loaded, list | tuple) and all(
        isinstance(batch, list | tuple) for batch in loaded
    ):
        loaded = [entry for batch in loaded for entry in batch]
    if (
        not isinstance(loaded, list | tuple)
        or not loaded
        or not all(isinstance(e, Mapping) for e in loaded)
    ):
        raise InputError("it is not a list of images' instances.", file=path, fix=FORM)
    return list(loaded)


def _plain(value: Any) -> Any:
    return value.reshape(-1).tolist()[0] if getattr(value, "shape", None) in ((), (1,)) else value


def _from_detectron(
    entries: list[Mapping[Any, Any]], ids: list[Id], path: str, truth: bool, fields: Fields
) -> RawAnnotations:
    records = Records(path, truth, fields)
    for number, (entry, image) in enumerate(zip(entries, ids, strict=True)):
        items = entry.get("instances")
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            problem = "its 'instances' are not a list of COCO results."
            raise InputError(problem, file=path, record=f"image [{number}]", fix=FORM)
        for row, item in enumerate(items):
            read = {key: item[key] for key in RESULT_KEYS if key in item}
            records.add(path, f"image [{number}], instance [{row}]", image_id=image, **read)
    return records.raw(Layout(classes="index"))


def _from_columns(
    entries: list[Mapping[Any, Any]], ids: list[Id], path: str, truth: bool, fields: Fields
) -> RawAnnotations:
    parts = read_each(entries, lambda entry: _columns(entry, path, truth, fields), path, "image")
    counts = [len(part["labels"]) for part in parts]
    used = [n for n, count in enumerate(counts) if count]

    def joined(key: str) -> np.ndarray:
        return np.concatenate([parts[n][key] for n in used or [0]])

    labels, codes = np.unique(joined("labels"), return_inverse=True)
    try:
        category = id_column(codes, labels.tolist(), "labels")
    except FieldError as error:
        raise error.at(path) from None
    image = id_column(
        np.repeat(np.arange(len(used)), [counts[n] for n in used]), [ids[n] for n in used], ""
    )
    starts = list(accumulate(counts, initial=0))
    origins = [Origin(starts[n], path, f"image [{n}], instance [{{}}]") for n in used]
    raw = RawAnnotations(path, image, category, joined("boxes"), origins, Layout(boxes="xyxy"))
    if truth:
        raw.area, raw.crowd = joined("area"), joined("iscrowd") != 0
        raw.flags = {"difficult": joined("difficult") != 0}
    else:
        raw.score = joined("scores")
    shapes = [shape for part in parts for shape in part["shapes"]]
    if fields == "masks":
        raw.segmentations = segmentation_chunks(shapes)
    if fields in ("keypoints", "oriented"):
        lengths = np.array(list(map(len, shapes)), np.int64)
        raw.points = RawKeypoints(
            np.fromiter(chain(*shapes), float), lengths, np.full(len(raw), -1)
        )
    return raw


def _columns(entry: Mapping[Any, Any], path: str, truth: bool, fields: Fields) -> dict[str, Any]:
    """One image's arrays, and a list of its masks or keypoints as `shapes`."""
    if truth and "scores" in entry:
        raise FieldError("it has scores.", TRUTH_FIRST)
    unfit = FieldError("its columns lack labels or scores, or differ in length.", FORM)
    if entry.get("labels") is None or (labels := as_array(entry["labels"], path, True)).ndim != 1:
        raise unfit
    count = len(labels)
    if tuple(getattr(entry.get("boxes"), "shape", ())[1:]) in ((5,), (8,), (4, 2)):
        fix = "If they are oriented, pass --oriented. Scores go under 'scores'."
        raise FieldError("its boxes have more than four numbers.", fix)
    columns: dict[str, Any] = {"labels": labels, "shapes": _shapes(entry, count, path, fields)}
    if len(columns["shapes"]) != count and fields != "boxes":
        raise unfit
    for key, absent in (TRUTH_COLUMNS if truth else PREDICTION_COLUMNS).items():
        shape = (count, 4) if key == "boxes" else (count,)
        if entry.get(key) is None and not (key == "scores" and count):
            columns[key] = np.full(shape, absent, float)
        elif entry.get(key) is None or (
            (values := _numbers(entry[key], key, path)).shape != shape and (values.size or count)
        ):
            raise unfit
        else:
            columns[key] = values.reshape(shape)
    return columns


def _numbers(value: Any, key: str, path: str) -> np.ndarray:
    values = as_array(value, path, text=True)
    if values.dtype.kind == "U" or not np.isfinite(values).all():  # `as_number` says what is wrong
        return np.reshape([as_number(cell, key) for cell in values.ravel().tolist()], values.shape)
    return values.astype(float)


def _shapes(entry: Mapping[Any, Any], count: int, path: str, fields: Fields) -> list[Any]:
    given = entry.get(fields)
    if fields == "boxes":
        return []
    if given is None:
        return [None if fields == "masks" else []] * count
    if fields == "oriented":
        return _numbers(given, "boxes", path).tolist()
    if fields == "keypoints":
        return [flat_points(points or []) for points in as_list(given)]
    is_encoded = isinstance(given, list) and all(isinstance(mask, dict) for mask in given)
    return given if is_encoded else _encoded(stacked_masks(given, path))


def _encoded(masks: np.ndarray) -> list[dict[str, Any]]:
    if masks.ndim and not len(masks):
        return []
    encoded = (codec.encode(np.asfortranarray(m > 0.5, np.uint8)) for m in checked_masks(masks))
    return [{"size": list(mask["size"]), "counts": mask["counts"].decode()} for mask in encoded]
