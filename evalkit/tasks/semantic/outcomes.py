"""From raw pixel values to classes: what is ignored, and what 255 means in this data."""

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
from evalkit.tasks.semantic.other_readings import numbering_doubts
from evalkit.tasks.semantic.special_values import (
    binary_sides,
    cut_soft_masks,
    ignored_labels,
    void_doubts,
)
from evalkit.warning_codes import ReportWarning


class PixelOutcomes(Struct, frozen=True, kw_only=True):
    """The confusion matrix, as one row for each cell that is not ignored."""

    counts: PixelCounts
    cell: np.ndarray  # position in `counts`
    true: np.ndarray  # position in `classes`
    predicted: np.ndarray
    pixels: np.ndarray
    classes: Classes
    scored: np.ndarray  # (classes,) false for an ignored value that was predicted
    background: int | None  # the position of the class that enters no mean
    ignored: list[int]
    ignored_pixels: int
    stored: np.ndarray  # (2, all cells) the true and the predicted value in the files
    read_as: np.ndarray  # likewise, the class index or ignored label that it stands for
    notes: list[str]
    warnings: list[ReportWarning]

    @property
    def averaged(self) -> np.ndarray:
        """(scored classes,) those that enter means."""
        return np.flatnonzero(self.scored) != self.background

    @property
    def foreground(self) -> int | None:
        """Its position among the scored classes, if there are only it and the background."""
        scored = np.flatnonzero(self.scored).tolist()
        background = self.background
        if background is None and 0 in self.classes.ids:
            background = self.classes.ids.index(0)
        if len(scored) != 2 or background not in scored:
            return None
        return 1 - scored.index(background)

    def entries(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Image, true class, predicted class and pixels, for each kept cell of each image."""
        image, cell, pixels = self.counts.entries()
        kept = np.isin(cell, self.cell)
        cell = self.cell.searchsorted(cell[kept])
        return image[kept], self.true[cell], self.predicted[cell], pixels[kept]

    def pixels_by_image(self, cells: np.ndarray) -> np.ndarray:
        """(images,) the pixels in the cells that are marked."""
        return self.counts.by_image(self.cell[cells])


def find_outcomes(counts: PixelCounts, maps: LabelMaps, options: SemanticOptions) -> PixelOutcomes:
    (true, predicted), pixels = counts.values(), counts.totals()
    notes, warnings = [], []
    if maps.numbering:
        true = renumbered(true, maps.numbering.truth, "the ground truth", [VOID])
        predicted = renumbered(predicted, maps.numbering.predictions, "the predictions", [VOID])
        is_void = np.isin(true, (VOID, *(options.ignore_index or ())))
        warnings = maps.numbering.unmatched_warnings(predicted[~is_void].tolist())
        strays = {n: name for n, name in maps.numbering.unmatched.items() if n in predicted}
        maps = replace(maps, names=maps.names | strays, channels=None)
    else:
        warnings += cut_soft_masks(true, predicted, pixels, maps)
    if not maps.numbering and (sides := binary_sides(true, predicted, maps, options)):
        for side in sides.values():
            side[side >= VOID] = 1
        notes.append(f"Binary masks: white in the {' and '.join(sides)} is the foreground, class 1")
    ignored, void_notes = ignored_labels(true, predicted, maps, options)
    warnings += [*void_notes, *void_doubts(true, predicted, pixels, ignored, maps, options)]
    kept = ~np.isin(true, ignored)
    if not kept.any():
        raise InputError("every pixel of the truth is ignored.", fix="Check --ignore-index.")
    if not maps.numbering and not any(warning.asks for warning in warnings):
        warnings += numbering_doubts(counts, true, predicted, kept, maps)
    _check_range(counts, kept, (true, predicted), maps, ignored)

    declared = {*maps.names, *range(maps.channels or 0)} - set(ignored)
    ids = sorted({*np.unique(true[kept]).tolist(), *np.unique(predicted[kept]).tolist(), *declared})
    used = {*_values(true), *_values(predicted), *range(maps.channels or 0)}
    if (
        maps.channels
        and max(maps.names, default=0) >= maps.channels
        and max(maps.names) not in ignored
    ):
        problem = f"there are {len(maps.names)} names, and scores for {maps.channels} classes."
        raise InputError(problem, file="--names", fix="Give one name for each class.")
    classes = _classes(ids, maps, ignored, used, warnings)
    return PixelOutcomes(
        counts=counts,
        cell=np.flatnonzero(kept),
        true=np.searchsorted(ids, true[kept]),
        predicted=np.searchsorted(ids, predicted[kept]),
        pixels=pixels[kept],
        classes=classes,
        background=_background(classes, ignored, options),
        scored=~np.isin(ids, ignored),
        ignored=ignored,
        ignored_pixels=int(pixels[~kept].sum()),
        stored=counts.values(),
        read_as=np.stack([true, predicted]),
        notes=notes,
        warnings=warnings,
    )


def _classes(
    ids: list[int],
    maps: LabelMaps,
    ignored: list[int],
    used: set[int],
    warnings: list[ReportWarning],
) -> Classes:
    try:
        return Classes.named(ids, maps.names, exact=False, ignored=ignored, used=used)
    except InputError as error:  # another numbering, or soft masks, may be the real cause
        causes = (warning.message for warning in warnings if warning.asks)
        raise InputError(error.problem, file=error.file, fix=next(causes, error.fix)) from None


def _background(classes: Classes, ignored: list[int], options: SemanticOptions) -> int | None:
    if options.background is None:
        is_zero = options.per_case and 0 in classes.ids and 0 not in ignored
        return classes.ids.index(0) if is_zero else None
    if options.background.lower() == "none" and not classes.has("none"):
        return None
    if options.background in map(str, ignored):
        problem = f"{options.background} is both the background and ignored."
        raise InputError(problem, fix="Leave it out of --ignore-index.")
    return classes.find(options.background, "--background")


def _values(side: np.ndarray) -> set[int]:
    return set(np.unique(side).tolist())


def _check_range(
    counts: PixelCounts,
    kept: np.ndarray,
    sides: tuple[np.ndarray, ...],
    maps: LabelMaps,
    ignored: list[int],
) -> None:
    for side, values in enumerate(sides):
        wrong = (
            kept
            & ((values < 0) | (values >= (maps.channels or np.inf)))
            & ~np.isin(values, ignored)
        )
        if wrong.any():
            value, source = (
                values[wrong][0],
                maps.load(counts.first_image(int(wrong.argmax())))[side],
            )
            limit = (
                f"; the scores are for classes 0 to {maps.channels - 1}" if maps.channels else ""
            )
            raise InputError(
                f"label {value} is not a class index{limit}.",
                file=source.file,
                record=source.record,
                fix=f"If it marks unlabelled pixels, pass --ignore-index {value}. If the two "
                "sides number the classes differently, pass --class-map.",
            )
