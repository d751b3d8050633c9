"""COCO's panoptic format: a JSON file of segments, and for each image a PNG of their ids."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from evalkit.errors import InputError, counted, short_list, short_repr
from evalkit.io.classes import Id, id_order
from evalkit.io.entries import (
    CLASS_SPELLINGS,
    CategoryEntry,
    classes_of,
    in_id_order,
    positions_by_name,
)
from evalkit.io.fields import FieldError, as_flag, as_id, as_number, read_each, required
from evalkit.io.files import decode_json, read_content
from evalkit.io.repeats import repeat_warning
from evalkit.io.sources import InMemorySource, Source
from evalkit.tasks.detection.formats.coco import category_entry
from evalkit.tasks.panoptic.data import ID_BITS, VOID, PanopticData, Segments
from evalkit.tasks.semantic.data import LabelMap, LabelMaps
from evalkit.tasks.semantic.load.images import read_segment_ids
from evalkit.warning_codes import ReportWarning, make_warning

FORM = "Each annotation has image_id, file_name and segments_info, a list of {id, category_id}."


class PanopticReading(Struct, frozen=True, kw_only=True):
    truth_pngs: str | None = None
    pred_pngs: str | None = None
    skip_unknown_images: bool = False


class _Annotation(NamedTuple):
    png: str
    file: str
    segments: list[tuple[int, int, bool, float]]  # id, position of its class, crowd, area


class _File:
    def __init__(self, source: Source, folder: str | None, flag: str) -> None:
        self.path = str(source)
        loaded = (
            source.value
            if isinstance(source, InMemorySource)
            else decode_json(read_content(source), source)
        )
        self.document: dict[str, Any] = (
            loaded if isinstance(loaded, dict) else {"annotations": loaded}
        )
        if not isinstance(self.document.get("annotations"), list):
            raise InputError("it has no list of annotations.", file=self.path, fix=FORM)
        self.folder = folder or os.path.splitext(self.path.removesuffix(".gz"))[0]
        self.flag = flag

    def entries(self, key: str, read: Any) -> list[Any]:
        items = self.document.get(key)
        return read_each(items, read, self.path, key) if isinstance(items, list) else []

    def annotations(self, label_of: dict[Id, int]) -> list[tuple[Id, _Annotation]]:
        def annotation(item: Any) -> tuple[Id, _Annotation]:
            listed, name = required(item, "segments_info"), required(item, "file_name")
            if not isinstance(listed, list) or not isinstance(name, str):
                raise FieldError("its segments_info is no list, or its file_name no text.", FORM)
            segments = [_segment(segment, label_of) for segment in listed]
            if len({segment[0] for segment in segments}) < len(segments):
                raise FieldError("two of its segments have one id.", "Give each its own.")
            image = as_id(required(item, "image_id"), "image_id")
            return image, _Annotation(os.path.join(self.folder, name), self.path, segments)

        found = self.entries("annotations", annotation)
        if len(dict(found)) < len(found):
            raise InputError("an image has two annotations.", file=self.path, fix="Give each one.")
        if found and not os.path.isdir(self.folder):
            problem = f"its PNGs belong in {self.folder}, and there is no such folder."
            raise InputError(problem, file=self.path, fix=f"Pass {self.flag} FOLDER.")
        return found


def _segment(item: Any, label_of: dict[Id, int]) -> tuple[int, int, bool, float]:
    number = as_id(required(item, "id"), "id")
    if not isinstance(number, int) or not VOID < number < 1 << ID_BITS:
        raise FieldError(
            f"a segment's id is {short_repr(number)}.", "It is R + 256 G + 256² B; 0 is void."
        )
    category = as_id(required(item, "category_id"), "category_id")
    if category not in label_of:
        known = f"The truth's are {short_list(list(label_of))}."
        raise FieldError(
            f"segment {number} has the unknown category {short_repr(category)}.", known
        )
    area = np.nan if item.get("area") in (None, "") else as_number(item["area"], "area")
    return number, label_of[category], as_flag(item.get("iscrowd"), "iscrowd"), area


def read_panoptic(
    truth: Source, predictions: Sequence[Source], reading: PanopticReading
) -> PanopticData:
    ours = _File(truth, reading.truth_pngs, "--truth-pngs")
    categories = in_id_order(ours.entries("categories", category_entry), ours.path, "category")
    kinds = dict(ours.entries("categories", _kind))
    if not categories:
        raise InputError("it has no categories.", file=ours.path, fix="The truth comes first.")
    true = dict(ours.annotations({category.id: n for n, category in enumerate(categories)}))
    warnings: list[ReportWarning] = []
    predicted = _predictions(predictions, reading, categories, warnings)
    ids = sorted(true, key=id_order)
    _check_images(ids, predicted, short_list(predictions, 2), reading, warnings)
    named = dict(
        ours.entries("images", lambda i: (as_id(required(i, "id"), "id"), i.get("file_name")))
    )
    names = [str(named.get(image) or os.path.basename(true[image].png)) for image in ids]

    def load(number: int) -> tuple[LabelMap, LabelMap]:
        first, second = (side[ids[number]].png for side in (true, predicted))
        return LabelMap(read_segment_ids(first), first), LabelMap(read_segment_ids(second), second)

    return PanopticData(
        LabelMaps(names, load, warnings=warnings),
        ids,
        classes_of(categories),
        np.array([kinds[category.id] for category in categories]),
        *(_table([side[image] for image in ids]) for side in (true, predicted)),
    )


def _kind(item: Any) -> tuple[Id, bool]:
    return as_id(item["id"], "id"), as_flag(required(item, "isthing"), "isthing")


def _predictions(
    sources: Sequence[Source],
    reading: PanopticReading,
    categories: list[CategoryEntry],
    warnings: list[ReportWarning],
) -> dict[Id, _Annotation]:
    found: dict[Id, _Annotation] = {}
    count = 0
    for source in sources:
        file = _File(source, reading.pred_pngs, "--pred-pngs")
        for image, annotation in file.annotations(_labels(file, categories, warnings)):
            found.setdefault(image, annotation)
            count += 1
    if count > len(found):
        warnings.append(repeat_warning(count - len(found), "image", len(sources)))
    return found


def _labels(
    file: _File, categories: list[CategoryEntry], warnings: list[ReportWarning]
) -> dict[Id, int]:
    """By name, where the predictions have a table of their own that numbers them otherwise."""
    by_id = {category.id: n for n, category in enumerate(categories)}
    own = [entry for entry in file.entries("categories", category_entry) if entry.name]
    if all(entry.id in by_id and categories[by_id[entry.id]].name == entry.name for entry in own):
        return by_id
    names = [category.name for category in categories]
    by_name = positions_by_name(names, [entry.name for entry in own], CLASS_SPELLINGS)
    if min(by_name) < 0:
        message = (
            f"{file.path} names its categories otherwise than the truth; they were joined by id."
        )
        warnings.append(make_warning("names_differ", message))
        return by_id
    warnings.append(
        make_warning("joined_by_name", f"The categories of {file.path} were joined by name.")
    )
    return {entry.id: position for entry, position in zip(own, by_name, strict=True)}


def _check_images(
    ids: list[Id],
    predicted: dict[Id, _Annotation],
    name: str,
    reading: PanopticReading,
    warnings: list[ReportWarning],
) -> None:
    if not ids:
        raise InputError("the truth has no annotations.", fix="Check that it is the right file.")
    if missing := [image for image in ids if image not in predicted]:
        problem = (
            f"it has no prediction for {counted(len(missing), 'image')} ({short_list(missing)})."
        )
        raise InputError(problem, file=name, fix="Every image needs one, by the truth's image_id.")
    if unknown := sorted(set(predicted) - set(ids), key=str):
        problem = (
            f"the truth lacks {counted(len(unknown), 'image')} of these ({short_list(unknown)})."
        )
        if not reading.skip_unknown_images:
            raise InputError(
                problem, file=name, fix="Check the split, or pass --skip-unknown-images."
            )
        warnings.append(make_warning("unknown_images", f"{name}: {problem} They were left out."))


def _table(annotations: list[_Annotation]) -> Segments:
    rows = np.array([row for a in annotations for row in a.segments], float).reshape(-1, 4)
    image = np.repeat(np.arange(len(annotations)), [len(a.segments) for a in annotations])
    number, label = rows[:, :2].T.astype(np.int64)
    return Segments(
        image, number, label, rows[:, 2] != 0, rows[:, 3], [a.file for a in annotations]
    )
