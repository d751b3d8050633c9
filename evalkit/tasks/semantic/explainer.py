"""The worst label maps, and the largest regions that were taken for another class."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from evalkit.analysis.explainer import (
    TRUSTED_RECALL,
    ErrorAnalysis,
    Gallery,
    ListedRows,
    WithoutScores,
    by_class_table,
    example_table,
    mistake_tables,
    ranked,
)
from evalkit.analysis.samples import SampleKeys
from evalkit.compute.rates import ratio
from evalkit.errors import InputError
from evalkit.report.data import Column, count_column, text_column
from evalkit.report.overlays import Overlay
from evalkit.tasks.semantic.data import LabelMaps
from evalkit.tasks.semantic.gallery.overlays import DrawnCase, MapOverlays
from evalkit.tasks.semantic.measures.catalog import AnyMeasure
from evalkit.tasks.semantic.outcomes import ClassEntries, PixelOutcomes

# A label is in doubt if one mistake takes this share of its class in the image,
WHOLE_SHARE = 0.9
LEAST_SHARE = 0.005  # and at least this share of the image
COLUMNS = [
    text_column("image", "Image"),
    text_column("truth", "Truth"),
    text_column("predicted", "Predicted"),
    count_column("pixels", "Pixels"),
    Column("share", "Of the class there", better="lower"),
]
WORST_COLUMNS = [
    text_column("image", "Image"),
    count_column("pixels", "Wrong pixels"),
    Column("share", "Share", better="lower"),
]
SUSPECT_NOTE = (
    "In these images nearly all of a class is predicted as one other class, though the model "
    "usually gets it right. Look at them before changing any label."
)


class MapExplainer(WithoutScores):
    """It explains label maps by their regions. A region is one true class in one image."""

    def __init__(
        self,
        maps: LabelMaps,
        outcomes: PixelOutcomes,
        resize: bool,
        measures: Sequence[AnyMeasure] = (),
    ) -> None:
        self.maps = maps
        self.outcomes = outcomes
        self.resize = resize
        # The measure whose misses lead the gallery, as its metrics lead the report.
        self.counting = next((each for each in reversed(measures) if each.mistakes()), None)

    def errors(self) -> ErrorAnalysis:
        classes = self.outcomes.classes
        images = self.maps.images
        entries = self.outcomes.entries()
        image, true, predicted, pixels = entries
        is_wrong = true != predicted
        _, region = np.unique(image * len(classes) + true, return_inverse=True)
        region_pixels = np.bincount(region, pixels)[region]
        image_pixels = np.bincount(image, pixels, len(images))

        largest = ranked(pixels, np.flatnonzero(is_wrong))
        is_doubtful = pixels >= WHOLE_SHARE * region_pixels
        is_doubtful &= pixels >= LEAST_SHARE * image_pixels[image]
        is_doubtful &= _recall_in_other_images(entries, region) >= TRUSTED_RECALL
        suspects = largest[is_doubtful[largest]]

        wrong_pixels = np.bincount(image, pixels * is_wrong, len(images))
        wrong_share = ratio(wrong_pixels, image_pixels, 0.0)
        worst = ranked(wrong_share, np.flatnonzero(wrong_pixels))

        def mistake_row(entry: int) -> dict[str, Any]:
            return {
                "image": images[image[entry]],
                "truth": classes.names[true[entry]],
                "predicted": classes.names[predicted[entry]],
                "pixels": int(pixels[entry]),
                "share": float(pixels[entry] / region_pixels[entry]),
            }

        def image_row(number: int) -> dict[str, Any]:
            return {
                "image": images[number],
                "pixels": int(wrong_pixels[number]),
                "share": float(wrong_share[number]),
            }

        tables = mistake_tables(
            "Largest mistakes",
            COLUMNS,
            ListedRows.of(largest, mistake_row),
            ListedRows.of(suspects, mistake_row),
            SUSPECT_NOTE,
        )
        worst_rows = ListedRows.of(worst, image_row)
        worst_table = example_table("worst_examples", "Worst images", WORST_COLUMNS, worst_rows)
        by_class = by_class_table(COLUMNS, classes.ids, largest, [true, predicted], mistake_row)
        pictured = self._for_gallery(wrong_share)
        gallery = None
        if self.maps.volumes and not self.maps.counts:  # an accumulator has kept no pixels
            gallery = partial(self._volume_gallery, pictured)
        return ErrorAnalysis([*tables, worst_table], pictured, by_class, gallery=gallery)

    def overlay(self, sample: int) -> Overlay:
        if self.maps.volumes:  # a slice does not belong over a picture file
            raise InputError("this gallery shows images, not volumes.", fix="Leave --images out.")
        return self._draw(sample).overlay

    def _draw(self, case: int) -> DrawnCase:
        overlays = MapOverlays(self.maps, self.outcomes, self.resize)
        if self.counting is None:
            return overlays.draw(case, [], "")
        structures = self.counting.structures.of_image(case)
        marks = [mark for structure in structures for mark in self.counting.marks(structure)]
        marks.sort(key=lambda mark: (not mark.is_missed, -mark.size))
        missed, false = self._mistakes_by_case
        return overlays.draw(case, marks, f"{missed[case]:,} missed, {false[case]:,} false")

    @cached_property
    def _mistakes_by_case(self) -> np.ndarray:
        """A row with what each case misses, and one with what is false. Both may be all 0."""
        by_case = np.zeros((2, len(self.maps.images)), np.int64)
        if self.counting is not None:
            for totals, mistakes in zip(by_case, self.counting.mistakes() or (), strict=True):
                np.add.at(totals, self.counting.structures.image, mistakes)
        return by_case

    def _for_gallery(self, wrong_share: np.ndarray) -> list[int]:
        """The cases with mistakes: first by misses, then by what is false, then by wrong pixels."""
        missed, false = self._mistakes_by_case
        order = np.lexsort((-wrong_share, -false, -missed))
        return order[(missed + false + wrong_share)[order] > 0].tolist()

    def _volume_gallery(self, worst: list[int], keys: SampleKeys, folder: str | None) -> Gallery:
        from evalkit.tasks.semantic.gallery.volumes import volume_gallery  # it loads Pillow

        return volume_gallery(self._draw, worst, keys, folder)


def _recall_in_other_images(entries: ClassEntries, region: np.ndarray) -> np.ndarray:
    """For each entry, the recall of its true class outside its own region."""

    def total_elsewhere(pixels: np.ndarray) -> np.ndarray:
        of_class = np.bincount(entries.true, pixels)[entries.true]
        return of_class - np.bincount(region, pixels)[region]

    right_pixels = entries.pixels * (entries.true == entries.predicted)
    return ratio(total_elsewhere(right_pixels), total_elsewhere(entries.pixels), 0.0)
