"""Other formats are rewritten as COCO records, so that they share COCO's checks and its join."""

from typing import Any

from evalkit.tasks.detection.data.raw import RawAnnotations
from evalkit.tasks.detection.formats.base import Shape
from evalkit.tasks.detection.formats.coco_records import read_records


class Records:
    def __init__(self, path: str, truth: bool, shape: Shape) -> None:
        self.path, self.truth, self.shape = path, truth, shape
        self._items: list[dict[str, Any]] = []
        self._origins: list[tuple[str, str]] = []

    def add(self, file: str, place: str, **fields: Any) -> None:
        self._items.append(fields)
        self._origins.append((file, place))

    def raw(self) -> RawAnnotations:
        return read_records(self._items, self.path, self.truth, self.shape, self._origins)
