"""Objects and detections as columns, joined to one table of images and one of classes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple, replace

from evalkit.compute.ranks import ALONE, Ranks
from evalkit.io.classes.table import Classes
from evalkit.io.fields import Id


class Images(Struct, frozen=True):
    """The images in ascending id order, which is the order that breaks ties between scores."""

    ids: list[Id]
    file_names: list[str | None]
    size: np.ndarray  # (images, 2) height and width; 0 where the truth does not say

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, positions: np.ndarray) -> "Images":
        """The images at these ascending positions."""
        ids = [self.ids[n] for n in positions]
        file_names = [self.file_names[n] for n in positions]
        return Images(ids, file_names, self.size[positions])


class Instances(Struct, frozen=True):
    """One row for each object or detection, in file order."""

    image: np.ndarray  # (n,) position in Images
    label: np.ndarray  # (n,) position in Classes
    box: np.ndarray  # (n, 4) x, y, width, height in pixels; meaningless when masks are compared
    area: np.ndarray  # (n,) what decides the size range
    score: np.ndarray | None = None  # (n,) for detections
    crowd: np.ndarray | None = None  # (n,) for objects
    # The geometry's shapes, with a row for each: an array, or an object that has `select`,
    # `packed` and `joined`. None if the boxes are the shapes.
    shapes: Any = None
    flags: dict[str, np.ndarray] | None = None  # (n,) for objects: ignore, difficult, unlabelled
    # The protocol sets the last two.
    optional: np.ndarray | None = None  # (n,) if left unmatched, it is neither missed nor false
    rank: np.ndarray | None = None  # (n,) what caps apply to, if not the place in image and class

    def __len__(self) -> int:
        return len(self.image)

    def select(self, keep: np.ndarray) -> "Instances":
        """The rows where `keep` is true."""
        if keep.all():
            return self
        return self.take(np.flatnonzero(keep))

    def take(self, rows: np.ndarray) -> "Instances":
        """The rows at these positions."""
        return Instances(*(_rows_of(column, rows) for column in astuple(self)))

    def packed(self) -> "Instances":
        """The same rows without the unused memory of their shapes, to be sent to another rank."""
        if self.shapes is None or isinstance(self.shapes, np.ndarray):
            return self
        return replace(self, shapes=self.shapes.packed())


def _rows_of(column: Any, rows: np.ndarray) -> Any:
    if column is None:
        return None
    if isinstance(column, dict):
        return {name: _rows_of(flags, rows) for name, flags in column.items()}
    if isinstance(column, np.ndarray):
        return column.take(rows, axis=0)
    return column.select(rows)


def joined_detections(parts: Sequence[Instances]) -> Instances:
    """The detections of all parts, in their order. No protocol has been applied to them yet."""

    def joined(name: str) -> Any:
        columns = [getattr(part, name) for part in parts]
        if columns[0] is None:
            return None
        if isinstance(columns[0], np.ndarray):
            return np.concatenate(columns)
        return type(columns[0]).joined(columns)

    return Instances(
        joined("image"),
        joined("label"),
        joined("box"),
        joined("area"),
        score=joined("score"),
        shapes=joined("shapes"),
    )


class FederatedLabels(NamedTuple):
    """What LVIS says beyond its objects. Pairs are (n, 2) positions of an image and a class."""

    negative: np.ndarray  # the image was checked for the class, and has none of it
    partial: np.ndarray  # the image has objects of the class, and not all are labelled
    frequency: np.ndarray  # (classes,) position in FREQUENCIES

    def only_images(self, kept: np.ndarray) -> "FederatedLabels":
        """The labels of the images at these ascending positions."""

        def within(pairs: np.ndarray) -> np.ndarray:
            image = positions_in(kept, pairs[:, 0])
            return np.column_stack([image, pairs[:, 1]])[image >= 0]

        return FederatedLabels(within(self.negative), within(self.partial), self.frequency)


class DetectionData(Struct, frozen=True):
    """Everything that an instance evaluation reads.

    Each rank has all objects, and the detections of the images that it owns.
    """

    images: Images
    classes: Classes
    objects: Instances
    detections: Instances
    sized: bool = True  # whether areas are in real pixels
    federation: FederatedLabels | None = None
    ranks: Ranks = ALONE
    owned: np.ndarray | None = None  # (images,) whether this rank owns each; None if it owns all
    stray_ids: frozenset[Id] = frozenset()  # of the last classes, which only the predictions have

    @property
    def true_classes(self) -> Classes:
        """The classes of the ground truth, which are the same for every model."""
        return self.classes.select(
            [n for n, class_id in enumerate(self.classes.ids) if class_id not in self.stray_ids]
        )

    def has_detections(self) -> np.ndarray:
        """(images,) whether this rank has a detection on each image."""
        has_any = np.zeros(len(self.images), bool)
        has_any[self.detections.image] = True
        return has_any

    def only_images(self, kept: np.ndarray) -> "DetectionData":
        """The data of the images at these ascending positions."""

        def within(instances: Instances) -> Instances:
            image = positions_in(kept, instances.image)
            return replace(instances, image=image).select(image >= 0)

        return replace(
            self,
            images=self.images.take(kept),
            objects=within(self.objects),
            detections=within(self.detections),
            owned=None if self.owned is None else self.owned[kept],
            federation=self.federation and self.federation.only_images(kept),
        )


def positions_in(kept: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The position of each value in the ascending `kept`, or -1 if it is not there."""
    return np.where(np.isin(values, kept), kept.searchsorted(values), -1)
