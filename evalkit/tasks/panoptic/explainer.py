"""The worst images, and the largest segments that are false or missed."""

from typing import Any

import numpy as np

from evalkit.analysis.explainer import (
    ErrorAnalysis,
    ListedRows,
    WithoutScores,
    by_class_table,
    mistake_tables,
    ranked,
    worst_images_table,
)
from evalkit.report.data import Column, count_column, text_column
from evalkit.report.overlays import (
    PREDICTION,
    TRUTH,
    Overlay,
    OverlayPanel,
    OverlayShape,
    status_of,
)
from evalkit.tasks.panoptic.data import Segments
from evalkit.tasks.panoptic.outcomes import SegmentStatus
from evalkit.tasks.panoptic.samples import SegmentSamples

SAME_SHAPE = 0.9
COLUMNS = [
    text_column("image", "Image"),
    text_column("truth", "Truth"),
    text_column("predicted", "Predicted"),
    count_column("pixels", "Pixels"),
    Column("iou", "IoU", better=None),
]
SUSPECT_NOTE = "The model has the right outline for these segments, but gives them another class."


class SegmentExplainer(WithoutScores):
    def __init__(self, samples: SegmentSamples) -> None:
        self.samples, self.data, self.outcomes = (
            samples,
            samples.data,
            samples.outcomes,
        )

    def errors(self) -> ErrorAnalysis:
        data, true, predicted = self.data, self.outcomes.true, self.outcomes.predicted
        # Entries are the true segments, then the predicted. A wrong class is listed once.
        image, label, area, iou = map(
            np.append,
            (data.truth.image, data.truth.label, true.area, true.iou),
            (data.preds.image, data.preds.label, predicted.area, predicted.iou),
        )
        wrong = np.append(true.wrong, predicted.wrong & (predicted.partner < 0))

        def mistake(n: int) -> dict[str, Any]:
            own, is_true = data.classes.names[label[n]], n < len(true.area)
            partner = true.partner[n] if is_true else -1
            other = None if partner < 0 else data.classes.names[data.preds.label[partner]]
            return {
                "image": data.image_names[image[n]],
                "truth": own if is_true else None,
                "predicted": other if is_true else own,
                "pixels": int(area[n]),
                "iou": float(iou[n]) or None,
            }

        largest = ranked(area, np.flatnonzero(wrong))
        objects = np.bincount(data.truth.image[~data.truth.crowd], minlength=self.samples.count)
        worst, table = worst_images_table(
            self.samples.keys(),
            objects,
            self.samples.missed,
            self.samples.false,
        )
        suspect = largest[iou[largest] >= SAME_SHAPE]
        tables = mistake_tables(
            "Largest mistakes",
            COLUMNS,
            ListedRows.of(largest, mistake),
            ListedRows.of(suspect, mistake),
            SUSPECT_NOTE,
        )
        by_class = by_class_table(COLUMNS, data.classes.ids, largest, [label], mistake)
        return ErrorAnalysis([*tables, table], worst, by_class)

    def overlay(self, sample: int) -> Overlay:
        true, predicted = (side.values for side in self.data.load(sample))
        panels = [
            self._panel(TRUTH, true, self.data.truth, self.outcomes.true, sample),
            self._panel(PREDICTION, predicted, self.data.preds, self.outcomes.predicted, sample),
        ]
        return Overlay(panels, true.shape)

    def _panel(
        self, title: str, ids: np.ndarray, segments: Segments, status: SegmentStatus, image: int
    ) -> OverlayPanel:
        shapes: list[OverlayShape] = []
        regions = np.full(ids.shape, -1, np.int32)
        for n in np.flatnonzero((segments.image == image) & (status.area > 0)):
            regions[inside := ids == segments.id[n]] = len(shapes)
            (top, bottom), (left, right) = (
                np.flatnonzero(inside.any(axis))[[0, -1]].tolist() for axis in (1, 0)
            )
            name = self.data.classes.names[segments.label[n]]
            box = [left, top, right - left + 1, bottom - top + 1]
            shapes.append(
                OverlayShape(name, status_of(status.right[n], status.wrong[n], title == TRUTH), box)
            )
        return OverlayPanel(title, shapes, regions)
