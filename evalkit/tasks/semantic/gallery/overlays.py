"""What the gallery draws for label maps. A volume is shown by one slice."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evalkit.compute.backend import NumpyBackend
from evalkit.errors import counted
from evalkit.maps.counting import count_labels, label_pair
from evalkit.maps.stored import PixelMap
from evalkit.report.overlays import PREDICTION, TRUTH, Overlay, OverlayPanel, OverlayShape
from evalkit.tasks.semantic.data import LabelMaps
from evalkit.tasks.semantic.load.instances import object_or_background
from evalkit.tasks.semantic.measures.base import Mark
from evalkit.tasks.semantic.outcomes import PixelOutcomes

HOST = NumpyBackend()
NO_REGION = -1
OBJECT_COLOURS = 12  # under --instance-ids, so that objects which touch can be told apart
BOX_MARGIN = 1  # pixels around a marked object
MOST_NAMED = 3  # the names of more marks would hide the picture


class DrawnCase(NamedTuple):
    """The overlay of one case, and where it was taken from."""

    overlay: Overlay
    truth_file: str
    size: tuple[int, ...]  # of the whole case
    slice_index: int | None  # for a volume


class MapOverlays:
    """It draws the truth beside the prediction, with a box around what is missed or false."""

    def __init__(self, maps: LabelMaps, outcomes: PixelOutcomes, resize: bool) -> None:
        self.maps = maps
        self.outcomes = outcomes
        self.resize = resize

    def draw(self, case: int, marks: Sequence[Mark], mistakes: str) -> DrawnCase:
        """The first mark picks a volume's slice. `mistakes` describes them, if they are counted."""
        truth, prediction = (self.maps.load_ids or self.maps.load)(case)
        true, predicted = label_pair(HOST, truth, prediction, self.resize)
        size = true.shape[1:] if self.maps.layers else true.shape
        caption = f"{self.maps.images[case]}: {mistakes}" if mistakes else ""
        index = None
        if self.maps.volumes:
            box = marks[0].box if marks else tuple(slice(0, length) for length in size)
            index = self._worst_slice(true, predicted, box)
            true = true[..., index, :, :]
            predicted = predicted[..., index, :, :]
            marks = [mark for mark in marks if mark.box[0].start <= index < mark.box[0].stop]
            mistakes = mistakes or counted(self._wrong_pixels(true, predicted), "wrong voxel")
            caption = f"{self.maps.images[case]}: {mistakes}; slice {index}"
        overlay = Overlay(self._panels(true, predicted, marks), true.shape[-2:], caption)
        return DrawnCase(overlay, truth.file, size, index)

    def _as_counted(self, stored: np.ndarray) -> np.ndarray:
        if self.maps.load_ids:
            return object_or_background(stored, self.outcomes.ignored)
        return stored

    def _is_wrong(self, stored_true: np.ndarray, stored_pred: np.ndarray) -> np.ndarray:
        true = self.outcomes.truth_reading.translate(stored_true)
        predicted = self.outcomes.pred_reading.translate(stored_pred)
        return (true != predicted) & ~np.isin(true, self.outcomes.unlabelled)

    def _wrong_pixels(self, true: np.ndarray, predicted: np.ndarray) -> int:
        sides = self._as_counted(true), self._as_counted(predicted)
        cells, _ = count_labels(HOST, sides, *(PixelMap(side, "") for side in sides))
        true_values, pred_values, pixels = cells.T
        return int(pixels[self._is_wrong(true_values, pred_values)].sum())

    def _worst_slice(self, true: np.ndarray, predicted: np.ndarray, box: tuple[slice, ...]) -> int:
        """The slice that differs most within the box. Of equal ones, it is the middle one."""
        slices, rows, columns = box
        wrong = np.array(
            [
                self._wrong_pixels(true[..., z, rows, columns], predicted[..., z, rows, columns])
                for z in range(slices.start, slices.stop)
            ]
        )
        worst = np.flatnonzero(wrong == wrong.max())
        return int(slices.start + worst[len(worst) // 2])

    def _panels(
        self, true: np.ndarray, predicted: np.ndarray, marks: Sequence[Mark]
    ) -> list[OverlayPanel]:
        outcomes = self.outcomes
        is_wrong = self._is_wrong(self._as_counted(true), self._as_counted(predicted))
        if self.maps.layers:
            is_wrong = np.logical_or.reduce(is_wrong)
        if self.maps.load_ids:
            truth_panel = self._object_panel(TRUTH, true)
            pred_panel = self._object_panel(PREDICTION, predicted)
        else:
            truth_panel = self._class_panel(TRUTH, outcomes.truth_reading.translate(true))
            pred_panel = self._class_panel(PREDICTION, outcomes.pred_reading.translate(predicted))
        for mark in marks:
            panel = truth_panel if mark.is_missed else pred_panel
            panel.shapes.append(_marked_box(mark, is_named=len(marks) <= MOST_NAMED))
        wrong_region = np.where(is_wrong, 0, NO_REGION).astype(np.int8)
        wrong_panel = OverlayPanel("Wrong pixels", [OverlayShape("", "wrong")], wrong_region)
        return [truth_panel, pred_panel, wrong_panel]

    def _class_panel(self, title: str, labels: np.ndarray) -> OverlayPanel:
        outcomes = self.outcomes
        classes = outcomes.classes
        is_painted = outcomes.scored & np.isin(classes.ids, labels)
        if outcomes.background is not None:
            is_painted[outcomes.background] = False
        elif self.maps.volumes and not self.maps.layers:
            is_painted &= np.array(classes.ids) != 0  # its tint would hide the scan
        positions = np.flatnonzero(is_painted).tolist()
        layers = labels.reshape(-1, *labels.shape[-2:])
        masks = [(layers == classes.ids[position]).any(0) for position in positions]
        regions = np.full(labels.shape[-2:], NO_REGION, np.int32)
        for number in np.argsort([-mask.sum() for mask in masks]):  # inner classes come on top
            regions[masks[number]] = number
        shapes = [OverlayShape(classes.names[position], position) for position in positions]
        return OverlayPanel(title, shapes, regions)

    def _object_panel(self, title: str, ids: np.ndarray) -> OverlayPanel:
        colour = ids.astype(np.int64) % OBJECT_COLOURS
        regions = np.where(self._as_counted(ids) == 1, colour, NO_REGION)
        shapes = [OverlayShape(self.maps.names[1], n) for n in range(OBJECT_COLOURS)]
        return OverlayPanel(title, shapes, regions.astype(np.int32))


def _marked_box(mark: Mark, is_named: bool) -> OverlayShape:
    rows, columns = mark.box[-2:]
    box = [
        int(columns.start) - BOX_MARGIN,
        int(rows.start) - BOX_MARGIN,
        int(columns.stop - columns.start) + 2 * BOX_MARGIN,
        int(rows.stop - rows.start) + 2 * BOX_MARGIN,
    ]
    label = mark.class_name if is_named else ""
    return OverlayShape(label, "missed" if mark.is_missed else "false alarm", box)
