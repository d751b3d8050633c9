"""Choosing the reader of each split by what its files are."""

import os
from collections.abc import Sequence

from msgspec.structs import replace

from evalkit.compute.runtime import Runtime
from evalkit.dataset.options import DatasetOptions
from evalkit.dataset.read.classes import read_classes, read_pictures
from evalkit.dataset.read.label_maps import read_label_maps
from evalkit.dataset.read.listed_splits import listed_splits
from evalkit.dataset.read.objects import read_objects
from evalkit.dataset.read.pictures import own_picture_folder
from evalkit.dataset.read.places import (
    LABEL_DOCUMENTS,
    LABEL_FOLDERS,
    NAME_THEM,
    PICTURE_FOLDERS,
    SplitPlace,
    children,
    find_places,
    subfolder_called,
)
from evalkit.dataset.split import Split
from evalkit.dataset.split_names import is_training
from evalkit.errors import InputError, short_list
from evalkit.io.files import relative_paths
from evalkit.io.images.sizes import IMAGE_SUFFIXES
from evalkit.io.kinds import TEXT_KINDS
from evalkit.io.names import base_name, stem
from evalkit.io.source import Source
from evalkit.maps.stored import ARRAYS, LOSSLESS
from evalkit.tasks.detection.formats.base import BESIDE_LABELS, formats_for
from evalkit.warning_codes import ReportWarning


def read_splits(
    sources: Sequence[Source], names: Sequence[str], options: DatasetOptions, runtime: Runtime
) -> tuple[list[Split], list[ReportWarning]]:
    """Read every split of the arguments. Those for training come first."""
    if options.images is not None:
        children(options.images)  # refuses a folder that is not there
    places = find_places(sources, names)
    splits = [_read_split(place, options, runtime) for place in places.splits]
    warnings = [*places.warnings, *(warning for split in splits for warning in split.warnings)]
    if len(splits) == 1:
        splits = listed_splits(splits[0]) or splits
    if len(sources) > 1 and not any(is_training(split.name) for split in splits):
        listed = short_list([split.name for split in splits])
        raise InputError(f"none of the splits ({listed}) is called train.", fix=NAME_THEM)
    splits.sort(key=lambda split: (not is_training(split.name), not split.name.startswith("val")))
    # What would put a score in doubt is a finding here, and no reason to stop.
    return splits, [replace(warning, suspect=False) for warning in dict.fromkeys(warnings)]


def _read_split(place: SplitPlace, options: DatasetOptions, runtime: Runtime) -> Split:
    if place.key:
        return read_objects(place, options, runtime)
    if place.truth.kind == "folder":
        return _read_folder(place, options, runtime)
    return _read_file(place, options, runtime)


def _read_file(place: SplitPlace, options: DatasetOptions, runtime: Runtime) -> Split:
    if options.describes_objects:
        return read_objects(place, options, runtime)
    if options.describes_classes or not _has_objects(place.truth):
        return read_classes(place, options)
    if place.truth.kind in TEXT_KINDS:
        return read_objects(place, options, runtime)
    try:  # a binary file is recognised before its content is seen
        return read_objects(place, options, runtime)
    except InputError as of_objects:
        try:
            return read_classes(place, options)
        except InputError:
            raise of_objects from None


def _has_objects(source: Source) -> bool:
    return any(format.recognises(source) for format in formats_for(source))


def _read_folder(place: SplitPlace, options: DatasetOptions, runtime: Runtime) -> Split:
    folder = place.truth
    picture_folder = subfolder_called(folder.path, PICTURE_FOLDERS)
    label_folder = subfolder_called(folder.path, LABEL_FOLDERS)
    if picture_folder and label_folder:
        inner = place._replace(truth=folder.at(label_folder), pictures=picture_folder)
        if inner.truth.files(""):
            return _read_folder(inner, options, runtime)
        return read_pictures(place._replace(truth=folder.at(picture_folder)))

    pictures = folder.files(*IMAGE_SUFFIXES)
    if pictures and place.pictures is None:
        place = place._replace(pictures=folder.path)
    label_files = _label_files(folder)
    if _are_per_image(label_files, pictures):
        return read_objects(place, options, runtime)
    document = _only_document(folder, label_files)
    has_subfolders = any("/" in name for name in relative_paths(pictures, folder.path))
    has_class_folders = has_subfolders and not picture_folder
    if document and _holds_labels(document, has_class_folders, bool(pictures)):
        return _read_file(place._replace(truth=document), options, runtime)

    photographs = own_picture_folder(place, options.images) or options.images
    are_elsewhere = photographs and not folder.is_same(Source(photographs))
    if photographs and are_elsewhere and folder.files(*LOSSLESS, *ARRAYS):
        return read_label_maps(place, photographs, options, runtime)
    if has_class_folders:
        return read_classes(place, options)
    return read_pictures(place)


def _holds_labels(document: Source, has_class_folders: bool, has_pictures: bool) -> bool:
    """A table beside folders of classes, or JSON far from any picture, only describes the data."""
    if _has_objects(document):
        return True
    return not has_class_folders and (has_pictures or document.kind != "json")


def _label_files(folder: Source) -> list[str]:
    files = folder.files(".txt", *LABEL_DOCUMENTS)
    notes = [path for path in files if path.endswith((".txt", "notes.json"))]
    clutter = {path for path in notes if BESIDE_LABELS.fullmatch(base_name(path))}
    return [path for path in files if path not in clutter]


def _are_per_image(label_files: list[str], pictures: list[str]) -> bool:
    """Whether the labels are a file for each image, and not one for all."""
    if not pictures:
        return len(label_files) > 1 or any(path.endswith(".txt") for path in label_files)
    stems = set(map(stem, pictures))
    return 2 * sum(stem(path) in stems for path in label_files) > len(label_files)


def _only_document(folder: Source, label_files: list[str]) -> Source | None:
    """The file that lies directly in the folder and may hold all its labels."""
    direct = [path for path in children(folder.path) if path.lower().endswith(LABEL_DOCUMENTS)]
    documents = [folder.at(path) for path in direct if path in label_files]
    if len(documents) > 1:
        documents = list(filter(_has_objects, documents)) or documents
    if len(documents) > 1:
        listed = short_list([os.path.basename(document.path) for document in documents])
        raise InputError(f"{listed} could each hold its labels.", file=folder.path, fix=NAME_THEM)
    return documents[0] if documents else None
