"""Finding the picture of each image that a ground truth names."""

import os
from collections.abc import Iterator, Sequence

from evalkit.dataset.read.places import (
    PICTURE_FOLDERS,
    SplitPlace,
    picture_folders_of,
    subfolder_called,
)
from evalkit.io.files import files_under, relative_paths
from evalkit.io.images.sizes import IMAGE_SUFFIXES
from evalkit.io.samples.join import RowJoin
from evalkit.io.source import InMemorySource


def find_pictures(files: Sequence[str], place: SplitPlace, given: str | None) -> list[str | None]:
    """Return the path of each named picture, or None. `given` is the value of --images.

    All come from one folder, since two splits may use the same names for different pictures.
    """
    best: list[str | None] = [None] * len(files)
    for folder, is_searched in _possible_folders(place, given):
        paths = _pictures_in(folder, files, is_searched)
        if paths.count(None) < best.count(None):
            best = paths
        if 2 * best.count(None) < len(files):
            break
    return best


def own_picture_folder(place: SplitPlace, given: str | None) -> str | None:
    """The folder that holds the pictures of this split and of no other, if one is known."""
    if given is None:
        return place.pictures
    return next(iter(picture_folders_of(place.name, given)), None)


def _possible_folders(place: SplitPlace, given: str | None) -> Iterator[tuple[str, bool]]:
    """Yield folders, the likeliest first, each with whether its subfolders are searched too."""
    own_folder = own_picture_folder(place, given)
    if own_folder:
        yield own_folder, True
    if given is not None:
        yield given, True
        return
    if isinstance(place.truth, InMemorySource):
        return
    beside = os.path.abspath(place.truth.path)
    if place.truth.kind != "folder":
        beside = os.path.dirname(beside)
    yield beside, place.truth.kind == "folder"
    for root in filter(_can_be_listed, (beside, os.path.dirname(beside))):
        for folder in picture_folders_of(place.name, root):
            yield folder, True
        shared_folder = subfolder_called(root, PICTURE_FOLDERS)
        if shared_folder:
            yield shared_folder, True


def _can_be_listed(folder: str) -> bool:
    return os.access(folder, os.R_OK | os.X_OK)


def _pictures_in(folder: str, files: Sequence[str], is_searched: bool) -> list[str | None]:
    as_written = [os.path.join(folder, file) for file in files]
    paths = [path if os.path.isfile(path) else None for path in as_written]
    if None not in paths or not is_searched:
        return paths
    held = files_under(folder, IMAGE_SUFFIXES)
    join = RowJoin(files, files=relative_paths(held, folder))
    for image, position in enumerate(join.position.tolist()):
        if paths[image] is None and position >= 0:
            paths[image] = held[position]
    return paths
