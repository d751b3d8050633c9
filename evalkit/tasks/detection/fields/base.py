"""What the reader of a shape field must do."""

from abc import ABC, abstractmethod
from array import array
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from evalkit.tasks.detection.catalog import ShapeField, load_class
from evalkit.tasks.detection.data.raw import NumberLists, RawAnnotations
from evalkit.tasks.detection.fields.arrays import ImageArrays, copies_of, with_plain_boxes
from evalkit.tasks.detection.settings.box_conventions import BoxFormat
from evalkit.tasks.detection.settings.options import MatchingOptions


class ScannedShapes(Protocol):
    """The columns in which the native scanner gives shapes. `RecordColumns` describes them."""

    points: np.ndarray
    point_count: np.ndarray
    num_keypoints: np.ndarray
    segmentations: list[tuple[bytes | np.ndarray, np.ndarray]]


class FieldReader(ABC):
    """Collects the shapes of one source, from COCO records or from each image's arrays.

    It checks only that they are well-formed, and raises `FieldError` if not. The geometry checks
    what they mean.
    """

    def __init__(self, field: ShapeField, is_truth: bool) -> None:
        self.field = field
        self.is_truth = is_truth

    @abstractmethod
    def add_record(self, record: dict[str, Any]) -> None:
        """Collect the shape of one COCO record."""

    @abstractmethod
    def add_entry(self, entry: ImageArrays, count: int, path: str) -> int:
        """Collect the shapes of an image that has `count` labels, and return how many it has."""

    @abstractmethod
    def store(self, raw: RawAnnotations) -> None:
        """Give `raw` the shapes that were collected."""

    @abstractmethod
    def store_scanned(self, raw: RawAnnotations, columns: ScannedShapes) -> None:
        """Give `raw` the shapes that the native scanner has read."""

    @abstractmethod
    def store_columns(self, raw: RawAnnotations, shapes: Mapping[str, NumberLists]) -> None:
        """Give `raw` its shapes, from those of `ObjectColumns`."""

    def prepared(
        self, entry: ImageArrays, box_format: BoxFormat, options: MatchingOptions, path: str
    ) -> ImageArrays:
        """An image's arrays as `add_entry` takes them, with any boxes in `box_format`."""
        return with_plain_boxes(entry, box_format, path)

    def kept(self, entry: ImageArrays, box_format: BoxFormat, name: str) -> Mapping[str, Any]:
        """Copies of an image's boxes and shapes, which an accumulator keeps on their device."""
        entry = with_plain_boxes(entry, box_format, name)
        return copies_of(entry, {"boxes", self.field.entry_key}, name)


class NumberListReader(FieldReader):
    """The reader of a shape that is a list of numbers. They become `RawAnnotations.numbers`."""

    def __init__(self, field: ShapeField, is_truth: bool) -> None:
        super().__init__(field, is_truth)
        self._values = array("d")
        self._lengths = array("q")

    @abstractmethod
    def numbers_of_record(self, record: dict[str, Any]) -> Sequence[float]:
        """The numbers of a COCO record. There are none if it lacks the shape."""

    @abstractmethod
    def numbers_of_entry(self, entry: ImageArrays, path: str) -> list[list[float]] | None:
        """The numbers of each of an image's objects, or None if the image lacks the shapes."""

    def add_record(self, record: dict[str, Any]) -> None:
        self._add(self.numbers_of_record(record))

    def add_entry(self, entry: ImageArrays, count: int, path: str) -> int:
        shapes = self.numbers_of_entry(entry, path)
        if shapes is None:
            shapes = [[]] * count
        for numbers in shapes:
            self._add(numbers)
        return len(shapes)

    def _add(self, numbers: Sequence[float]) -> None:
        self._values.extend(numbers)
        self._lengths.append(len(numbers))

    def collected(self) -> NumberLists:
        """The numbers of all objects so far."""
        return NumberLists(np.array(self._values), np.array(self._lengths))

    def store(self, raw: RawAnnotations) -> None:
        raw.numbers = self.collected()

    def store_scanned(self, raw: RawAnnotations, columns: ScannedShapes) -> None:
        raw.numbers = NumberLists(columns.points, columns.point_count)

    def store_columns(self, raw: RawAnnotations, shapes: Mapping[str, NumberLists]) -> None:
        present = (shapes[key] for key in self.field.record_keys if key in shapes)
        raw.numbers = next(present, lacking(raw))


def lacking(raw: RawAnnotations) -> NumberLists:
    """The numbers of a shape that no row has."""
    return NumberLists(np.zeros(0), np.zeros(len(raw), np.int64))


def field_reader(field: ShapeField, is_truth: bool) -> FieldReader:
    """A new reader of this field, which has collected nothing yet."""
    return load_class("fields", field.location)(field, is_truth)
