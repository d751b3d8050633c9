"""Recognising and reading a table of boxes. pyarrow is loaded only to read one."""

import re
from typing import ClassVar

import numpy as np

from evalkit.compute.score_kinds import reaching_thresholds
from evalkit.io.entries import ImageEntry
from evalkit.io.kinds import TABLE_KINDS, Kind
from evalkit.io.source import Source
from evalkit.tasks.detection.catalog import BOX, CORNERS, SEGMENTATION
from evalkit.tasks.detection.data.raw import NOMINAL_SIZE, RawAnnotations
from evalkit.tasks.detection.formats import headings
from evalkit.tasks.detection.formats.base import Format
from evalkit.tasks.detection.formats.headings import heading_key
from evalkit.tasks.detection.formats.image_folder import with_image_folder
from evalkit.tasks.detection.settings.field_list import FieldList

HEADING_CELLS = 400  # titles may come before the header, but not this many cells


class TableFormat(Format):
    """A row is an object. Its columns are known by their headings."""

    title = "a table of boxes"
    kinds: ClassVar[tuple[Kind, ...]] = (*TABLE_KINDS, "memory")
    fields = (BOX, SEGMENTATION, CORNERS)
    uses = ("images",)
    lists_empty_images = False

    @classmethod
    def recognises(cls, source: Source) -> bool:
        """A text file is recognised by the names of its columns."""
        if source.kind == "memory":
            return hasattr(source.value, "columns") and hasattr(source.value, "items")
        if source.kind not in ("text", "json"):
            return True
        cells = re.findall(r'[^,;|\t"\r\n]*[^\W\d][^,;|\t"\r\n]*', source.head)[:HEADING_CELLS]
        first_words = source.head.partition("\n")[0].split()
        keys = set(map(heading_key, {*cells, *first_words}))
        if keys & headings.KAGGLE.keys():
            return True
        has_lists = keys & {*headings.PACKED, *headings.POLYGON}
        has_boxes = has_lists or any(keys >= set(names) for names, _ in headings.BOXES)
        return bool(has_boxes and keys & set(headings.IMAGE))

    def read(self, truth: RawAnnotations | None) -> RawAnnotations:
        raw = self.read_table(None)
        return self.in_pixels(raw) if truth is None else raw

    def read_table(self, fields: FieldList | None) -> RawAnnotations:
        """The source's rows. `fields` pairs some fields with columns."""
        from evalkit.io.tables import arrow
        from evalkit.io.tables.reader import read_table
        from evalkit.tasks.detection.formats.table.columns import BoxColumns

        table = read_table(self.source, headings.HEADINGS, header=fields is not None)
        raw = BoxColumns(table, fields).raw(self.is_truth, self.field, only_class=None)
        del table
        arrow.release_memory()
        has_typed_columns = self.source.kind in ("parquet", "memory")
        if has_typed_columns and raw.score is not None and _are_float32(raw.score):
            raw.score = reaching_thresholds(raw.score, self.options.matching.score_thresholds)
        return raw

    def in_pixels(self, raw: RawAnnotations) -> RawAnnotations:
        """True boxes that all lie between 0 and 1 are fractions, as in Open Images."""
        if not len(raw) or not np.abs(raw.box).max() <= 1:
            return raw
        if not self.field.reads("bbox"):
            fix = "Multiply them by the width and height of their images."
            raise raw.error(0, f"its {self.field.noun} are fractions of the image.", fix)
        raw.images = with_image_folder(raw, self.options.images, adds_images=True)
        is_sized = all(image.width and image.height for image in raw.images)
        if not is_sized:
            raw.images = [ImageEntry(image.id, image.name, *NOMINAL_SIZE) for image in raw.images]
        scale_of = {image.id: (image.width, image.height) * 2 for image in raw.images}
        scales = np.array([scale_of[image] for image in raw.image.values])
        raw.box = raw.box * scales[raw.image.codes]
        return raw if is_sized else raw.without_sizes()


def _are_float32(values: np.ndarray) -> bool:
    with np.errstate(over="ignore"):
        return bool((values.astype(np.float32) == values).all())
