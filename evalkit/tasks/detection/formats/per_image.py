"""A list with an entry for each image, as torchvision, torchmetrics and detectron2 save them."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
from msgspec.structs import replace

from evalkit.compute.score_kinds import reaching_thresholds
from evalkit.errors import TRUTH_FIRST, InputError
from evalkit.io.entries import ImageEntry
from evalkit.io.fields import FieldError, Id, as_id, read_each
from evalkit.io.keys import ID_KEYS
from evalkit.io.kinds import ARRAY_KINDS
from evalkit.io.source import Source
from evalkit.io.tensors import as_array, load
from evalkit.tasks.detection.catalog import ShapeField
from evalkit.tasks.detection.data.raw import Layout, Origin, RawAnnotations, id_column
from evalkit.tasks.detection.fields.arrays import ImageArrays, finite_numbers
from evalkit.tasks.detection.fields.base import FieldReader, field_reader
from evalkit.tasks.detection.fields.records import Records
from evalkit.tasks.detection.formats.base import Format

FORM = "Save a list with a dict for each image: boxes (xyxy), labels, scores, and masks if any."
DETECTRON_KEYS = ("category_id", "bbox", "score", "segmentation", "keypoints")
# The columns of numbers, each with its value where an entry lacks it.
TRUTH_COLUMNS = {"boxes": np.nan, "area": np.nan, "iscrowd": 0, "difficult": 0}
PREDICTION_COLUMNS = {"boxes": np.nan, "scores": np.nan}
ORIENTED_BOX_SHAPES = ((5,), (8,), (4, 2))


class PerImageFormat(Format):
    """Each entry is a dict of arrays, or holds detectron2's list of COCO results."""

    title = "a list of images"
    kinds = (*ARRAY_KINDS, "json")

    @classmethod
    def recognises(cls, source: Source) -> bool:
        """COCO's format is tried first, so its lists never get here."""
        if source.kind == "json":
            return bool(re.search(r'"(boxes|instances|masks)"\s*:\s*\[', source.head))
        return not hasattr(source.value, "columns")  # a data frame is a table

    @classmethod
    def can_give(cls, field: ShapeField) -> bool:
        return True

    @classmethod
    def holds_masks(cls, source: Source) -> bool:
        if source.kind == "memory":
            entries = source.value
            if not _is_list(entries) or not entries:
                return False
            return isinstance(entries[0], Mapping) and "masks" in entries[0]
        # A .pt file begins with its pickle, and so with the first entry's keys.
        has_shapes = re.search("masks|instances", source.head)
        has_classes = re.search("labels|category_id", source.head)
        return bool(has_shapes and has_classes)

    def read(self, truth: RawAnnotations | None) -> RawAnnotations:
        loaded = load(self.source) if self.source.kind in ARRAY_KINDS else self.source.json()
        if not self.is_truth and _is_list(loaded) and not loaded:  # a rank had no images
            return Records(self.path, self.is_truth, self.field).raw(Layout())
        entries = self._prepared(_entries(loaded, self.path))
        field = self._field_in(entries)
        stated_ids = _image_ids(entries, self.path)
        ids: Sequence[Id] = stated_ids or range(len(entries))
        if "instances" in entries[0]:
            raw = self._from_detectron(entries, ids, field)
        else:
            raw = self._from_arrays(entries, ids, field)
        if any(isinstance(value, str) for value in raw.category.values):
            raw.layout = replace(raw.layout, classes="name")
        if self.is_truth or not stated_ids:
            raw.layout = replace(raw.layout, images="position")
            raw.images = [ImageEntry(i, i if isinstance(i, str) else None) for i in ids]
        return raw

    def _prepared(self, entries: list[ImageArrays]) -> list[ImageArrays]:
        options = self.options
        given = options.truth_box_format if self.is_truth else options.conventions.box_format
        shapes = field_reader(self.field, self.is_truth)
        return [shapes.prepared(e, given or "xyxy", options.matching, self.path) for e in entries]

    def _field_in(self, entries: list[ImageArrays]) -> ShapeField:
        """The geometry's field, or its fallback if some image has only that."""
        fallback = self.field.fallback
        if fallback:
            for entry in entries:
                if self.field.entry_key not in entry and fallback.entry_key in entry:
                    return fallback
        return self.field

    def _from_detectron(
        self, entries: list[ImageArrays], ids: Sequence[Id], field: ShapeField
    ) -> RawAnnotations:
        records = Records(self.path, self.is_truth, field)
        for number, (entry, image) in enumerate(zip(entries, ids, strict=True)):
            items = entry.get("instances")
            if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
                problem = "its 'instances' are not a list of COCO results."
                raise InputError(problem, file=self.path, record=f"image [{number}]", fix=FORM)
            for row, item in enumerate(items):
                record = {key: item[key] for key in DETECTRON_KEYS if key in item}
                place = f"image [{number}], instance [{row}]"
                records.add(self.path, place, image_id=image, **record)
        return records.raw(Layout(classes="index"))

    def _from_arrays(
        self, entries: list[ImageArrays], ids: Sequence[Id], field: ShapeField
    ) -> RawAnnotations:
        path = self.path
        shapes = field_reader(field, self.is_truth)
        by_image = read_each(entries, partial(self._columns, shapes=shapes), path, "image")
        counts = [len(columns["labels"]) for columns in by_image]
        occupied = [n for n, count in enumerate(counts) if count]

        def joined(key: str) -> np.ndarray:
            # The labels of an empty image may have any dtype, so they serve only if all are empty.
            return np.concatenate([by_image[n][key] for n in occupied or [0]])

        labels, label_codes = np.unique(joined("labels"), return_inverse=True)
        try:
            category = id_column(label_codes, labels.tolist(), "labels")
        except FieldError as error:
            raise error.at(path) from None
        image_codes = np.repeat(np.arange(len(occupied)), [counts[n] for n in occupied])
        image = id_column(image_codes, [ids[n] for n in occupied], "")
        starts = list(accumulate(counts, initial=0))
        origins = [Origin(starts[n], path, f"image [{n}], instance [{{}}]") for n in occupied]
        raw = RawAnnotations(path, image, category, joined("boxes"), origins, Layout(boxes="xyxy"))
        if self.is_truth:
            raw.area = joined("area")
            raw.crowd = joined("iscrowd") != 0
            raw.flags = {"difficult": joined("difficult") != 0}
        else:
            raw.score = joined("scores")
            if occupied and as_array(entries[occupied[0]]["scores"], path, text=True).dtype == "f4":
                raw.score = reaching_thresholds(raw.score, self.options.matching.score_thresholds)
        shapes.store(raw)
        return raw

    def _columns(self, entry: ImageArrays, shapes: FieldReader) -> dict[str, np.ndarray]:
        """One image's labels and columns of numbers. Its shapes are added to `shapes`."""
        if self.is_truth and "scores" in entry:
            raise FieldError("it has scores.", TRUTH_FIRST)
        if entry.get("labels") is None:
            raise _unfit_columns()
        labels = as_array(entry["labels"], self.path, text=True)
        if labels.ndim != 1:
            raise _unfit_columns()
        if tuple(getattr(entry.get("boxes"), "shape", ())[1:]) in ORIENTED_BOX_SHAPES:
            fix = "If they are oriented, pass --oriented. Scores go under 'scores'."
            raise FieldError("its boxes have more than four numbers.", fix)
        count = len(labels)
        if shapes.add_entry(entry, count, self.path) != count:
            raise _unfit_columns()
        columns = {"labels": labels}
        defaults = TRUTH_COLUMNS if self.is_truth else PREDICTION_COLUMNS
        for key, default in defaults.items():
            columns[key] = _column(entry, key, count, default, self.path)
        return columns


def _column(entry: ImageArrays, key: str, count: int, default: float, path: str) -> np.ndarray:
    """One column of an image with `count` labels. Only the scores cannot be left out."""
    shape = (count, 4) if key == "boxes" else (count,)
    if entry.get(key) is None:
        if key == "scores" and count:
            raise _unfit_columns()
        return np.full(shape, default, float)
    values = finite_numbers(entry[key], key, path)
    is_empty = not values.size and not count
    if values.shape != shape and not is_empty:
        raise _unfit_columns()
    return values.reshape(shape)


def _unfit_columns() -> FieldError:
    return FieldError("its columns lack labels or scores, or differ in length.", FORM)


def _entries(loaded: Any, path: str) -> list[ImageArrays]:
    """The entry of each image, also from a dict by image id, or from a list of batches."""
    if isinstance(loaded, Mapping) and loaded and _are_mappings(list(loaded.values())):
        loaded = [{**entry, "image_id": image} for image, entry in loaded.items()]
    if _is_list(loaded) and all(map(_is_list, loaded)):
        loaded = [entry for batch in loaded for entry in batch]
    if not _is_list(loaded) or not loaded or not _are_mappings(loaded):
        raise InputError("it is not a list of images' instances.", file=path, fix=FORM)
    return list(loaded)


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple)


def _are_mappings(values: Sequence[Any]) -> bool:
    return all(isinstance(value, Mapping) for value in values)


def _image_ids(entries: list[ImageArrays], path: str) -> list[Id]:
    """The ids under the first key that all entries have, or an empty list if there is none.

    `id` is tried last, since it may hold the ids of the objects. `image` may hold the pixels.
    """
    for key in sorted(ID_KEYS, key=lambda key: key == "id"):
        if all(key in entry and getattr(entry[key], "ndim", 0) < 2 for entry in entries):
            return read_each(entries, partial(_image_id, key=key), path, "image")
    return []


def _image_id(entry: ImageArrays, key: str) -> Id:
    value = entry[key]
    if getattr(value, "shape", None) in ((), (1,)):  # an array or a tensor of one number
        value = value.reshape(-1).tolist()[0]
    return as_id(value, key)
