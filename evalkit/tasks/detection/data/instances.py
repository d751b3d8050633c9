"""Objects and detections as columns, joined to one table of images and one of classes."""

from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple, replace

from evalkit.compute.ranks import ALONE, Ranks
from evalkit.io.classes.table import Classes
from evalkit.io.fields import Id


class Images(Struct, frozen=True):
    """In ascending id order, which is the order that breaks ties between scores."""

    ids: list[Id]
    file_names: list[str | None]
    size: np.ndarray  # (images, 2) height and width; 0 where the truth does not say

    def __len__(self) -> int:
        return len(self.ids)


class Instances(Struct, frozen=True):
    """One row for each object or detection, in file order."""

    image: np.ndarray  # (n,) position in Images
    label: np.ndarray  # (n,) position in Classes
    box: np.ndarray  # (n, 4) x, y, width, height in pixels; meaningless when masks are compared
    area: np.ndarray  # (n,) what decides the size range
    score: np.ndarray | None = None  # (n,) for detections
    crowd: np.ndarray | None = None  # (n,) for objects
    shapes: Any = None  # the geometry's own, a row for each: an array, or anything with `select`
    flags: dict[str, np.ndarray] | None = None  # (n,) for objects: ignore, difficult, unlabelled
    # These are set by the protocol.
    optional: np.ndarray | None = None  # (n,) if left unmatched, it is neither missed nor false
    # (n,) the rank that the caps apply to, if not the place in image and class
    rank: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.image)

    def select(self, keep: np.ndarray) -> "Instances":
        """The rows where `keep` is true."""
        if keep.all():
            return self
        return self.take(np.flatnonzero(keep))

    def take(self, rows: np.ndarray) -> "Instances":
        def kept(column: Any) -> Any:
            if isinstance(column, dict):
                return {name: kept(flags) for name, flags in column.items()}
            if hasattr(column, "select"):
                return column.select(rows)
            return None if column is None else column.take(rows, axis=0)

        return Instances(*map(kept, astuple(self)))


class FederatedLabels(NamedTuple):
    """What LVIS says beyond its objects. Pairs are (n, 2) positions of an image and a class."""

    negative: np.ndarray  # checked, and absent
    partial: np.ndarray  # present, and not all labelled
    frequency: np.ndarray  # (classes,) position in FREQUENCIES


class DetectionData(Struct, frozen=True):
    """Everything that an instance evaluation reads."""

    images: Images
    classes: Classes
    objects: Instances
    detections: Instances
    sized: bool = True  # whether areas are in real pixels
    federation: FederatedLabels | None = None
    # Each rank has all objects, and the detections of the images that it owns.
    ranks: Ranks = ALONE
    owned: np.ndarray | None = None  # (images,) None if it owns all
    stray_ids: frozenset[Id] = frozenset()  # of the last classes, which only the predictions have

    @property
    def true_classes(self) -> Classes:
        """The classes of the ground truth, which are the same for every model."""
        return self.classes.select(
            [n for n, class_id in enumerate(self.classes.ids) if class_id not in self.stray_ids]
        )

    def detection_count(self) -> int:
        return self.ranks.count("detections", len(self.detections))

    def images_with_detections(self) -> np.ndarray:
        """(images,) booleans."""
        has_any = np.zeros(len(self.images), np.uint8)
        has_any[self.detections.image] = 1
        return self.ranks.total("images with detections", has_any) > 0

    def score_range(self) -> tuple[float, float]:
        assert self.detections.score is not None
        return self.ranks.extent("scores", self.detections.score)

    def only_images(self, kept: np.ndarray) -> "DetectionData":
        """The data of the images at these ascending positions."""

        def within(side: Instances) -> Instances:
            image = positions_in(kept, side.image)
            return replace(side, image=image).select(image >= 0)

        def pairs_within(pairs: np.ndarray) -> np.ndarray:
            image = positions_in(kept, pairs[:, 0])
            return np.column_stack([image, pairs[:, 1]])[image >= 0]

        ids, names, size = astuple(self.images)
        labels = self.federation
        return replace(
            self,
            images=Images([ids[n] for n in kept], [names[n] for n in kept], size[kept]),
            objects=within(self.objects),
            detections=within(self.detections),
            owned=None if self.owned is None else self.owned[kept],
            federation=labels
            and FederatedLabels(
                pairs_within(labels.negative), pairs_within(labels.partial), labels.frequency
            ),
        )


def positions_in(kept: np.ndarray, image: np.ndarray) -> np.ndarray:
    """The position of each value in the ascending `kept`, or -1 if it is not there."""
    return np.where(np.isin(image, kept), kept.searchsorted(image), -1)
