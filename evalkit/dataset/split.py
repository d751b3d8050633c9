"""One split of a data set, in the same form whichever task's reader has read it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from evalkit.io.classes.table import Classes
from evalkit.io.fields import Id
from evalkit.io.source import Source
from evalkit.warning_codes import ReportWarning

CocoFields = dict[str, Any]


class SplitLabels(Struct, frozen=True, kw_only=True):
    """A row for each label: an object, an image's class, or a class's region in a label map."""

    noun: str  # what a row is
    classes: Classes
    image: np.ndarray  # (n,) position in the split
    label: np.ndarray  # (n,) position in `classes`
    row: np.ndarray  # (n,) position among the labels as they were read
    box: np.ndarray | None = None  # (n, 4) xywh, for objects
    in_pixels: bool = True  # false if the boxes are fractions of images whose size is unknown
    # What COCO would say of a `row` besides its box, such as its mask.
    coco_fields: Callable[[int], CocoFields] = lambda row: {}

    def of_images(self, images: np.ndarray) -> "SplitLabels":
        """The labels of the images at these ascending positions."""
        kept = np.isin(self.image, images)
        return replace(
            self,
            image=images.searchsorted(self.image[kept]),
            label=self.label[kept],
            row=self.row[kept],
            box=None if self.box is None else self.box[kept],
        )


class Split(Struct, frozen=True, kw_only=True):
    """The images of a split, and their labels."""

    name: str
    read_as: str  # its format, in words
    source: Source
    ids: list[Id]
    files: list[str]  # what the ground truth calls each image
    paths: list[str | None]  # of the pictures; None for one that was not found
    stated_size: np.ndarray  # (images, 2) height and width; 0 where the ground truth does not say
    labels: SplitLabels | None
    warnings: Sequence[ReportWarning] = ()

    def __len__(self) -> int:
        return len(self.files)

    def part(self, name: str, images: np.ndarray) -> "Split":
        """The split of the images at these ascending positions."""
        positions = images.tolist()
        return replace(
            self,
            name=name,
            ids=[self.ids[n] for n in positions],
            files=[self.files[n] for n in positions],
            paths=[self.paths[n] for n in positions],
            stated_size=self.stated_size[images],
            labels=self.labels and self.labels.of_images(images),
        )


def unknown_sizes(images: int) -> np.ndarray:
    """The `stated_size` of a ground truth that states none."""
    return np.zeros((images, 2), np.int64)
