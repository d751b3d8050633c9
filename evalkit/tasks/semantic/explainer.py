"""The worst label maps, and the largest regions that were taken for another class."""

from typing import Any

import numpy as np

from evalkit.analysis.explainer import (
    TRUSTED_RECALL,
    ErrorAnalysis,
    ListedRows,
    WithoutScores,
    by_class_table,
    example_table,
    mistake_tables,
    ranked,
)
from evalkit.compute.backend import NumpyBackend
from evalkit.compute.rates import ratio
from evalkit.errors import InputError
from evalkit.maps.counting import label_pair
from evalkit.report.data import Column, count_column, text_column
from evalkit.report.overlays import PREDICTION, TRUTH, Overlay, OverlayPanel, OverlayShape
from evalkit.tasks.semantic.data import LabelMaps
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

    def __init__(self, maps: LabelMaps, outcomes: PixelOutcomes, resize: bool) -> None:
        self.maps = maps
        self.outcomes = outcomes
        self.resize = resize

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
        return ErrorAnalysis([*tables, worst_table], worst.tolist(), by_class)

    def overlay(self, sample: int) -> Overlay:
        if self.maps.volumes:
            raise InputError("the gallery shows images, not volumes.", fix="Leave --images out.")
        stored_true, stored_pred = label_pair(NumpyBackend(), *self.maps.load(sample), self.resize)
        true = self.outcomes.truth_reading.translate(stored_true)
        predicted = self.outcomes.pred_reading.translate(stored_pred)
        is_wrong = (true != predicted) & ~np.isin(true, self.outcomes.ignored)
        wrong_region = np.where(is_wrong, 0, -1).astype(np.int8)
        panels = [
            self._panel(TRUTH, true),
            self._panel(PREDICTION, predicted),
            OverlayPanel("Wrong pixels", [OverlayShape("", "wrong")], wrong_region),
        ]
        return Overlay(panels, true.shape)

    def _panel(self, title: str, labels: np.ndarray) -> OverlayPanel:
        classes = self.outcomes.classes
        present = np.intersect1d(labels, np.array(classes.ids)[self.outcomes.scored])
        regions = np.where(np.isin(labels, present), present.searchsorted(labels), -1)
        positions = [classes.ids.index(value) for value in present.tolist()]
        shapes = [OverlayShape(classes.names[n], n) for n in positions]
        return OverlayPanel(title, shapes, regions.astype(np.int32))


def _recall_in_other_images(entries: ClassEntries, region: np.ndarray) -> np.ndarray:
    """For each entry, the recall of its true class outside its own region."""

    def total_elsewhere(pixels: np.ndarray) -> np.ndarray:
        of_class = np.bincount(entries.true, pixels)[entries.true]
        return of_class - np.bincount(region, pixels)[region]

    right_pixels = entries.pixels * (entries.true == entries.predicted)
    return ratio(total_elsewhere(right_pixels), total_elsewhere(entries.pixels), 0.0)
