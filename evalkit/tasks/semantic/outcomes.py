"""From the counts of stored values to a confusion matrix of classes."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from evalkit.errors import InputError
from evalkit.io.classes.indices import renumbered
from evalkit.io.classes.presets import VOID
from evalkit.io.classes.table import Classes
from evalkit.maps.counting import PixelCounts
from evalkit.tasks.semantic.data import LabelMaps
from evalkit.tasks.semantic.options import SemanticOptions
from evalkit.tasks.semantic.readings.cells import CellValues, SideReading, distinct
from evalkit.tasks.semantic.readings.numbering import numbering_doubts
from evalkit.tasks.semantic.readings.special_values import (
    cut_soft_masks,
    ignored_labels,
    read_white_as_foreground,
    void_doubts,
)
from evalkit.warning_codes import ReportWarning


class ClassEntries(NamedTuple):
    """A row for each cell in each image, without the ignored cells. Classes are positions."""

    image: np.ndarray
    true: np.ndarray
    predicted: np.ndarray
    pixels: np.ndarray


class PixelOutcomes(Struct, frozen=True, kw_only=True):
    """The confusion matrix, and how the stored values were read to get it."""

    counts: PixelCounts
    # These four have a row for each cell that is not ignored.
    cell: np.ndarray  # position in `counts`
    true: np.ndarray  # position in `classes`
    predicted: np.ndarray
    pixels: np.ndarray

    classes: Classes
    scored: np.ndarray  # for each class. It is false for an ignored value that was predicted
    background: int | None  # the position of the class that enters no mean
    ignored: list[int]
    unlabelled: list[int]  # what `truth_reading` reads the ignored values as
    ignored_pixels: int
    layers: int | None = None  # of classes that overlap. Each pixel is counted in every layer
    truth_reading: SideReading
    pred_reading: SideReading
    notes: list[str]
    warnings: list[ReportWarning]

    @property
    def averaged(self) -> np.ndarray:
        """For each scored class, whether it enters the means."""
        return np.flatnonzero(self.scored) != self.background

    @property
    def foreground(self) -> int | None:
        """The foreground's position among the scored classes, if there is only one other."""
        if self.layers:
            return None
        scored = np.flatnonzero(self.scored).tolist()
        background = self.background
        if background is None and 0 in self.classes.ids:
            background = self.classes.ids.index(0)
        if len(scored) != 2 or background not in scored:
            return None
        return 1 - scored.index(background)

    def entries(self) -> ClassEntries:
        """The confusion matrix, image by image."""
        image, cell, pixels = self.counts.entries()
        kept = np.isin(cell, self.cell)
        row = self.cell.searchsorted(cell[kept])
        return ClassEntries(image[kept], self.true[row], self.predicted[row], pixels[kept])

    def pixels_by_image(self, rows: np.ndarray) -> np.ndarray:
        """The pixels that each image has in the marked rows of the confusion matrix."""
        return self.counts.by_image(self.cell[rows])


def find_outcomes(counts: PixelCounts, maps: LabelMaps, options: SemanticOptions) -> PixelOutcomes:
    """Decide which class each stored value is, and which values are ignored."""
    stored_true, stored_pred = counts.values()
    cells = CellValues(stored_true, stored_pred, counts.totals())
    notes: list[str] = []
    if options.instance_ids:
        warnings: list[ReportWarning] = []  # the values are 0, 1 and those that are ignored
    elif maps.numbering:
        cells, maps, warnings = _apply_numbering(cells, maps, options)
    else:
        cells, warnings = cut_soft_masks(cells, maps)
        cells, notes = read_white_as_foreground(cells, maps, options)

    ignored, void_warnings = ignored_labels(cells, maps, options)
    warnings += void_warnings
    warnings += void_doubts(cells, ignored, maps, options)
    kept = ~np.isin(cells.true, ignored)
    if not kept.any():
        raise InputError("every pixel of the truth is ignored.", fix="Check --ignore-index.")
    if not maps.numbering and not any(warning.asks for warning in warnings):
        warnings += numbering_doubts(counts, cells, kept, maps)
    _check_range(counts, cells, kept, maps, ignored)
    _check_name_count(maps, ignored)

    declared = {*maps.names, *range(maps.channels or 0)} - set(ignored)
    ids = sorted(distinct(cells.true[kept]) | distinct(cells.predicted[kept]) | declared)
    classes = _named_classes(ids, cells, maps, ignored, warnings)
    return PixelOutcomes(
        counts=counts,
        cell=np.flatnonzero(kept),
        true=np.searchsorted(ids, cells.true[kept]),
        predicted=np.searchsorted(ids, cells.predicted[kept]),
        pixels=cells.pixels[kept],
        classes=classes,
        scored=~np.isin(ids, ignored),
        background=_background(classes, ignored, options),
        ignored=ignored,
        unlabelled=ignored,
        ignored_pixels=int(cells.pixels[~kept].sum()),
        truth_reading=SideReading(stored_true, cells.true),
        pred_reading=SideReading(stored_pred, cells.predicted),
        notes=notes,
        warnings=warnings,
    )


def _apply_numbering(
    cells: CellValues, maps: LabelMaps, options: SemanticOptions
) -> tuple[CellValues, LabelMaps, list[ReportWarning]]:
    """Renumber by --pred-names and --class-map. The maps get the names of any stray classes."""
    numbering = maps.numbering
    assert numbering is not None
    true = renumbered(cells.true, numbering.truth, "the ground truth", [VOID])
    predicted = renumbered(cells.predicted, numbering.preds, "the predictions", [VOID])
    is_void = np.isin(true, (VOID, *(options.ignore_index or ())))
    warnings = numbering.unmatched_warnings(predicted[~is_void].tolist())
    strays = {label: name for label, name in numbering.unmatched.items() if label in predicted}
    maps = replace(maps, names=maps.names | strays, channels=None)
    return CellValues(true, predicted, cells.pixels), maps, warnings


def _check_range(
    counts: PixelCounts, cells: CellValues, kept: np.ndarray, maps: LabelMaps, ignored: list[int]
) -> None:
    """Refuse a label that is negative, or beyond the classes that there are scores for."""
    for side, values in enumerate((cells.true, cells.predicted)):
        is_out_of_range = (values < 0) | (values >= (maps.channels or np.inf))
        is_wrong = kept & is_out_of_range & ~np.isin(values, ignored)
        if not is_wrong.any():
            continue
        cell = int(is_wrong.argmax())
        culprit = maps.load(counts.first_image(cell))[side]
        problem = f"label {values[cell]} is not a class index"
        if maps.channels:
            problem += f"; the scores are for classes 0 to {maps.channels - 1}"
        raise InputError(
            f"{problem}.",
            file=culprit.file,
            record=culprit.record,
            fix=f"If it marks unlabelled pixels, pass --ignore-index {values[cell]}. If the two "
            "sides number the classes differently, pass --class-map.",
        )


def _check_name_count(maps: LabelMaps, ignored: list[int]) -> None:
    highest = max(maps.names, default=0)
    if maps.channels and highest >= maps.channels and highest not in ignored:
        problem = f"there are {len(maps.names)} names, and scores for {maps.channels} classes."
        raise InputError(problem, file="--names", fix="Give one name for each class.")


def _named_classes(
    ids: list[int],
    cells: CellValues,
    maps: LabelMaps,
    ignored: list[int],
    warnings: list[ReportWarning],
) -> Classes:
    used = distinct(cells.true) | distinct(cells.predicted) | set(range(maps.channels or 0))
    try:
        return Classes.named(ids, maps.names, exact=False, ignored=ignored, used=used)
    except InputError as error:  # another numbering, or soft masks, may be the real cause
        causes = (warning.message for warning in warnings if warning.asks)
        raise InputError(error.problem, file=error.file, fix=next(causes, error.fix)) from None


def _background(classes: Classes, ignored: list[int], options: SemanticOptions) -> int | None:
    """The position of the class that enters no mean. For cases and objects, that is class 0."""
    if options.background is None:
        if (options.per_case or options.counts_objects) and 0 in classes.ids and 0 not in ignored:
            return classes.ids.index(0)
        return None
    if options.background.lower() == "none" and not classes.has("none"):
        return None
    if options.background in map(str, ignored):
        problem = f"{options.background} is both the background and ignored."
        raise InputError(problem, fix="Leave it out of --ignore-index.")
    return classes.find(options.background, "--background")
