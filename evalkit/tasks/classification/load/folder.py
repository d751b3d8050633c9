"""The truth as a folder for each class, as torchvision's ImageFolder reads it."""

import os
import re

import numpy as np

from evalkit.errors import InputError
from evalkit.io.files import unused_file_warnings
from evalkit.io.images.sizes import IMAGE_SUFFIXES
from evalkit.io.source import Source
from evalkit.tasks.classification.load.values import ExampleValues
from evalkit.warning_codes import ReportWarning

OTHER_IMAGES = (".gif", ".ppm", ".pgm")
CLUTTER = re.compile(r"(thumbs\.db|desktop\.ini|\.(txt|md|json|xml|csv))$", re.IGNORECASE)


def read_class_folders(source: Source) -> tuple[ExampleValues, list[ReportWarning]]:
    """Return the class of each example, with its path as its id, and warn of unused files.

    The examples are the images; or all files, if there are no images.
    """
    paths = {os.path.relpath(path, source.path).replace(os.sep, "/") for path in source.files("")}
    images = {path for path in paths if path.lower().endswith((*IMAGE_SUFFIXES, *OTHER_IMAGES))}
    examples = sorted((path for path in images or paths if "/" in path), key=_image_folder_order)
    if not examples:
        raise InputError(
            f"{source.description()}, and no subfolders of them.",
            file=source.path,
            fix="A folder of labels has a subfolder for each class, which holds its examples.",
        )
    unused = paths - set(examples)
    strays = [
        path for path in unused if path in images or ("/" in path and not CLUTTER.search(path))
    ]
    reason = "they are not images in the folder of a class"
    warnings = unused_file_warnings(sorted(strays), reason, "Move them, or convert them.")
    classes = np.array([_class_of(path) for path in examples])
    return ExampleValues(source.path, classes, ids=examples, is_folder=True), warnings


def _class_of(path: str) -> str:
    return path.partition("/")[0]


def _image_folder_order(path: str) -> tuple[str, ...]:
    folder, _, name = path.rpartition("/")
    return _class_of(path), folder, name
