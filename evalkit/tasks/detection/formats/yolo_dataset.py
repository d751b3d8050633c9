"""Where a YOLO data set keeps its images, labels and class names."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from evalkit.errors import InputError, short_list, short_repr
from evalkit.io.class_names import read_names
from evalkit.io.files import files_under, read_text
from evalkit.io.images.sizes import IMAGE_SUFFIXES
from evalkit.io.recognition import Probe
from evalkit.io.yaml import read_yaml, yaml_names
from evalkit.tasks.detection.formats.base import files_by_stem
from evalkit.tasks.detection.formats.label_files import label_files


class YoloDataset(NamedTuple):
    """Files are by the stem of their name."""

    images: dict[str, str]
    labels: dict[str, str]
    names: dict[int, str]
    has_keypoints: bool


def find_dataset(probe: Probe, split: str | None, image_folder: str | None) -> YoloDataset:
    """From a data.yaml, or from a folder of labels or images."""
    path, document = probe.path, {}
    description = os.path.join(path, "data.yaml") if probe.kind == "folder" else path
    if os.path.exists(description):
        document = read_yaml(description)
        names = yaml_names(document, description)
        images = files_by_stem(split_images(document, description, split or "val"))
        labels = {name: label_file(image) for name, image in images.items()}
    else:
        if split:
            raise InputError("--split needs a data.yaml.", file=path, fix="Leave it out.")
        beside = swap_folder(path, "labels", "images")
        folder = image_folder or (beside if os.path.isdir(beside) else path)
        labels = files_by_stem(
            label_files(probe) or label_files(Probe(swap_folder(path, "images", "labels")))
        )
        images, names = (
            files_by_stem(files_under(folder, IMAGE_SUFFIXES)),
            names_near(path, levels=3),
        )
    if images and (orphans := sorted(set(labels) - set(images))):
        problem = f"there is no image for the labels {short_list(orphans)}."
        raise InputError(problem, file=path, fix="Pass --images FOLDER.")
    labels = {name: file for name, file in labels.items() if os.path.exists(file)}
    if not labels:
        fix = "They belong in labels/, beside images/."
        raise InputError("no label files were found.", file=path, fix=fix)
    return YoloDataset(images, labels, names, "kpt_shape" in document)


def names_near(folder: str, levels: int) -> dict[int, str]:
    for level in range(levels):
        for name in ("classes.txt", "data.yaml"):
            if os.path.isfile(file := os.path.join(folder, *[os.pardir] * level, name)):
                return dict(read_names(file))  # a tool wrote it, so its first line is a class
    return {}


def split_images(document: dict[Any, Any], path: str, split: str) -> list[str]:
    entries = document.get(split) or (document.get("valid") if split == "val" else None)
    entries = [entries] if isinstance(entries, str) else entries
    if not isinstance(entries, list) or not entries or not all(isinstance(e, str) for e in entries):
        splits = [key for key in ("train", "val", "test") if document.get(key)]
        raise InputError(
            f"it has no '{split}' split.",
            file=path,
            fix=f"Pass --split {short_list(splits) or 'NAME'}.",
        )
    here, root = Path(path).parent, document.get("path")
    roots = [here / root, Path(root), here] if isinstance(root, str) else [here]
    images = []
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
        else:
            lines = filter(None, map(str.strip, read_text(str(found)).splitlines()))
            images += [
                str(found.parent / n) if os.path.exists(found.parent / n) else n for n in lines
            ]
    if not images:
        raise InputError(f"its {split} split has no images.", file=path, fix="Check the folder.")
    return images


def swap_folder(path: str, old: str, new: str) -> str:
    """With the last folder called `old` renamed; unchanged if there is none."""
    parts = list(Path(os.path.abspath(path)).parts)
    if old not in parts:
        return path
    parts[len(parts) - 1 - parts[::-1].index(old)] = new
    return os.path.join(*parts) if os.path.isabs(path) else os.path.relpath(os.path.join(*parts))


def label_file(image: str) -> str:
    return os.path.splitext(swap_folder(image, "images", "labels"))[0] + ".txt"
