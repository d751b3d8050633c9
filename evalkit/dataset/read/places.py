"""Where the labels and the pictures of each split lie."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evalkit.dataset.split_names import TEST, TRAIN, VAL, split_named_in
from evalkit.errors import InputError, short_list
from evalkit.io.files import reading
from evalkit.io.images.sizes import IMAGE_SUFFIXES
from evalkit.io.model_names import short_names
from evalkit.io.names import stem
from evalkit.io.source import Source
from evalkit.tasks.detection.formats.yolo.dataset import described_splits, description_of
from evalkit.warning_codes import ReportWarning, make_warning

# Folders that are named after what they hold, in lower case.
PICTURE_FOLDERS = ("images", "image", "imgs", "img", "img_dir", "jpegimages", "leftimg8bit")
LABEL_FOLDERS = ("labels", "label", "annotations", "masks", "mask", "gt", "ann_dir", "labeltxt")
LABEL_DOCUMENTS = (".json", ".jsonl", ".csv", ".tsv", ".xml", ".parquet", ".xlsx")
NAME_THEM = "Name each split's ground truth, as train=FILE val=FILE."


class SplitPlace(NamedTuple):
    """A split that has not been read yet."""

    name: str
    truth: Source  # its labels, or else its pictures
    pictures: str | None = None  # the folder of its pictures alone, if that is known
    key: str | None = None  # its key in the data.yaml that `truth` is


class FoundSplits(NamedTuple):
    """The splits of a data set, and what was passed over in finding them."""

    splits: list[SplitPlace]
    warnings: Sequence[ReportWarning] = ()


def find_places(sources: Sequence[Source], names: Sequence[str]) -> FoundSplits:
    """Find the splits in the arguments. A name is empty if the user gave none."""
    if len(sources) == 1 and not names[0]:
        return _places_within(sources[0])
    fallbacks = short_names([source.path for source in sources])
    splits: list[SplitPlace] = []
    for source, given, fallback in zip(sources, names, fallbacks, strict=True):
        name = given or split_named_in(fallback) or fallback
        if any(place.name == name for place in splits):
            raise InputError(f"two splits are called {name}.", file=source.path, fix=NAME_THEM)
        key = None
        if _is_description(source):
            key = split_named_in(name) or name
        splits.append(SplitPlace(name, source, key=key))
    return FoundSplits(splits)


def _is_description(source: Source) -> bool:
    return source.kind in ("folder", "text") and description_of(source) is not None


def _places_within(source: Source) -> FoundSplits:
    if _is_description(source):
        return _described_places(source.at(str(description_of(source))))
    if source.kind == "folder":
        places = _places_in_folder(source)
        if places.splits:
            return places
    name = stem(source.display_name)
    return FoundSplits([SplitPlace(split_named_in(name) or name, source)])


def _described_places(description: Source) -> FoundSplits:
    """Exports often list a split that they do not hold, so that is only noted."""
    is_present = described_splits(description, (TRAIN, VAL, TEST))
    present = [key for key in is_present if is_present[key]]
    absent = [key for key in is_present if not is_present[key]]
    if not present:
        problem = "the images of its splits were not found."
        raise InputError(problem, file=description.path, fix="Correct 'path', 'train' and 'val'.")
    warnings = []
    if absent:
        message = (
            f"{description} lists {' and '.join(absent)}, whose images were not found and so "
            "were not checked. Correct the path, or remove the line."
        )
        affects = ["leaked_images"] if absent != [TEST] else []
        warnings.append(make_warning("missing_split", message, affects=affects))
    return FoundSplits([SplitPlace(key, description, key=key) for key in present], warnings)


def _places_in_folder(folder: Source) -> FoundSplits:
    """Pair the files and folders that are named after one split, as train2017 and its JSON file."""
    pictures: dict[str, list[str]] = defaultdict(list)
    labels: dict[str, list[str]] = defaultdict(list)
    for name, path in _named_after_splits(folder.path):
        side = labels if _holds_labels(path, folder.path) else pictures
        side[name].append(path)

    names = sorted(pictures.keys() | labels.keys())
    others = [path for path in children(folder.path) if _is_other_folder(path)]
    if names in ([], [TRAIN]) and others:  # they are classes, and one may be called train
        return FoundSplits([])
    splits = []
    for name in names:
        picture_folder = _only_one(pictures[name], name)
        truth = _only_one(_preferring_instances(labels[name]), name) or picture_folder
        splits.append(SplitPlace(name, folder.at(str(truth)), picture_folder))
    warnings = []
    if others:
        listed = short_list([os.path.basename(path) for path in others])
        message = f"These folders are not named like splits, and were not checked: {listed}."
        warnings.append(make_warning("missing_split", f"{message} {NAME_THEM}"))
    return FoundSplits(splits, warnings)


def picture_folders_of(split: str, root: str) -> list[str]:
    """The folders of pictures in `root` that are named after this split."""
    wanted = split_named_in(split)
    paths = [path for name, path in _named_after_splits(root) if name == wanted]
    return [path for path in paths if not _holds_labels(path, root)]


def children(folder: str) -> list[str]:
    """The paths of what lies directly in a folder, without what is hidden."""
    with reading(folder):
        names = sorted(os.listdir(folder))
    visible = [name for name in names if not name.startswith((".", "__"))]
    return [os.path.join(folder, name) for name in visible]


def subfolder_called(folder: str, names: Sequence[str]) -> str | None:
    """The first subfolder that has one of these names, in any letter case."""
    for path in children(folder):
        if os.path.basename(path).lower() in names and os.path.isdir(path):
            return path
    return None


def _named_after_splits(root: str) -> Iterator[tuple[str, str]]:
    """Yield each split's name with a path. It lies in `root`, or in a folder such as images."""
    paths = []
    for child in children(root):
        is_container = os.path.basename(child).lower() in (*PICTURE_FOLDERS, *LABEL_FOLDERS)
        paths += children(child) if is_container and os.path.isdir(child) else [child]
    # A file such as train_001.xml beside train_001.jpg is about one image, and not a split.
    picture_stems = {stem(path) for path in paths if path.lower().endswith(IMAGE_SUFFIXES)}
    for path in paths:
        name = split_named_in(stem(path))
        is_document = path.lower().endswith(LABEL_DOCUMENTS) and stem(path) not in picture_stems
        if name and (is_document or os.path.isdir(path)):
            yield name, path


def _holds_labels(path: str, root: str) -> bool:
    """Whether it is a file, or a folder such as labels/train or train_masks."""
    within = os.path.relpath(path, root).lower()
    words = [os.path.dirname(within), *re.split(r"[\W_]", within)]
    return any(word in LABEL_FOLDERS for word in words) or not os.path.isdir(path)


def _is_other_folder(path: str) -> bool:
    name = os.path.basename(path).lower()
    is_known = name in (*PICTURE_FOLDERS, *LABEL_FOLDERS, "ground_truth") or split_named_in(name)
    return os.path.isdir(path) and not is_known


def _preferring_instances(paths: list[str]) -> list[str]:
    """COCO keeps captions and keypoints beside the objects of each split."""
    return [path for path in paths if stem(path).startswith("instances")] or paths


def _only_one(paths: list[str], split: str) -> str | None:
    if len(paths) > 1:
        raise InputError(f"{short_list(paths)} could each be the split {split}.", fix=NAME_THEM)
    return paths[0] if paths else None
