"""Which pixels of a mask are defects, and which are void."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from evalkit.errors import short_list
from evalkit.io.classes.presets import VOID
from evalkit.maps.soft_masks import is_blurred, white_of
from evalkit.tasks.anomaly.options import AnomalyOptions
from evalkit.warning_codes import ReportWarning, make_warning

MOST_LEVELS = 30  # in a mask that numbers its kinds of defect
SOFT_THRESHOLD = 0.5  # as a share of white


class MaskLevels(NamedTuple):
    """What the values of one mask look like."""

    values: frozenset[int] = frozenset()  # those above 0. Empty if it was cut at a threshold
    was_cut: bool = False  # because it is soft, and not because of --mask-threshold


class Mask(NamedTuple):
    """The defective and the unlabelled pixels of one image."""

    defects: np.ndarray
    void: np.ndarray | None  # None if there are none
    levels: MaskLevels


def read_levels(values: np.ndarray, options: AnomalyOptions) -> Mask:
    """A mask's values, as the options and the values themselves say to read them."""
    void = _void_pixels(values, options)
    is_marked = values != 0
    if void is not None:
        is_marked &= ~void
    marked_values = values[is_marked]
    levels = MaskLevels()
    if len(marked_values):
        levels = _levels_of(marked_values, values.size, options)
        threshold = SOFT_THRESHOLD if levels.was_cut else options.mask_threshold
        if threshold is not None:
            white = 1 if values.dtype == bool else white_of(marked_values)
            is_marked &= values >= threshold * white
    defects = is_marked
    if options.black_defects:
        defects = ~is_marked if void is None else ~is_marked & ~void
    return Mask(defects, void, levels)


def _void_pixels(values: np.ndarray, options: AnomalyOptions) -> np.ndarray | None:
    if not options.ignore_index:
        return None
    void = np.isin(values, options.ignore_index)
    return void if void.any() else None


def _levels_of(marked_values: np.ndarray, pixel_count: int, options: AnomalyOptions) -> MaskLevels:
    """The levels of a mask with so many pixels, from those that are neither 0 nor void."""
    if options.mask_threshold is not None:
        return MaskLevels()
    if marked_values.min() == marked_values.max():  # the usual mask, which needs no sorting
        return MaskLevels(frozenset({int(marked_values[0])}))
    distinct, pixels = np.unique(marked_values, return_counts=True)
    black_pixels = pixel_count - len(marked_values)
    if is_blurred(np.append([0], distinct), np.append([black_pixels], pixels)):
        return MaskLevels(was_cut=True)
    return MaskLevels(frozenset(map(int, distinct)))


def level_warnings(
    names: Sequence[str],
    levels: Sequence[MaskLevels],
    regions: Sequence[int],
    options: AnomalyOptions,
) -> Iterator[ReportWarning]:
    """Warnings for masks whose values are ambiguous. The lists have an entry for each image."""
    cut = [name for name, mask in zip(names, levels, strict=True) if mask.was_cut]
    if cut:
        message = (
            f"The masks of {short_list(cut, 3)} are soft, so a defect is from half of white. "
            "--mask-threshold sets another level."
        )
        yield make_warning("soft_masks", message)
    shaded = [
        name
        for name, mask, count in zip(names, levels, regions, strict=True)
        if len(mask.values) > max(MOST_LEVELS, count)
    ]
    values = frozenset().union(*(mask.values for mask in levels))
    if shaded:
        message = (
            f"The masks of {short_list(shaded, 3)} hold many grey levels. Check that the masks "
            "come before the maps. If they do, say from which level on a pixel is a defect with "
            "--mask-threshold."
        )
        yield make_warning("grey_levels", message)
    elif options.ignore_index is None and VOID in values and min(values) <= MOST_LEVELS:
        message = (
            f"The masks hold {short_list(sorted(values))}. If 255 marks unlabelled pixels, pass "
            "--ignore-index 255. If it is a defect too, pass --ignore-index none, or "
            "--mask-threshold 0.5 if the low values are noise."
        )
        yield make_warning("grey_levels", message)
