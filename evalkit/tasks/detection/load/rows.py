"""The detections of a model as they were read, before any is left out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evalkit.tasks.detection.data.instances import Instances, joined_detections


class DetectionRows(NamedTuple):
    """Every detection that was read, also those that are not scored."""

    detections: Instances
    written_box: np.ndarray  # as in the file. Where no option converts it, it is `detections.box`
    category: np.ndarray  # the codes of the file's id column
    scored: np.ndarray  # whether each is scored
    position: np.ndarray | None = None  # among the rows of all ranks. None if there is one rank

    @property
    def _shares_boxes(self) -> bool:
        return self.written_box is self.detections.box

    def take(self, rows: np.ndarray) -> "DetectionRows":
        """The rows at these positions."""
        detections = self.detections.take(rows)
        written_box = detections.box if self._shares_boxes else self.written_box.take(rows, axis=0)
        position = None if self.position is None else self.position[rows]
        return DetectionRows(
            detections, written_box, self.category[rows], self.scored[rows], position
        )

    def packed(self) -> "DetectionRows":
        """The same rows, made small to be sent to another rank."""
        return self._replace(detections=self.detections.packed())

    @classmethod
    def joined(cls, parts: Sequence["DetectionRows"]) -> "DetectionRows":
        """The rows of several ranks, in the order of the files."""
        filled = [part for part in parts if len(part.scored)]
        if len(filled) < 2:
            return (filled or parts)[0]
        detections = joined_detections([part.detections for part in filled])
        written_box = detections.box
        if not all(part._shares_boxes for part in filled):
            written_box = np.concatenate([part.written_box for part in filled])
        category = np.concatenate([part.category for part in filled])
        scored = np.concatenate([part.scored for part in filled])
        position = np.concatenate([part.position for part in filled])
        whole = cls(detections, written_box, category, scored, position)
        if (position[1:] > position[:-1]).all():
            return whole
        return whole.take(position.argsort(kind="stable"))
