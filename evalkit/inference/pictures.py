"""The pictures that IMAGES names: those of a folder, of a data.yaml's split, or of a COCO file."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

from PIL import Image, ImageOps

from evalkit.errors import InputError, counted, short_list
from evalkit.inference.options import PredictOptions
from evalkit.io.entries import ImageEntry, image_entry, in_id_order
from evalkit.io.fields import Id, read_each
from evalkit.io.files import reading, relative_paths
from evalkit.io.images.sizes import IMAGE_SUFFIXES
from evalkit.io.source import Source
from evalkit.models.recognition import is_model
from evalkit.tasks.detection.formats.yolo.dataset import description_of, find_dataset

PICTURE_SUFFIXES = (*IMAGE_SUFFIXES, ".gif", ".ppm", ".pgm")
# Labels and notes, which often lie beside pictures.
NOT_PICTURES = re.compile(r"\.(txt|md|json|xml|csv|ya?ml|cache|db|ini|py|parquet)$", re.IGNORECASE)
SURROGATE = re.compile("[\\ud800-\\udfff]")
DEEP_MODES = ("I", "F")  # Pillow's modes of over 8 bits begin so
KINDS_OF_INPUT = "Give a folder of pictures, or the ground truth's data.yaml or COCO file."
UNREADABLE = "Repair or remove it. `evalkit data` lists every unreadable picture of a data set."


class PictureFile(NamedTuple):
    """A picture to run the model on."""

    path: str
    name: str  # as the ground truth knows it: its path within the data set
    id: Id  # a COCO file's, or else its name
    declared_size: tuple[int, int] | None = None  # a COCO file's width and height


class PictureList(NamedTuple):
    """The pictures of a run, in the order in which they are saved."""

    files: list[PictureFile]
    listed_by: Literal["folder", "class folders", "annotations"]
    notes: list[str]


def list_pictures(source: Source, options: PredictOptions) -> PictureList:
    """Find the pictures. None of them is opened."""
    if is_model(source):
        problem = "this is a model, and not pictures."
        raise InputError(problem, file=source.path, fix="The model comes first: swap the two.")
    is_coco = source.kind == "json"
    is_yolo = source.kind in ("folder", "text") and description_of(source) is not None
    if options.images and not is_coco:
        raise InputError("--images needs a COCO file.", file=source.path, fix="Leave it out.")
    if options.split and not is_yolo:
        raise InputError("--split needs a data.yaml.", file=source.path, fix="Leave it out.")
    if is_coco:
        return _of_coco_file(source, options.images)
    if is_yolo:
        return _of_yolo_split(source, options.split)
    if source.kind == "folder":
        return _of_folder(source)
    if source.kind == "image":
        name = source.display_name
        return PictureList([PictureFile(source.path, name, name)], "folder", [])
    raise InputError(f"{source.description()}.", file=source.path, fix=KINDS_OF_INPUT)


def open_picture(picture: PictureFile) -> Image.Image:
    """The picture in RGB, and upright by its EXIF data. One of over 8 bits keeps its mode."""
    with reading(picture.path), open(picture.path, "rb") as file:
        try:
            image: Image.Image = Image.open(file)
            image.load()
            # Boxes were drawn on the stored pixels if the ground truth gives their size.
            is_labelled_as_stored = picture.declared_size == image.size and not _is_square(image)
            if not is_labelled_as_stored:
                ImageOps.exif_transpose(image, in_place=True)
            if image.mode != "RGB" and not has_deep_pixels(image):
                image = image.convert("RGB")
        except Exception as error:  # Pillow's decoders fail in many ways
            problem = f"Pillow cannot read this picture ({type(error).__name__})."
            raise InputError(problem, file=picture.path, fix=UNREADABLE) from None
    if picture.declared_size not in (None, image.size):
        width, height = picture.declared_size or image.size
        problem = (
            f"it is {image.width} x {image.height}, and the COCO file says {width} x {height}."
        )
        fix = "Give the folder of the pictures that were labelled, with --images."
        raise InputError(problem, file=picture.path, fix=fix)
    return image


def has_deep_pixels(image: Image.Image) -> bool:
    """Whether its values have over 8 bits, so that converting it to RGB would clip them."""
    return image.mode.startswith(DEEP_MODES)


def _is_square(image: Image.Image) -> bool:
    return image.width == image.height


def _of_folder(folder: Source) -> PictureList:
    paths = folder.files(*PICTURE_SUFFIXES)
    if not paths:
        problem = f"{folder.description()}, and no pictures."
        raise InputError(problem, file=folder.path, fix=KINDS_OF_INPUT)
    names = relative_paths(paths, folder.path)
    _refuse_undecodable(names, folder)
    files = [PictureFile(path, name, name) for path, name in zip(paths, names, strict=True)]
    others = sorted(set(folder.files("")) - set(paths))
    left_out = [path for path in others if not NOT_PICTURES.search(path)]
    notes = []
    if left_out:
        notes.append(
            f"Left out {counted(len(left_out), 'file')} of a type that is not read as a picture: "
            f"{short_list(left_out, 3)}."
        )
    are_in_subfolders = all("/" in name for name in names)
    return PictureList(files, "class folders" if are_in_subfolders else "folder", notes)


def _refuse_undecodable(names: Iterable[str], source: Source) -> None:
    """Python gives such bytes of a file name as surrogates, which cannot be saved."""
    for name in names:
        if SURROGATE.search(name):
            problem = f"the file name {name!a} is not Unicode."
            raise InputError(problem, file=source.path, fix="Rename the file.")


def _of_yolo_split(source: Source, split: str | None) -> PictureList:
    dataset = find_dataset(source, [], split, None)
    names = dataset.file_names
    _refuse_undecodable(names.values(), source)
    files = [PictureFile(path, names[key], names[key]) for key, path in dataset.images.items()]
    return PictureList(files, "annotations", [])


def _of_coco_file(source: Source, image_folder: str | None) -> PictureList:
    document = source.json()
    records = document.get("images") if isinstance(document, dict) else None
    if not records or not isinstance(records, list):
        raise InputError("it has no list of 'images'.", file=source.path, fix=KINDS_OF_INPUT)
    entries = read_each(records, image_entry, source.path, "images")
    entries = in_id_order(entries, source.path, "image")
    names = [_file_name(entry, source) for entry in entries]
    folder = image_folder or _folder_holding(names, source)
    paths = [_path_in(folder, name) for name in names]
    missing = [path for path in paths if not os.path.isfile(path)]
    if missing:
        problem = f"{counted(len(missing), 'picture')} cannot be found: {short_list(missing, 3)}."
        raise InputError(problem, file=source.path, fix="Name their folder with --images.")
    files = [
        PictureFile(path, entry.name or "", entry.id, _declared_size(entry))
        for path, entry in zip(paths, entries, strict=True)
    ]
    return PictureList(files, "annotations", [])


def _file_name(entry: ImageEntry, source: Source) -> str:
    if entry.name is None:
        problem = f"the image {entry.id!r} has no file_name."
        raise InputError(problem, file=source.path, fix="Give the folder of the pictures instead.")
    return entry.name


def _declared_size(entry: ImageEntry) -> tuple[int, int] | None:
    if entry.width and entry.height:
        return entry.width, entry.height
    return None


def _path_in(folder: str, name: str) -> str:
    return os.path.join(folder, name.replace("\\", "/"))


def _folder_holding(names: list[str], coco_file: Source) -> str:
    """The one folder that holds the first picture, of those where exports put their pictures."""
    here = Path(coco_file.path).parent
    split = Path(coco_file.path).stem.rpartition("_")[2]  # the val2017 of instances_val2017.json
    candidates = [
        os.path.normpath(root / subfolder)
        for root in (here, here / os.pardir)
        for subfolder in ("", "images", "data", split, f"images/{split}")
    ]
    by_picture: dict[str, str] = {}
    for folder in candidates:
        path = _path_in(folder, names[0])
        if os.path.isfile(path):
            by_picture.setdefault(os.path.realpath(path), folder)
    folders = list(by_picture.values())
    if len(folders) == 1:
        return folders[0]
    problem = f"its picture {names[0]} is not beside it."
    if folders:
        problem = f"its picture {names[0]} is in several folders: {short_list(folders)}."
    raise InputError(problem, file=coco_file.path, fix="Name the folder with --images.")
