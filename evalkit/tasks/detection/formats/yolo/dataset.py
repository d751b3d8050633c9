"""Where a YOLO data set keeps its images, labels and class names."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from evalkit.errors import InputError, short_list, short_repr
from evalkit.io.classes.names import read_names
from evalkit.io.files import files_under, unused_file_warnings
from evalkit.io.images.sizes import IMAGE_SUFFIXES
from evalkit.io.names import stem
from evalkit.io.source import Source
from evalkit.io.yaml import read_yaml, yaml_names
from evalkit.tasks.detection.formats.base import files_by_stem, same_name
from evalkit.tasks.detection.formats.label_files import is_number, label_files
from evalkit.warning_codes import ReportWarning

DATASETS = "datasets"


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
    """Files are by the key that `files_by_key` gives them."""

    images: dict[str, str]
    labels: dict[str, str]
    file_names: dict[str, str]  # of the images, within the split's folder
    names: dict[int, str]
    skeleton: Skeleton
    warnings: list[ReportWarning]


def description_of(source: Source) -> str | None:
    """The data.yaml that a source is, or holds."""
    if source.kind == "folder":
        return path if os.path.exists(path := os.path.join(source.path, "data.yaml")) else None
    is_one = re.search(r"^(names|nc|val|train|path)\s*:", source.head, re.MULTILINE)
    return source.path if is_one else None


def find_dataset(
    source: Source, own_labels: list[str], split: str | None, image_folder: str | None
) -> YoloDataset:
    """From a data.yaml; from a folder of labels or images; or from one label file."""
    if description := description_of(source):
        return _described(source.at(description), split or "val")
    if split:
        raise InputError("--split needs a data.yaml.", file=source.path, fix="Leave it out.")
    path = source.path if source.kind == "folder" else os.path.dirname(source.path) or os.curdir
    beside = swap_folder(path, "labels", "images")
    found = files_under(image_folder or (beside if os.path.isdir(beside) else path), IMAGE_SUFFIXES)
    labels = own_labels or label_files(source.at(swap_folder(path, "images", "labels")))
    if source.kind != "folder":
        found = [image for image in found if stem(image) == stem(source.path)]
    images = files_by_key(found)
    by_key = (
        files_by_key(labels) if not any("/" in key for key in images) else _beside(images, labels)
    )
    if images and (orphans := sorted(set(by_key) - set(images))):
        problem = f"there is no image for the labels {short_list(orphans)}."
        raise InputError(
            problem, file=source.path, fix="Add the images, or name their folder with --images."
        )
    near = next(_files_near(path, ["data.yaml"], levels=3), None)
    skeleton = _skeleton(read_yaml(source.at(near)), near) if near else Skeleton()
    return _dataset(
        source.path, images, by_key, names_near(source.at(path), levels=3), skeleton, []
    )


def _beside(images: dict[str, str], labels: list[str]) -> dict[str, str]:
    """The label files by the key of the image beside each, or else by their own path."""
    key_of = {os.path.abspath(label_file(image)): key for key, image in images.items()}
    return {key_of.get(os.path.abspath(label), label): label for label in labels}


def _described(source: Source, split: str) -> YoloDataset:
    path = source.path
    document = read_yaml(source)
    names, (found, folders) = yaml_names(document, path), split_images(document, source, split)
    images = files_by_key(found)
    labels = {
        key: file for key, image in images.items() if os.path.exists(file := label_file(image))
    }
    used = set(map(os.path.abspath, labels.values()))
    label_folders = filter(os.path.isdir, (swap_folder(f, "images", "labels") for f in folders))
    orphans = [
        f
        for folder in label_folders
        for f in label_files(source.at(folder))
        if os.path.abspath(f) not in used
    ]
    reason = "no image has that name, so those objects were not scored"
    warnings = unused_file_warnings(
        orphans, reason, "Add or rename the images, or delete the labels."
    )
    return _dataset(path, images, labels, names, _skeleton(document, path), warnings)


def _dataset(
    path: str,
    images: dict[str, str],
    labels: dict[str, str],
    names: dict[int, str],
    skeleton: Skeleton,
    warnings: list[ReportWarning],
) -> YoloDataset:
    if not labels:
        fix = "They belong in labels/, beside images/."
        raise InputError("no label files were found.", file=path, fix=fix)
    file_names = dict(zip(images, _within_folder(list(images.values())), strict=True))
    return YoloDataset(
        images,
        labels,
        file_names or {key: f"{key}.jpg" for key in labels},
        names,
        skeleton,
        warnings,
    )


def _within_folder(files: list[str]) -> list[str]:
    """Their paths from the deepest folder that holds them all."""
    paths = [os.path.abspath(file).replace(os.sep, "/") for file in files]
    start = os.path.commonprefix(paths).rfind("/") + 1  # noqa: RUF071
    return [path[start:] for path in paths]


def files_by_key(files: list[str]) -> dict[str, str]:
    """By stem; or, if subfolders repeat a stem, by the path without its ending."""
    if len(set(map(stem, files))) == len(set(files)):
        return files_by_stem(files)
    found: dict[str, str] = {}
    for file, path in zip(files, _within_folder(files), strict=True):
        if (other := found.setdefault(os.path.splitext(path)[0], file)) != file:
            raise same_name(file, other)
    return found


def _skeleton(document: dict[Any, Any], path: str) -> Skeleton:
    shape, sigmas = document.get("kpt_shape") or ["0", "0"], document.get("kpt_oks_sigmas") or []
    if not isinstance(shape, list) or not re.fullmatch(
        r"[0-9]{1,5} [023]", " ".join(map(str, shape))
    ):
        problem = f"its kpt_shape is {short_repr(shape)}."
        raise InputError(problem, file=path, fix="Write the points and their values, as [17, 3].")
    if not isinstance(sigmas, list) or not all(
        is_number(str(s)) and 0 < float(s) < 1e3 for s in sigmas
    ):
        problem = f"its kpt_oks_sigmas are {short_repr(sigmas)}."
        raise InputError(
            problem, file=path, fix="Write a list with a positive number for each point."
        )
    return Skeleton(int(shape[0]), int(shape[1]), tuple(map(float, sigmas)))


def _files_near(folder: str, names: list[str], levels: int) -> Iterator[str]:
    paths = (
        os.path.join(folder, *[os.pardir] * level, name)
        for level in range(levels)
        for name in names
    )
    return filter(os.path.isfile, paths)


def names_near(folder: Source, levels: int) -> dict[int, str]:
    file = next(_files_near(folder.path, ["classes.txt", "data.yaml"], levels), None)
    if file is None:
        return {}
    return dict(read_names(folder.at(file)))  # a tool wrote it, so its first line is a class


def split_images(
    document: dict[Any, Any], source: Source, split: str
) -> tuple[list[str], list[str]]:
    """The images, and the folders all of whose images are among them."""
    path = source.path
    keys = (split, "valid", "validation") if split == "val" else (split,)
    entries = next(filter(None, map(document.get, keys)), None)
    entries = [entries] if isinstance(entries, str) else entries
    if not isinstance(entries, list) or not entries or not all(isinstance(e, str) for e in entries):
        splits = [key for key in ("train", "val", "test") if document.get(key)]
        raise InputError(
            f"it has no '{split}' split.",
            file=path,
            fix=f"Pass --split {short_list(splits) or 'NAME'}.",
        )
    here, root = Path(path).parent, document.get("path")
    roots = [here]
    if isinstance(root, str):  # Ultralytics also looks in its datasets folder
        roots[:0] = [
            base / root
            for base in (here, Path(), here / DATASETS, Path(DATASETS), here / os.pardir / DATASETS)
        ]
    images, folders = [], []
    for entry in entries:
        # Roboflow writes ../valid/images for a folder that lies beside the file.
        places = [base / text for text in (entry.removeprefix("../"), entry) for base in roots]
        found = next((place for place in places if os.path.exists(place)), None)
        if found is None:
            raise InputError(
                f"its {split} images are not at {short_repr(entry)}.",
                file=path,
                fix=f"Correct 'path' or '{split}'.",
            )
        if found.is_dir():
            images += files_under(str(found), IMAGE_SUFFIXES)
            folders.append(str(found))
        else:
            lines = filter(None, map(str.strip, source.at(str(found)).text().splitlines()))
            images += [
                str(found.parent / n) if os.path.exists(found.parent / n) else n for n in lines
            ]
    if not images:
        raise InputError(f"its {split} split has no images.", file=path, fix="Check the folder.")
    return images, folders


def swap_folder(path: str, old: str, new: str) -> str:
    """With the last folder called `old` renamed; unchanged if there is none."""
    parts = list(Path(os.path.abspath(path)).parts)
    if old not in parts:
        return path
    parts[len(parts) - 1 - parts[::-1].index(old)] = new
    return os.path.join(*parts) if os.path.isabs(path) else os.path.relpath(os.path.join(*parts))


def label_file(image: str) -> str:
    return os.path.splitext(swap_folder(image, "images", "labels"))[0] + ".txt"
