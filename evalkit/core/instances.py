"""Objects and detections as columns, joined to one table of images and one of classes."""

import numpy as np
from msgspec import Struct

from evalkit.core.classes import Classes, Id
from evalkit.core.masks import Masks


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
    masks: Masks | None = None

    def __len__(self) -> int:
        return len(self.image)

    def box_of(self, row: int) -> list[float]:
        if self.masks is None:
            return self.box[row].tolist()
        from pycocotools.mask import toBbox

        return toBbox(self.masks.encoded(np.array([row])))[0].tolist()

    def select(self, keep: np.ndarray) -> "Instances":
        """The rows where `keep` is true."""
        if keep.all():
            return self
        return Instances(
            self.image[keep],
            self.label[keep],
            self.box[keep],
            self.area[keep],
            None if self.score is None else self.score[keep],
            None if self.crowd is None else self.crowd[keep],
            None if self.masks is None else self.masks.select(keep),
        )


class Scenes(Struct, frozen=True):
    """Everything that an instance evaluation reads."""

    images: Images
    classes: Classes
    objects: Instances
    detections: Instances
    sized: bool = True  # whether areas are in real pixels
