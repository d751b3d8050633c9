"""Joining panoptic predictions to the ground truth: images by id, and categories by id or name."""

import os
from collections.abc import Generator, Sequence
from typing import Any

import numpy as np

from evalkit.errors import InputError, counted, short_list
from evalkit.io.classes.names import read_names
from evalkit.io.classes.table import Classes
from evalkit.io.entries import CategoryEntry, category_entry, classes_of, image_entry, in_id_order
from evalkit.io.fields import Id, as_flag, as_id, id_order, required
from evalkit.io.names import CLASS_SPELLINGS, positions_by_name
from evalkit.io.samples.repeats import first_occurrences
from evalkit.io.samples.subset import chosen_images
from evalkit.io.source import Source
from evalkit.maps.stored import MapPair
from evalkit.tasks.base import Inputs
from evalkit.tasks.panoptic.data import PanopticData, Segments
from evalkit.tasks.panoptic.files import (
    PanopticAnnotation,
    PanopticFile,
    SegmentInfo,
    read_segment_ids,
)
from evalkit.tasks.panoptic.options import PanopticOptions
from evalkit.warning_codes import ReportWarning, make_warning


def read_panoptic(inputs: Inputs, options: PanopticOptions) -> Generator[PanopticData, None, None]:
    """The segments of each model in turn."""
    assert inputs.truth is not None
    truth = _PanopticTruth(inputs.truth, options)
    png_folder = options.pred_pngs
    for shards in inputs.models:
        yield truth.pair(shards, png_folder)
        png_folder = None  # a baseline's PNGs lie beside its own file


class _PanopticTruth:
    """The ground truth's categories, and the images that are scored."""

    def __init__(self, source: Source, options: PanopticOptions) -> None:
        self.options = options
        file = PanopticFile(source, options.truth_pngs, "--truth-pngs")
        categories = file.entries("categories", category_entry)
        self.categories = in_id_order(categories, file.path, "category")
        is_thing = dict(file.entries("categories", _id_and_is_thing))
        if not self.categories:
            raise InputError("it has no categories.", file=file.path, fix="The truth comes first.")
        self.is_thing = np.array([is_thing[category.id] for category in self.categories])

        annotations = file.annotations(_positions_by_id(self.categories))
        self.annotations = {annotation.image: annotation for annotation in annotations}
        self.image_ids = sorted(self.annotations, key=id_order)
        name_of = {entry.id: entry.name for entry in file.entries("images", image_entry)}
        self.image_names = [
            name_of.get(image) or os.path.basename(self.annotations[image].png.file)
            for image in self.image_ids
        ]
        subset = chosen_images(
            options.only_images, options.skip_images, self.image_ids, self.image_names
        )
        if subset is not None:
            self.image_ids = [self.image_ids[n] for n in subset]
            self.image_names = [self.image_names[n] for n in subset]

    def pair(self, shards: Sequence[Source], png_folder: str | None) -> PanopticData:
        """One model's segments, from its shards."""
        annotations, warnings = self._read_predictions(shards, png_folder)
        warnings += self._check_images(annotations, short_list(shards, 2))
        truth = [self.annotations[image] for image in self.image_ids]
        preds = [annotations[image] for image in self.image_ids]

        def load(number: int) -> MapPair:
            return read_segment_ids(truth[number].png), read_segment_ids(preds[number].png)

        return PanopticData(
            image_ids=self.image_ids,
            image_names=self.image_names,
            load=load,
            classes=classes_of(self.categories),
            is_thing=self.is_thing,
            truth=_segments_of(truth),
            preds=_segments_of(preds),
            warnings=warnings,
        )

    def _read_predictions(
        self, shards: Sequence[Source], png_folder: str | None
    ) -> tuple[dict[Id, PanopticAnnotation], list[ReportWarning]]:
        annotations: list[PanopticAnnotation] = []
        warnings: list[ReportWarning] = []
        for shard in shards:
            file = PanopticFile(shard, png_folder, "--pred-pngs")
            label_of, category_warnings = _predicted_labels(file, self.categories, self.options)
            annotations += file.annotations(label_of)
            warnings += category_warnings
        images = [annotation.image for annotation in annotations]
        rows, repeat_warnings = first_occurrences(images, "image", len(shards))
        return {images[row]: annotations[row] for row in rows}, warnings + repeat_warnings

    def _check_images(self, preds: dict[Id, PanopticAnnotation], files: str) -> list[ReportWarning]:
        """Every scored image needs a prediction, and every prediction an image of the truth."""
        if not self.image_ids:
            fix = "Check that it is the right file."
            raise InputError("the truth has no annotations.", fix=fix)
        missing = [image for image in self.image_ids if image not in preds]
        if missing:
            count = counted(len(missing), "image")
            problem = f"it has no prediction for {count} ({short_list(missing)})."
            fix = "Every image needs one, by the truth's image_id."
            raise InputError(problem, file=files, fix=fix)
        unknown = sorted(preds.keys() - self.annotations.keys(), key=str)
        if not unknown:
            return []
        count = counted(len(unknown), "image")
        problem = f"the truth lacks {count} of these ({short_list(unknown)})."
        if not self.options.skip_unknown_images:
            fix = "Check the split, or pass --skip-unknown-images."
            raise InputError(problem, file=files, fix=fix)
        return [make_warning("unknown_images", f"{files}: {problem} They were left out.")]


def _id_and_is_thing(category: Any) -> tuple[Id, bool]:
    return as_id(category["id"], "id"), as_flag(required(category, "isthing"), "isthing")


def _positions_by_id(categories: list[CategoryEntry]) -> dict[Id, int]:
    return {category.id: position for position, category in enumerate(categories)}


def _named_categories(file: PanopticFile) -> list[CategoryEntry]:
    return [entry for entry in file.entries("categories", category_entry) if entry.name]


def _predicted_labels(
    file: PanopticFile, categories: list[CategoryEntry], options: PanopticOptions
) -> tuple[dict[Id, int], list[ReportWarning]]:
    """For each id that the predictions can have, the position of its true category."""
    true_classes = classes_of(categories)
    given_classes = Classes.of(read_names(options.pred_names, "--pred-names"))
    pred_classes = given_classes or classes_of(_named_categories(file)) or true_classes
    class_map = options.class_map.pred
    mapped = class_map.resolve(pred_classes, true_classes)

    labels: dict[Id, int] = {}
    warnings: list[ReportWarning] = []
    mapped_ids: list[Id] = []
    if class_map.rule:
        mapped_ids += [i - mapped.shift for i in true_classes.ids if isinstance(i, int)]
    elif given_classes:
        by_name = positions_by_name(true_classes.names, given_classes.names, CLASS_SPELLINGS)
        labels = {i: n for i, n in zip(given_classes.ids, by_name, strict=True) if n >= 0}
    else:
        labels, warnings = _labels_by_own_table(file, categories)

    position_of = _positions_by_id(categories)
    for pred_id in (*mapped_ids, *mapped.pairs):
        if mapped(pred_id) in position_of:
            labels[pred_id] = position_of[mapped(pred_id)]
    return labels, warnings


def _labels_by_own_table(
    file: PanopticFile, categories: list[CategoryEntry]
) -> tuple[dict[Id, int], list[ReportWarning]]:
    """Categories join by id, or by name if the predictions' table numbers them otherwise."""
    by_id = _positions_by_id(categories)
    true_name_of = {category.id: category.name for category in categories}
    listed = _named_categories(file)
    if all(true_name_of.get(entry.id) == entry.name for entry in listed):
        return by_id, []
    true_names = [category.name for category in categories]
    by_name = positions_by_name(true_names, [entry.name for entry in listed], CLASS_SPELLINGS)
    if min(by_name) < 0:
        message = (
            f"{file.path} has other category names than the ground truth; they were joined by id."
        )
        return by_id, [make_warning("names_differ", message)]
    labels = {entry.id: position for entry, position in zip(listed, by_name, strict=True)}
    message = f"The categories of {file.path} were joined by name."
    return labels, [make_warning("joined_by_name", message)]


def _segments_of(annotations: list[PanopticAnnotation]) -> Segments:
    rows = [segment for annotation in annotations for segment in annotation.segments]
    ids, labels, crowds, areas = np.array(rows, float).reshape(-1, len(SegmentInfo._fields)).T
    per_image = [len(annotation.segments) for annotation in annotations]
    return Segments(
        image=np.repeat(np.arange(len(annotations)), per_image),
        id=ids.astype(np.int64),
        label=labels.astype(np.int64),
        crowd=crowds != 0,
        area=areas,
        files=[annotation.file for annotation in annotations],
    )
