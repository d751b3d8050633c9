"""Labels as a folder for each class, as torchvision's ImageFolder reads them."""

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
    """The examples are the images; or all files, if there are no images."""
    paths = {os.path.relpath(path, source.path).replace(os.sep, "/") for path in source.files("")}
    images = {path for path in paths if path.lower().endswith((*IMAGE_SUFFIXES, *OTHER_IMAGES))}
    in_folders = [path for path in images or paths if "/" in path]
    if not in_folders:
        fix = "A folder of labels has a subfolder for each class, which holds its examples."
        raise InputError(
            f"{source.description()}, and no subfolders of them.", file=source.path, fix=fix
        )
    in_folders.sort(key=lambda path: (path.partition("/")[0], *path.rpartition("/")))
    strays = sorted(
        p for p in paths - set(in_folders) if p in images or ("/" in p and not CLUTTER.search(p))
    )
    reason = "they are not images in the folder of a class"
    warnings = unused_file_warnings(strays, reason, "Move them, or convert them.")
    values = np.array([path.partition("/")[0] for path in in_folders])
    return ExampleValues(source.path, values, in_folders, is_folder=True), warnings
