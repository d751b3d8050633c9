"""Giving each image to one rank, and moving its detections there."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from evalkit.compute.ranks import Ranks
from evalkit.tasks.detection.data.instances import Instances
from evalkit.tasks.detection.data.masks import RleMasks


class DetectionRows(NamedTuple):
    """Every detection that was read, also those that are not scored."""

    detections: Instances
    written_box: np.ndarray
    category: np.ndarray  # the codes of its id column
    scored: np.ndarray
    position: np.ndarray | None = None  # among the rows of all ranks. None if there is one rank

    def take(self, rows: np.ndarray) -> "DetectionRows":
        detections, box = self.detections.take(rows), self.written_box
        box = detections.box if box is self.detections.box else box.take(rows, axis=0)
        position = None if self.position is None else self.position[rows]
        return DetectionRows(detections, box, self.category[rows], self.scored[rows], position)

    def packed(self) -> "DetectionRows":
        """To be sent to another rank."""
        if not isinstance(masks := self.detections.shapes, RleMasks):
            return self
        return self._replace(detections=replace(self.detections, shapes=masks.packed()))

    @classmethod
    def joined(cls, parts: Sequence["DetectionRows"]) -> "DetectionRows":
        """In the order of the files."""
        if len(parts := [part for part in parts if len(part.scored)] or parts[:1]) == 1:
            return parts[0]
        sides = [part.detections for part in parts]
        names = "image", "label", "box", "area", "score"
        columns: list[Any] = [np.concatenate([getattr(s, name) for s in sides]) for name in names]
        shapes = [side.shapes for side in sides]
        join = RleMasks.joined if isinstance(shapes[0], RleMasks) else np.concatenate
        detections = replace(
            Instances(*columns), shapes=None if shapes[0] is None else join(shapes)
        )
        box = detections.box
        if any(part.written_box is not part.detections.box for part in parts):
            box = np.concatenate([part.written_box for part in parts])
        others = zip(*(part[2:] for part in parts), strict=True)
        category, scored, position = map(np.concatenate, others)
        whole = cls(detections, box, category, scored, position)
        is_in_order = (position[1:] > position[:-1]).all()
        return whole if is_in_order else whole.take(position.argsort(kind="stable"))


def to_owners(rows: DetectionRows, images: int, ranks: Ranks) -> tuple[DetectionRows, np.ndarray]:
    """This rank's rows afterwards, and (images,) whether it owns each.

    An image stays with the rank that has read it. If several have, or if some rank has read
    nothing, the images are dealt out in turn.
    """
    image = rows.detections.image
    has_rows = np.zeros(images + 1, bool)
    has_rows[image] = True
    has_rows = has_rows[:-1]  # the last is for unknown images, which are -1
    own = np.stack([has_rows, has_rows * ranks.rank]).astype(np.int32)
    readers, reader = ranks.total("readers", own)
    stays = (readers == 1) & all(ranks.gather("has rows", bool(len(image))))
    owner = np.where(stays, reader, np.arange(images) % ranks.size)
    if (stays | (readers == 0)).all():
        return rows, owner == ranks.rank
    due = np.where(image >= 0, owner[image], ranks.rank)
    parts = [rows.take(np.flatnonzero(due == rank)) for rank in range(ranks.size)]
    parts = [part if rank == ranks.rank else part.packed() for rank, part in enumerate(parts)]
    return DetectionRows.joined(ranks.deal("detections", parts)), owner == ranks.rank
