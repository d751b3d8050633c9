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
from evalkit.tasks.semantic.outcomes import PixelOutcomes

WHOLE_SHARE, LEAST_SHARE = 0.9, 0.005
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
    def __init__(self, maps: LabelMaps, outcomes: PixelOutcomes, resize: bool) -> None:
        self.maps, self.outcomes, self.resize = maps, outcomes, resize

    def errors(self) -> ErrorAnalysis:
        outcomes, names = self.outcomes, self.outcomes.classes.names
        image, true, predicted, pixels = outcomes.entries()
        wrong, images = true != predicted, len(self.maps.images)
        _, region = np.unique(image * len(names) + true, return_inverse=True)
        in_region, in_image = (
            np.bincount(region, pixels)[region],
            np.bincount(image, pixels, images),
        )
        recall_elsewhere = ratio(
            np.bincount(true, pixels * ~wrong)[true] - np.bincount(region, pixels * ~wrong)[region],
            np.bincount(true, pixels)[true] - in_region,
            0.0,
        )
        doubtful = (pixels >= WHOLE_SHARE * in_region) & (pixels >= LEAST_SHARE * in_image[image])
        doubtful &= recall_elsewhere >= TRUSTED_RECALL
        largest = ranked(pixels, np.flatnonzero(wrong))
        lost = np.bincount(image, pixels * wrong, images)
        share = ratio(lost, in_image, 0.0)
        worst = ranked(share, np.flatnonzero(lost))

        def mistake(n: int) -> dict[str, Any]:
            return {
                "image": self.maps.images[image[n]],
                "truth": names[true[n]],
                "predicted": names[predicted[n]],
                "pixels": int(pixels[n]),
                "share": float(pixels[n] / in_region[n]),
            }

        def whole(n: int) -> dict[str, Any]:
            return {"image": self.maps.images[n], "pixels": int(lost[n]), "share": float(share[n])}

        tables = [
            *mistake_tables(
                "Largest mistakes",
                COLUMNS,
                ListedRows.of(largest, mistake),
                ListedRows.of(largest[doubtful[largest]], mistake),
                SUSPECT_NOTE,
            ),
            example_table(
                "worst_examples", "Worst images", WORST_COLUMNS, ListedRows.of(worst, whole)
            ),
        ]
        by_class = by_class_table(
            COLUMNS, outcomes.classes.ids, largest, [true, predicted], mistake
        )
        return ErrorAnalysis(tables, worst.tolist(), by_class)

    def overlay(self, sample: int) -> Overlay:
        if self.maps.volumes:
            raise InputError("the gallery shows images, not volumes.", fix="Leave --images out.")
        sides = label_pair(NumpyBackend(), *self.maps.load(sample), self.resize)
        true, predicted = (self._as_read(labels, side) for side, labels in enumerate(sides))
        wrong = (true != predicted) & ~np.isin(true, self.outcomes.ignored)
        mistakes = OverlayPanel(
            "Wrong pixels", [OverlayShape("", "wrong")], np.where(wrong, 0, -1).astype(np.int8)
        )
        panels = [self._panel(TRUTH, true), self._panel(PREDICTION, predicted), mistakes]
        return Overlay(panels, true.shape)

    def _as_read(self, labels: np.ndarray, side: int) -> np.ndarray:
        stored, cells = np.unique(self.outcomes.stored[side], return_index=True)
        return self.outcomes.read_as[side, cells][stored.searchsorted(labels)]

    def _panel(self, title: str, labels: np.ndarray) -> OverlayPanel:
        classes = self.outcomes.classes
        present = np.intersect1d(labels, np.array(classes.ids)[self.outcomes.scored])
        regions = np.where(np.isin(labels, present), present.searchsorted(labels), -1)
        positions = [classes.ids.index(value) for value in present.tolist()]
        shapes = [OverlayShape(classes.names[n], n) for n in positions]
        return OverlayPanel(title, shapes, regions.astype(np.int32))
