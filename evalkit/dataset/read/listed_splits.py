"""One ground truth that holds several splits: by Pascal VOC's lists, or by a column."""

import os
from collections import defaultdict

import numpy as np

from evalkit.dataset.read.columns import values_in_own_table
from evalkit.dataset.split import Split
from evalkit.dataset.split_names import TEST, TRAIN, VAL, split_named_in
from evalkit.io.samples.subset import listed_images

SPLIT_COLUMNS = ("split", "subset", "set", "partition")
VOC_LISTS = os.path.join(os.pardir, "ImageSets", "Main")  # from its folder of annotations


def listed_splits(whole: Split) -> list[Split]:
    """The splits that the ground truth divides its images into. There are none if it does not."""
    members = _by_voc_lists(whole) if whole.source.kind == "folder" else _by_column(whole)
    return [whole.part(name, np.array(images)) for name, images in members.items()]


def _by_voc_lists(whole: Split) -> dict[str, list[int]]:
    members = {}
    for name in (TRAIN, VAL, TEST):
        path = os.path.join(whole.source.path, VOC_LISTS, f"{name}.txt")
        if os.path.isfile(path) and os.path.getsize(path):
            members[name] = listed_images(whole.source.at(path), whole.ids, whole.files)
    return members


def _by_column(whole: Split) -> dict[str, list[int]]:
    values = values_in_own_table(whole, SPLIT_COLUMNS)
    members = defaultdict(list)
    for image, of_image in enumerate(values or ()):
        for value in sorted(of_image or {"unassigned"}):
            members[split_named_in(value) or value].append(image)
    if not any(map(split_named_in, members)):
        return {}
    return members
