"""Recognising and reading a table of boxes. pyarrow is loaded only to read one."""

import re

import numpy as np
from msgspec.structs import replace

from evalkit.io.entries import ImageEntry
from evalkit.io.kinds import TABLE_KINDS
from evalkit.io.source import Source
from evalkit.tasks.detection.catalog import BOX, SEGMENTATION
from evalkit.tasks.detection.data.raw import NOMINAL_SIZE, RawAnnotations
from evalkit.tasks.detection.fields.row_warnings import repeated_row_warnings
from evalkit.tasks.detection.formats.base import Format
from evalkit.tasks.detection.formats.image_folder import with_image_folder
from evalkit.tasks.detection.formats.table.headings import (
    BOXES,
    HEADINGS,
    IMAGE,
    KAGGLE,
    PACKED,
    POLYGON,
    heading_key,
)


class TableFormat(Format):
    title, kinds, fields = "a table of boxes", (*TABLE_KINDS, "memory"), (BOX, SEGMENTATION)
    uses, lists_empty_images = ("images",), False

    @classmethod
    def recognises(cls, source: Source) -> bool:
        """A text file is recognised by the names of its columns."""
        if source.kind == "memory":
            return hasattr(source.value, "columns") and hasattr(source.value, "items")
        if source.kind not in ("text", "json"):
            return True
        cells = re.split(r'[,;|\t"\r\n]', source.head)
        words = set(map(heading_key, [*cells, *source.head.partition("\n")[0].split()]))
        has_boxes = words & {*PACKED, *POLYGON} or any(words >= set(names) for names, _ in BOXES)
        return bool(words & KAGGLE.keys() or (has_boxes and words & set(IMAGE)))

    def read(self, truth: RawAnnotations | None) -> RawAnnotations:
        from evalkit.io.tables.reader import read_table
        from evalkit.tasks.detection.formats.table.columns import BoxColumns

        columns = BoxColumns(read_table(self.source, HEADINGS))
        raw = columns.raw(truth is None, self.field)
        raw.warnings = [*columns.table.warnings, *repeated_row_warnings(raw)]
        return raw if truth is not None else self._in_pixels(replace(raw, images=columns.images()))

    def _in_pixels(self, raw: RawAnnotations) -> RawAnnotations:
        """True boxes that all lie between 0 and 1 are fractions, as in Open Images."""
        if not len(raw) or not np.abs(raw.box).max() <= 1:
            return raw
        raw.images = with_image_folder(raw, self.options.images, adds_images=True)
        if not (is_sized := all(image.width and image.height for image in raw.images)):
            raw.images = [ImageEntry(image.id, image.name, *NOMINAL_SIZE) for image in raw.images]
        sizes = {image.id: (image.width, image.height) * 2 for image in raw.images}
        raw.box = raw.box * np.array([sizes[image] for image in raw.image.values])[raw.image.codes]
        return raw if is_sized else raw.without_sizes()
