"""The images and labels of all splits in one set of columns, with the classes joined by name."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from evalkit.dataset.split import Split
from evalkit.dataset.split_names import is_training
from evalkit.io.classes.table import Classes
from evalkit.io.names import class_keys


class PooledSplits:
    """An image is a position among those of all splits, and a label likewise."""

    def __init__(self, splits: Sequence[Split], groups: list[str] | None = None) -> None:
        """`groups` has the group of each image, if some belong together."""
        self.splits = splits
        self.groups = groups
        sizes = [len(split) for split in splits]
        self.starts = np.cumsum([0, *sizes])
        self.split = np.repeat(np.arange(len(splits)), sizes)  # of each image
        self.files = [_as_unicode(file) for split in splits for file in split.files]
        self.paths = [path for split in splits for path in split.paths]
        self.stated_size = np.concatenate([split.stated_size for split in splits])
        self.is_training = np.repeat([is_training(split.name) for split in splits], sizes)
        self.is_labelled = np.repeat([split.labels is not None for split in splits], sizes)
        self._pool_labels()

    def __len__(self) -> int:
        return len(self.files)

    def _pool_labels(self) -> None:
        names: list[str] = []
        position_of: dict[str, int] = {}
        images = [np.zeros(0, np.int64)]
        labels = [np.zeros(0, np.int64)]
        boxes = [np.zeros((0, 4))]
        for split, start in zip(self.splits, self.starts, strict=False):
            if split.labels is None:
                continue
            keys = class_keys(split.labels.classes.names)
            for key, name in zip(keys, split.labels.classes.names, strict=True):
                if key not in position_of:
                    position_of[key] = len(names)
                    names.append(name)
            positions = np.array([position_of[key] for key in keys], np.int64)
            images.append(start + split.labels.image)
            labels.append(positions[split.labels.label])
            box = split.labels.box
            boxes.append(np.full((len(split.labels.image), 4), np.nan) if box is None else box)
        self.classes = Classes(list(range(len(names))), names)
        self.image = np.concatenate(images)  # of each label
        self.label = np.concatenate(labels)  # its position in `classes`
        self.box = np.concatenate(boxes)  # xywh; NaN if it is no object

    @property
    def has_boxes(self) -> bool:
        """Whether any split is of objects."""
        return any(split.labels and split.labels.box is not None for split in self.splits)

    def split_of(self, image: int) -> Split:
        """The split that an image lies in."""
        return self.splits[self.split[image]]

    def labels_of(self, image: int) -> np.ndarray:
        """The positions of an image's labels."""
        order, starts = self._labels_by_image
        return order[starts[image] : starts[image + 1]]

    def coco_fields(self, label: int) -> dict[str, object]:
        """What COCO would say of one label besides its box."""
        split = self.split[self.image[label]]
        labels = self.splits[split].labels
        assert labels is not None
        return labels.coco_fields(int(labels.row[label - self._first_labels[split]]))

    @cached_property
    def _first_labels(self) -> np.ndarray:
        return self.split[self.image].searchsorted(np.arange(len(self.splits)))

    @cached_property
    def _labels_by_image(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(self.image, kind="stable")
        return order, self.image[order].searchsorted(np.arange(len(self) + 1))


def _as_unicode(file: str) -> str:
    """A file name may have bytes that are no text, and a report could not hold those."""
    return file.encode(errors="backslashreplace").decode()
