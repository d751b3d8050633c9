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

SAME_SHAPE = 0.9  # the IoU from which a wrong class casts doubt on the label
COLUMNS = [
    text_column("image", "Image"),
    text_column("truth", "Truth"),
    text_column("predicted", "Predicted"),
    count_column("pixels", "Pixels"),
    Column("iou", "IoU", better=None),
]
SUSPECT_NOTE = "The model has the right outline for these segments, but gives them another class."


class SegmentExplainer(WithoutScores):
    """It explains panoptic results segment by segment."""

    def __init__(self, samples: SegmentSamples) -> None:
        self.samples = samples
        self.data = samples.data
        self.outcomes = samples.outcomes

    def errors(self) -> ErrorAnalysis:
        data = self.data
        samples = self.samples
        true_status = self.outcomes.truth
        pred_status = self.outcomes.preds
        # The entries are the true segments, and then the predicted ones.
        image = np.append(data.truth.image, data.preds.image)
        label = np.append(data.truth.label, data.preds.label)
        area = np.append(true_status.area, pred_status.area)
        iou = np.append(true_status.iou, pred_status.iou)
        # A wrong class is listed once, with the true segment.
        is_listed = np.append(true_status.wrong, pred_status.wrong & (pred_status.partner < 0))

        def mistake_row(entry: int) -> dict[str, Any]:
            true_name, pred_name = self._class_names(entry)
            return {
                "image": data.image_names[image[entry]],
                "truth": true_name,
                "predicted": pred_name,
                "pixels": int(area[entry]),
                "iou": float(iou[entry]) or None,
            }

        largest = ranked(area, np.flatnonzero(is_listed))
        suspects = largest[iou[largest] >= SAME_SHAPE]
        tables = mistake_tables(
            "Largest mistakes",
            COLUMNS,
            ListedRows.of(largest, mistake_row),
            ListedRows.of(suspects, mistake_row),
            SUSPECT_NOTE,
        )
        objects = np.bincount(data.truth.image[~data.truth.crowd], minlength=samples.count)
        worst, table = worst_images_table(samples.keys(), objects, samples.missed, samples.false)
        by_class = by_class_table(COLUMNS, data.classes.ids, largest, [label], mistake_row)
        return ErrorAnalysis([*tables, table], worst, by_class)

    def _class_names(self, entry: int) -> tuple[str | None, str | None]:
        """The true and the predicted class of an entry. A side that has no segment gives None."""
        data = self.data
        names = data.classes.names
        true_count = len(data.truth.id)
        if entry >= true_count:
            return None, names[data.preds.label[entry - true_count]]
        partner = self.outcomes.truth.partner[entry]
        pred_name = names[data.preds.label[partner]] if partner >= 0 else None
        return names[data.truth.label[entry]], pred_name

    def overlay(self, sample: int) -> Overlay:
        truth, preds = self.data.load(sample)
        panels = [
            self._panel(TRUTH, truth.values, self.data.truth, self.outcomes.truth, sample),
            self._panel(PREDICTION, preds.values, self.data.preds, self.outcomes.preds, sample),
        ]
        return Overlay(panels, truth.values.shape)

    def _panel(
        self, title: str, ids: np.ndarray, segments: Segments, status: SegmentStatus, image: int
    ) -> OverlayPanel:
        shapes: list[OverlayShape] = []
        regions = np.full(ids.shape, -1, np.int32)
        for n in np.flatnonzero((segments.image == image) & (status.area > 0)):
            inside = ids == segments.id[n]
            regions[inside] = len(shapes)
            name = self.data.classes.names[segments.label[n]]
            shown_as = status_of(status.right[n], status.wrong[n], title == TRUTH)
            shapes.append(OverlayShape(name, shown_as, _box_around(inside)))
        return OverlayPanel(title, shapes, regions)


def _box_around(mask: np.ndarray) -> list[int]:
    """The left, top, width and height of a mask that is not empty."""
    top, bottom = np.flatnonzero(mask.any(axis=1))[[0, -1]].tolist()
    left, right = np.flatnonzero(mask.any(axis=0))[[0, -1]].tolist()
    return [left, top, right - left + 1, bottom - top + 1]
