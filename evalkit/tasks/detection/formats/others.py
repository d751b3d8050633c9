"""Any format but COCO's as a listing, with the tables that its files only imply."""

import os

from evalkit.errors import TRUTH_FIRST, InputError, short_list
from evalkit.io.class_names import read_names
from evalkit.io.classes import Id, refuse_possible_header
from evalkit.io.entries import (
    FILE_SPELLINGS,
    MOST_CATEGORIES,
    CategoryEntry,
    ImageEntry,
    in_id_order,
    positions_by_name,
    stem,
)
from evalkit.io.fields import as_id
from evalkit.io.files import decode_json, files_under, read_content
from evalkit.io.recognition import kind_of
from evalkit.io.sources import Source
from evalkit.io.tensors import load
from evalkit.tasks.detection.data.raw import IdColumn, RawAnnotations
from evalkit.tasks.detection.formats import text, yolo_dataset
from evalkit.tasks.detection.formats.base import NEEDS_SIZES, InstanceReading, Shape, text_files
from evalkit.tasks.detection.formats.per_image import read_per_image
from evalkit.tasks.detection.formats.voc import read_voc

NOMINAL_SIDE = 1000  # for fractions on images of unknown size; overlaps do not depend on it


def _checked(source: Source, format: str, shape: Shape) -> tuple[str, bool]:
    """Its name, and whether masks are wanted."""
    if shape == "keypoints" and format != "list":
        problem = "keypoints are read only from COCO files and torchvision's lists."
        raise InputError(problem, file=str(source), fix="Export it as COCO.")
    return str(source), shape == "masks"


def read_truth(
    source: Source, format: str, reading: InstanceReading, shape: Shape
) -> RawAnnotations:
    path, masks = _checked(source, format, shape)
    names = {} if reading.names is None else read_names(reading.names)
    if format == "yolo":
        truth, declared = _yolo_truth(path, reading, masks)
        names = names or declared
    else:
        truth = _read(source, format, True, shape)
        if format == "text":
            truth.images = [
                ImageEntry(as_id(stem(f), ""), f"{stem(f)}.jpg") for f in text_files(path)
            ]
    if not truth.images:
        raise InputError("it holds no annotation files.", file=path, fix="Check the path.")
    truth.implied_ids = True
    if truth.named_classes:
        _number_classes(truth, names)
    else:
        used = truth.category.values
        refuse_possible_header(names, used)
        ids: list[Id] = list(names) or [*used]
        if format == "yolo" and not names and used and max(used) < MOST_CATEGORIES:  # type: ignore[operator]
            ids = list(range(int(max(used)) + 1))
        truth.categories = [
            CategoryEntry(i, names.get(i) if isinstance(i, int) else None) for i in ids
        ]
        if not ids:
            problem = "it has no objects, and so no classes."
            raise InputError(problem, file=path, fix="Name them with --names.")
    return truth


def _number_classes(truth: RawAnnotations, names: dict[int, str]) -> None:
    """Classes that have only names get ids: those of --names, else their place in the alphabet."""
    used = [str(value) for value in truth.category.values]
    declared = names or dict(enumerate(sorted(used)))
    if unknown := sorted(set(used) - set(declared.values())):
        raise InputError(
            f"--names lacks its classes {short_list(unknown)}.", file=truth.path, fix="Add them."
        )
    number = {name: n for n, name in declared.items()}
    truth.category = IdColumn(truth.category.codes, [number[name] for name in used])
    truth.categories = [CategoryEntry(n, name) for n, name in declared.items()]


def _yolo_truth(
    path: str, reading: InstanceReading, masks: bool
) -> tuple[RawAnnotations, dict[int, str]]:
    description = os.path.join(path, "data.yaml") if os.path.isdir(path) else path
    names: dict[int, str] = {}
    poses = False
    if os.path.exists(description):
        document = yolo_dataset.read_yaml(description)
        names = yolo_dataset.yaml_names(document, description)
        poses = "kpt_shape" in document
        pictures = yolo_dataset.split_images(document, description, reading.split or "val")
        labels = {stem(p): yolo_dataset.label_file(p) for p in pictures}
    else:
        if reading.split:
            raise InputError("--split needs a data.yaml.", file=path, fix="Leave it out.")
        beside = yolo_dataset.swap_folder(path, "labels", "images")
        folder = reading.images or (beside if os.path.isdir(beside) else path)
        pictures = files_under(folder, yolo_dataset.IMAGE_SUFFIXES)
        labels = _by_stem(
            text_files(path) or text_files(yolo_dataset.swap_folder(path, "images", "labels"))
        )
        names = _names_near(path, levels=3)
    by_stem = _by_stem(pictures)
    if pictures and (orphans := sorted(set(labels) - set(by_stem))):
        raise InputError(
            f"there is no image for the labels {short_list(orphans)}.",
            file=path,
            fix="Pass --images FOLDER.",
        )
    labels = {name: file for name, file in labels.items() if os.path.exists(file)}
    if not labels:
        raise InputError(
            "no label files were found.", file=path, fix="They belong in labels/, beside images/."
        )
    if masks and not pictures:
        raise InputError("its polygons need the images' sizes.", file=path, fix=NEEDS_SIZES)
    sizes = {name: yolo_dataset.image_size(file) for name, file in by_stem.items()}
    nominal = NOMINAL_SIDE, NOMINAL_SIDE
    truth = text.read_yolo(
        path,
        dict(sorted(labels.items())),
        lambda name, _: sizes.get(name, nominal),
        True,
        masks,
        poses,
    )
    truth.images = [
        ImageEntry(
            as_id(name, ""),
            os.path.basename(by_stem.get(name, f"{name}.jpg")),
            *sizes.get(name, nominal)[::-1],
        )
        for name in sizes or labels
    ]
    truth.nominal_sizes = not pictures
    return truth, names


def _by_stem(files: list[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for file in files:
        if found.setdefault(stem(file), file) != file:
            problem = (
                f"{found[stem(file)]} has the same name, so their images cannot be told apart."
            )
            raise InputError(
                problem, file=file, fix="Give one split's folder, with distinct names."
            )
    return found


def _names_near(folder: str, levels: int) -> dict[int, str]:
    for level in range(levels):
        for name in ("classes.txt", "data.yaml"):
            if os.path.isfile(file := os.path.join(folder, *[os.pardir] * level, name)):
                return dict(read_names(file))  # a tool wrote it, so its first line is a class
    return {}


def _without_parent(truth: RawAnnotations) -> list[CategoryEntry]:
    """YOLO's classes, if the truth is Roboflow's COCO, whose first category is their parent."""
    first, *others = in_id_order(truth.categories, truth.path, "category") or [
        CategoryEntry(0, None)
    ]
    if (
        first.id in truth.category.values
        or not first.name
        or any(c.parent != first.name for c in others)
    ):
        return []
    return [CategoryEntry(n, category.name) for n, category in enumerate(others)]


def _read(source: Source, format: str, truth: bool, shape: Shape) -> RawAnnotations:
    path = str(source)
    if format == "list":
        loaded = (
            load(source) if kind_of(source) == "array" else decode_json(read_content(path), path)
        )
        return read_per_image(path, loaded, truth, shape)
    if shape == "masks":
        raise InputError(
            "it holds boxes, and masks are needed.", file=path, fix="Run evalkit detect."
        )
    if format == "voc":
        return read_voc(
            path, files_under(path, (".xml",)) if os.path.isdir(path) else [path], truth
        )
    return text.read_corners(path, list(_by_stem(text_files(path)).values()), truth)


def read_predictions(
    source: Source, format: str, truth: RawAnnotations, shape: Shape
) -> RawAnnotations:
    path, masks = _checked(source, format, shape)
    if format != "yolo":
        results = _read(source, format, False, shape)
        if results.named_classes:
            results.categories = [
                CategoryEntry(name, str(name)) for name in results.category.values
            ]
    else:
        if not os.path.isdir(path) and not path.endswith(".txt"):
            raise InputError(
                "this describes a data set.",
                file=path,
                fix=TRUTH_FIRST,
            )
        files = _by_stem(text_files(path))
        if not files and files_under(path, (*yolo_dataset.IMAGE_SUFFIXES, ".json")):
            raise InputError(
                "it holds no label files.",
                file=path,
                fix="Give the folder of .txt files, or the JSON file itself.",
            )
        declared = [entry.name or str(entry.id) for entry in truth.images]
        position = dict(
            zip(
                files,
                positions_by_name(declared, list(files), FILE_SPELLINGS),
                strict=True,
            )
        )

        def size_of(name: str, file: str) -> tuple[int, int]:
            if position[name] < 0:
                return 1, 1  # the join refuses this image, or leaves it out
            entry = truth.images[position[name]]
            if not entry.width or not entry.height:
                raise InputError(
                    "the truth does not give this image's size.",
                    file=file,
                    fix="Add its width and height there.",
                )
            return entry.width, entry.height

        results = text.read_yolo(path, files, size_of, False, masks, truth.poses)
        results.categories = [
            CategoryEntry(n, name) for n, name in _names_near(path, levels=1).items()
        ] or _without_parent(truth)
    if format != "list":  # the ids are files' names, even where they look like numbers
        results.images = [ImageEntry(i, f"{i}.txt") for i in results.image.values]
        results.named_images = True
    return results
