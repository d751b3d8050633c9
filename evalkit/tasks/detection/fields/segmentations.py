"""Masks: COCO's polygons and run lengths, or an array of pixels for each object."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

from evalkit.compute.arrays import even_blocks
from evalkit.io.fields import FieldError
from evalkit.tasks.detection.catalog import ShapeField
from evalkit.tasks.detection.data.raw import NumberLists, RawAnnotations, SegmentationChunk
from evalkit.tasks.detection.fields.arrays import ImageArrays
from evalkit.tasks.detection.fields.base import FieldReader, ScannedShapes, lacking
from evalkit.tasks.detection.fields.records import MASKS_PER_CHUNK, segmentation_chunks
from evalkit.tasks.detection.settings.box_conventions import BoxFormat


class SegmentationReader(FieldReader):
    """It stores each mask as JSON text, in `RawAnnotations.segmentations`."""

    def __init__(self, field: ShapeField, is_truth: bool) -> None:
        super().__init__(field, is_truth)
        self._segmentations: list[Any] = []

    def add_record(self, record: dict[str, Any]) -> None:
        self._segmentations.append(record.get("segmentation"))

    def add_entry(self, entry: ImageArrays, count: int, path: str) -> int:
        from evalkit.tasks.detection.data.dense_masks import encoded_masks, stacked_masks

        masks = entry.get("masks")
        if masks is None:
            masks = [None] * count
        elif not isinstance(masks, list) or not all(isinstance(mask, dict) for mask in masks):
            masks = encoded_masks(stacked_masks(masks, path))
        self._segmentations += masks
        return len(masks)

    def store(self, raw: RawAnnotations) -> None:
        raw.segmentations = segmentation_chunks(self._segmentations)

    def store_scanned(self, raw: RawAnnotations, columns: ScannedShapes) -> None:
        raw.segmentations = [SegmentationChunk(*chunk) for chunk in columns.segmentations]

    def store_columns(self, raw: RawAnnotations, shapes: Mapping[str, NumberLists]) -> None:
        values, length = shapes.get("segmentation") or lacking(raw)
        bounds = np.append([0], length.cumsum())
        raw.segmentations = [
            _polygon_chunk(values, bounds[block.start : block.stop + 1])
            for block in even_blocks(len(length), MASKS_PER_CHUNK)
        ]

    def kept(self, entry: ImageArrays, box_format: BoxFormat, name: str) -> dict[str, Any]:
        from evalkit.io.batches import is_tensor
        from evalkit.tasks.detection.data.dense_masks import RunMasks, stacked_masks

        masks = entry["masks"]
        if not len(masks) or (isinstance(masks, Sequence) and isinstance(masks[0], Mapping)):
            return {"masks": list(map(dict, masks))}
        try:
            pixels: np.ndarray = masks.detach() if is_tensor(masks) else stacked_masks(masks, name)
            return {"masks": RunMasks.of(pixels)}
        except FieldError as error:
            raise error.at(name) from None


def _polygon_chunk(values: np.ndarray, bounds: np.ndarray) -> SegmentationChunk:
    """The JSON of the polygons that lie between these bounds. An empty one is null."""
    numbers = values[bounds[0] : bounds[-1]].tolist()
    spans = pairwise((bounds - bounds[0]).tolist())
    polygons = ([numbers[start:stop]] if start < stop else None for start, stop in spans)
    return SegmentationChunk.of(list(map(msgspec.json.encode, polygons)))
