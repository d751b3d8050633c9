"""Where a YOLO data set keeps its images, labels and class names."""

import functools
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from evalkit.errors import InputError, short_list, short_repr
from evalkit.io.classes.names import read_names
from evalkit.io.files import files_under, unused_file_warnings
from evalkit.io.images.sizes import IMAGE_SUFFIXES
from evalkit.io.names import bare_name, stem, within_common_folder
from evalkit.io.source import Source
from evalkit.io.yaml import read_yaml, yaml_names
from evalkit.tasks.detection.formats.base import same_name
from evalkit.tasks.detection.formats.label_files import is_label_file, is_number, label_files
from evalkit.tasks.detection.settings.options import LARGEST_SIGMA
from evalkit.warning_codes import ReportWarning

DATASETS = "datasets"  # the folder in which Ultralytics also looks for a data set
NEAR_LEVELS = 3  # a folder of labels, as labels/val, and the two above it


class Skeleton(NamedTuple):
    """What a data.yaml says of keypoints."""

    points: int = 0
    values: int = 0  # for each point: x, y and perhaps its visibility
    sigmas: tuple[float, ...] = ()

    @classmethod
    def of_length(cls, length: int) -> "Skeleton":
        """Enough to pass over the keypoints, where it is not known how they divide into points."""
        return cls(length, 1)

    @property
    def length(self) -> int:
        """How many numbers follow the box on a line."""
        return self.points * self.values


class YoloDataset(NamedTuple):
    """The files of one split, by the key that `files_by_key` gives each image."""

    images: dict[str, str]
    labels: dict[str, str]
    file_names: dict[str, str]  # of the images, within the split's folder
    names: dict[int, str]  # of the classes
    skeleton: Skeleton
    warnings: list[ReportWarning]


def description_of(source: Source) -> str | None:
    """The path of the data.yaml that a source is, or holds. None if there is none."""
    if source.kind == "folder":
        path = os.path.join(source.path, "data.yaml")
        return path if os.path.exists(path) else None
    has_keys = re.search(r"^(names|nc|val|train|path)\s*:", source.head, re.MULTILINE)
    return source.path if has_keys else None


def find_dataset(
    source: Source, held_labels: list[str], split: str | None, image_folder: str | None
) -> YoloDataset:
    """The data set of a data.yaml, of a folder of labels or of images, or of one label file.

    `held_labels` are the label files that the source itself is or holds.
    """
    description = description_of(source)
    if description:
        return _described(source.at(description), split or "val")
    if split:
        raise InputError("--split needs a data.yaml.", file=source.path, fix="Leave it out.")
    is_folder = source.kind == "folder"
    folder = source.path
    if not is_folder:
        folder = os.path.dirname(source.path) or os.curdir
    image_files = files_under(image_folder or _image_folder_for(folder), IMAGE_SUFFIXES)
    label_paths = held_labels or label_files(source.at(_swap_folder(folder, "images", "labels")))
    if not is_folder:
        image_files = [image for image in image_files if stem(image) == stem(source.path)]
    images = files_by_key(image_files)
    labels = _labels_by_key(label_paths, images)
    orphans = sorted(labels.keys() - images.keys())
    if images and orphans:
        problem = f"there is no image for the labels {short_list(orphans)}."
        fix = "Add the images, or name their folder with --images."
        raise InputError(problem, file=source.path, fix=fix)
    skeleton = Skeleton()
    description = _file_near(folder, ["data.yaml"], NEAR_LEVELS)
    if description:
        skeleton = _skeleton(read_yaml(source.at(description)), description)
    names = names_near(source.at(folder), NEAR_LEVELS)
    file_names = _file_names(images, labels, source.path)
    return YoloDataset(images, labels, file_names, names, skeleton, warnings=[])


def described_splits(description: Source, splits: Iterable[str]) -> dict[str, bool]:
    """Those of these splits that a data.yaml lists, each with whether its images are there."""
    path = description.path
    document = read_yaml(description)
    is_present = {}
    for split in splits:
        with suppress(InputError):  # it is not listed
            entries = _split_entries(document, split, path)
            is_present[split] = any(_locate(entry, document, path) for entry in entries)
    return is_present


def files_by_key(files: list[str]) -> dict[str, str]:
    """The files by stem; or, if subfolders repeat a stem, by their path without its ending."""
    by_stem = dict(zip(map(stem, files), files, strict=True))
    if len(by_stem) == len(set(files)):
        return by_stem
    by_key: dict[str, str] = {}
    for file, path in zip(files, _within_folder(files), strict=True):
        first = by_key.setdefault(os.path.splitext(path)[0], file)
        if first != file:
            raise same_name(file, first)
    return by_key


def names_near(folder: Source, levels: int) -> dict[int, str]:
    """The class names of a classes.txt or data.yaml in this folder, or in those above it."""
    file = _file_near(folder.path, ["classes.txt", "data.yaml"], levels)
    if file is None:
        return {}
    return dict(read_names(folder.at(file)))  # a tool wrote it, so its first line is a class


def _described(description: Source, split: str) -> YoloDataset:
    """The split that a data.yaml describes."""
    path = description.path
    document = read_yaml(description)
    names = yaml_names(document, path)
    image_files, image_folders = _split_images(document, description, split)
    images = files_by_key(image_files)
    labels = {key: file for key, file in _label_files(images).items() if os.access(file, os.F_OK)}
    warnings = _orphan_warnings(description, image_folders, labels)
    skeleton = _skeleton(document, path)
    return YoloDataset(images, labels, _file_names(images, labels, path), names, skeleton, warnings)


def _orphan_warnings(
    description: Source, image_folders: list[str], labels: dict[str, str]
) -> list[ReportWarning]:
    """Warn of the label files beside these folders that belong to no image."""
    used = set(labels.values())
    unused = []
    for image_folder in image_folders:
        folder = _swap_folder(image_folder, "images", "labels")
        if os.path.isdir(folder):
            unused += [file for file in files_under(folder, (".txt",)) if file not in used]
    if unused:  # a list of images may spell the same path differently
        used = set(map(os.path.abspath, used))
    unused = [file for file in unused if os.path.abspath(file) not in used]
    orphans = [file for file in unused if is_label_file(description.at(file))]
    reason = "no image has that name, so those objects were not scored"
    return unused_file_warnings(orphans, reason, "Add or rename the images, or delete the labels.")


def _split_images(
    document: dict[Any, Any], description: Source, split: str
) -> tuple[list[str], list[str]]:
    """The split's images, and the folders all of whose images are among them."""
    path = description.path
    images = []
    folders = []
    for entry in _split_entries(document, split, path):
        place = _locate(entry, document, path)
        if place is None:
            problem = f"its {split} images are not at {short_repr(entry)}."
            raise InputError(problem, file=path, fix=f"Correct 'path' or '{split}'.")
        if place.is_dir():
            images += files_under(str(place), IMAGE_SUFFIXES)
            folders.append(str(place))
        else:
            images += _listed_images(description.at(str(place)))
    if not images:
        raise InputError(f"its {split} split has no images.", file=path, fix="Check the folder.")
    return images, folders


def _split_entries(document: dict[Any, Any], split: str, path: str) -> list[str]:
    """The folders of images, or the lists of them, as the data.yaml writes them."""
    keys = (split, "valid", "validation") if split == "val" else (split,)
    entries = next(filter(None, map(document.get, keys)), None)
    if isinstance(entries, str):
        return [entries]
    if isinstance(entries, list) and all(isinstance(entry, str) for entry in entries):
        return entries
    splits = [key for key in ("train", "val", "test") if document.get(key)]
    fix = f"Pass --split {short_list(splits) or 'NAME'}."
    raise InputError(f"it has no '{split}' split.", file=path, fix=fix)


def _locate(entry: str, document: dict[Any, Any], path: str) -> Path | None:
    """Where an entry of the data.yaml at `path` lies: under its 'path', or else beside it."""
    here = Path(path).parent
    roots = []
    if isinstance(document.get("path"), str):
        bases = here, Path(), here / DATASETS, Path(DATASETS), here / os.pardir / DATASETS
        roots = [base / document["path"] for base in bases]
    roots.append(here)
    # Roboflow writes ../valid/images for a folder that lies beside the file. As in Ultralytics,
    # that reading is tried only if the path does not exist as it is written.
    for root in roots:
        for spelling in (entry, entry.removeprefix("../")):
            if os.path.exists(root / spelling):
                return root / spelling
    return None


def _listed_images(listing: Source) -> list[str]:
    """A text file's paths. Each is taken from the file's folder, if it exists there."""
    folder = Path(listing.path).parent
    lines = filter(None, map(str.strip, listing.text().splitlines()))
    return [str(folder / line) if os.path.exists(folder / line) else line for line in lines]


def _skeleton(document: dict[Any, Any], path: str) -> Skeleton:
    shape = document.get("kpt_shape") or ["0", "0"]
    shape_text = " ".join(map(str, shape)) if isinstance(shape, list) else ""
    if not re.fullmatch(r"[0-9]{1,5} [023]", shape_text):
        problem = f"its kpt_shape is {short_repr(shape)}."
        raise InputError(problem, file=path, fix="Write the points and their values, as [17, 3].")
    sigmas = document.get("kpt_oks_sigmas") or []
    if not isinstance(sigmas, list) or not all(map(_is_sigma, sigmas)):
        problem = f"its kpt_oks_sigmas are {short_repr(sigmas)}."
        fix = "Write a list with a positive number for each point."
        raise InputError(problem, file=path, fix=fix)
    return Skeleton(int(shape[0]), int(shape[1]), tuple(map(float, sigmas)))


def _is_sigma(value: Any) -> bool:
    return bool(is_number(str(value))) and 0 < float(value) < LARGEST_SIGMA


def _labels_by_key(labels: list[str], images: dict[str, str]) -> dict[str, str]:
    """Where the images' keys have subfolders, a label file gets its image's key, else its path."""
    if not any("/" in key for key in images):
        return files_by_key(labels)
    key_of = {os.path.abspath(label): key for key, label in _label_files(images).items()}
    return {key_of.get(os.path.abspath(label), label): label for label in labels}


def _file_names(images: dict[str, str], labels: dict[str, str], path: str) -> dict[str, str]:
    """The name of each image. Without images, they are named after the labels, which must exist."""
    if not labels:
        fix = "They belong in labels/, beside images/."
        raise InputError("no label files were found.", file=path, fix=fix)
    if not images:
        return {key: f"{key}.jpg" for key in labels}
    return dict(zip(images, _within_folder(list(images.values())), strict=True))


def _within_folder(files: list[str]) -> list[str]:
    """Their paths from the deepest folder that holds them all."""
    return within_common_folder([os.path.abspath(file).replace(os.sep, "/") for file in files])


def _file_near(folder: str, names: list[str], levels: int) -> str | None:
    """The nearest file with one of these names, in the folder or in those above it."""
    for level in range(levels):
        for name in names:
            path = os.path.join(folder, *[os.pardir] * level, name)
            if os.path.isfile(path):
                return path
    return None


def _image_folder_for(folder: str) -> str:
    """images/val for labels/val, if that exists. Otherwise the images lie among the labels."""
    beside = _swap_folder(folder, "labels", "images")
    return beside if os.path.isdir(beside) else folder


def _label_files(images: dict[str, str]) -> dict[str, str]:
    """Where the labels of each image belong."""

    @functools.cache
    def label_folder(image_folder: str) -> str:
        return os.path.join(_swap_folder(image_folder, "images", "labels"), "")

    labels = {}
    for key, image in images.items():
        folder, name = os.path.split(image)
        labels[key] = label_folder(folder) + bare_name(name) + ".txt"
    return labels


def _swap_folder(path: str, old: str, new: str) -> str:
    """The path with its last folder called `old` renamed. It is unchanged if there is none."""
    parts = list(Path(os.path.abspath(path)).parts)
    if old not in parts:
        return path
    last = len(parts) - 1 - parts[::-1].index(old)
    parts[last] = new
    swapped = os.path.join(*parts)
    return swapped if os.path.isabs(path) else os.path.relpath(swapped)
