"""COCO's panoptic format: a JSON file of segments, and for each image a PNG of their ids."""

import os
from collections.abc import Generator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from evalkit.errors import InputError, counted, short_list, short_repr
from evalkit.io.classes.names import read_names
from evalkit.io.classes.table import Classes
from evalkit.io.entries import CategoryEntry, category_entry, classes_of, image_entry, in_id_order
from evalkit.io.fields import (
    FieldError,
    Id,
    as_flag,
    as_id,
    as_number,
    id_order,
    read_each,
    required,
)
from evalkit.io.images.decoding import decode_label_image, palette_colors
from evalkit.io.names import CLASS_SPELLINGS, positions_by_name
from evalkit.io.samples.repeats import first_occurrences
from evalkit.io.samples.subset import listed_images
from evalkit.io.source import Source
from evalkit.tasks.base import Inputs
from evalkit.tasks.panoptic.data import ID_BITS, VOID, PanopticData, Segments
from evalkit.tasks.panoptic.options import PanopticOptions
from evalkit.tasks.semantic.data import LabelMap, LabelMaps
from evalkit.warning_codes import ReportWarning, make_warning

FORM = "Each annotation has image_id, file_name and segments_info, a list of {id, category_id}."


class _Annotation(NamedTuple):
    png: str
    file: str
    segments: list[tuple[int, int, bool, float]]  # id, position of its class, crowd, area


class _File:
    def __init__(self, source: Source, folder: str | None, flag: str) -> None:
        self.path = str(source)
        loaded = source.json()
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
                raise FieldError(
                    "its segments_info is not a list, or its file_name is not text.", FORM
                )
            segments = [_segment(segment, label_of) for segment in listed]
            if len({segment[0] for segment in segments}) < len(segments):
                raise FieldError("two of its segments have the same id.", "Give each its own.")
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
        known = f"The known ones are {short_list(list(label_of))}; --class-map adds others."
        raise FieldError(
            f"segment {number} has the unknown category {short_repr(category)}.", known
        )
    area = np.nan if item.get("area") in (None, "") else as_number(item["area"], "area")
    return number, label_of[category], as_flag(item.get("iscrowd"), "iscrowd"), area


def read_panoptic(inputs: Inputs, options: PanopticOptions) -> Generator[PanopticData, None, None]:
    """For each model."""
    assert inputs.truth is not None
    ours = _File(inputs.truth, options.truth_pngs, "--truth-pngs")
    categories = in_id_order(ours.entries("categories", category_entry), ours.path, "category")
    kinds = dict(ours.entries("categories", _kind))
    if not categories:
        raise InputError("it has no categories.", file=ours.path, fix="The truth comes first.")
    annotations = dict(ours.annotations({category.id: n for n, category in enumerate(categories)}))
    ids = sorted(annotations, key=id_order)
    named = {entry.id: entry.name for entry in ours.entries("images", image_entry)}
    names = [named.get(image) or os.path.basename(annotations[image].png) for image in ids]
    if options.only_images is not None:
        listed = listed_images(options.only_images, ids, names)
        ids, names = [ids[n] for n in listed], [names[n] for n in listed]
    true = [annotations[image] for image in ids]
    is_thing = np.array([kinds[category.id] for category in categories])
    for sources in inputs.models:
        warnings: list[ReportWarning] = []
        found = _predictions(sources, options, categories, warnings)
        found = {i: found[i] for i in found.keys() - (annotations.keys() - set(ids))}
        _check_images(ids, found, short_list(sources, 2), options, warnings)
        predicted = [found[image] for image in ids]
        maps = LabelMaps(names, partial(_load, true, predicted), warnings=warnings)
        yield PanopticData(
            maps, ids, classes_of(categories), is_thing, _table(true), _table(predicted)
        )
        options = replace(options, pred_pngs=None)  # a baseline's PNGs lie beside its own file


def _load(
    true: list[_Annotation], predicted: list[_Annotation], number: int
) -> tuple[LabelMap, LabelMap]:
    first, second = true[number].png, predicted[number].png
    return LabelMap(read_segment_ids(first), first), LabelMap(read_segment_ids(second), second)


def _kind(item: Any) -> tuple[Id, bool]:
    return as_id(item["id"], "id"), as_flag(required(item, "isthing"), "isthing")


def _predictions(
    sources: Sequence[Source],
    options: PanopticOptions,
    categories: list[CategoryEntry],
    warnings: list[ReportWarning],
) -> dict[Id, _Annotation]:
    files = (_File(source, options.pred_pngs, "--pred-pngs") for source in sources)
    found = [
        pair
        for file in files
        for pair in file.annotations(_mapped_labels(file, categories, options, warnings))
    ]
    rows, repeats = first_occurrences([image for image, _ in found], "image", len(sources))
    warnings += repeats
    return dict(found[row] for row in rows)


def _mapped_labels(
    file: _File,
    categories: list[CategoryEntry],
    options: PanopticOptions,
    warnings: list[ReportWarning],
) -> dict[Id, int]:
    """The position among the true categories of each id that the predictions can have."""
    true, given = classes_of(categories), Classes.of(read_names(options.pred_names, "--pred-names"))
    own = given or classes_of([e for e in file.entries("categories", category_entry) if e.name])
    position, class_map = {i: n for n, i in enumerate(true.ids)}, options.class_map.pred
    mapped = class_map.resolve(own or true, true)
    if class_map.rule:
        labels, olds = {}, [i - mapped.shift for i in true.ids if isinstance(i, int)]
    elif given:
        by_name = positions_by_name(true.names, given.names, CLASS_SPELLINGS)
        labels, olds = {i: n for i, n in zip(given.ids, by_name, strict=True) if n >= 0}, []
    else:
        labels, olds = _labels(file, categories, warnings), []
    return labels | {
        i: position[mapped(i)] for i in (*olds, *mapped.pairs) if mapped(i) in position
    }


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
            f"{file.path} has other category names than the ground truth; they were joined by id."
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
    options: PanopticOptions,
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
        if not options.skip_unknown_images:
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


def read_segment_ids(path: str) -> np.ndarray:
    """(height, width) as R + 256 G + 256² B; of a grey image, its levels."""
    pixels, _, palette = decode_label_image(path)
    if pixels.dtype.kind == "f":
        raise InputError(
            "its pixels are real numbers, not ids.", file=path, fix="Save it as a PNG."
        )
    if palette:
        pixels = palette_colors(palette)[pixels]
    if pixels.ndim == 2 or pixels.shape[2] == 2:
        return np.atleast_3d(pixels)[..., 0].astype(np.int32)
    red, green, blue = (pixels[..., channel].astype(np.int32) for channel in range(3))
    return red | green << 8 | blue << 16
