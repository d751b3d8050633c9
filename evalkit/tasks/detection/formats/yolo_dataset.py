"""Where a YOLO data set keeps its images, labels and class names."""

import os
from pathlib import Path
from typing import Any

from evalkit.errors import InputError, short_list, short_repr
from evalkit.io.files import files_under, read_text, reading

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")
ROTATED = (5, 6, 7, 8)  # EXIF orientations that swap width and height
EXIF_ORIENTATION = 0x0112


def read_yaml(path: str) -> dict[Any, Any]:
    import yaml

    try:
        # Every scalar stays text: YAML would make the class names no, on and 1.10 something else.
        document = yaml.load(read_text(path), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        reason = " ".join(str(error).split())[:200]
        raise InputError(
            f"this is not valid YAML: {reason}.", file=path, fix="Correct it."
        ) from None
    if not isinstance(document, dict):
        raise InputError("it has no keys.", file=path, fix="A data.yaml has 'val' and 'names'.")
    return document


def yaml_names(document: dict[Any, Any], path: str) -> dict[int, str]:
    names = document.get("names")
    pairs = (
        list(enumerate(names))
        if isinstance(names, list)
        else list(names.items())
        if isinstance(names, dict)
        else []
    )
    if not pairs or not all(
        isinstance(name, str) and str(n).isdecimal() and len(str(n)) < 10 for n, name in pairs
    ):
        raise InputError(
            "'names' is not a list of class names.", file=path, fix="Write names: [cat, dog]."
        )
    return {int(n): name for n, name in pairs}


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


def image_size(path: str) -> tuple[int, int]:
    """Width and height as the image is shown, from its header."""
    from PIL import Image

    with reading(path), open(path, "rb") as file:
        try:
            with Image.open(file) as image:
                turned = (
                    image.format in ("JPEG", "MPO")
                    and image.getexif().get(EXIF_ORIENTATION) in ROTATED
                )
                return (image.height, image.width) if turned else image.size
        except Exception as error:  # Pillow's decoders fail in many ways
            raise InputError(
                f"its size cannot be read ({type(error).__name__}).",
                file=path,
                fix="Replace the image.",
            ) from None
