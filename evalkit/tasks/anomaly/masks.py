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


class MaskLevels(NamedTuple):
    """What the values of one mask look like."""

    values: frozenset[int] = frozenset()  # above 0; none of a mask that was cut at a threshold
    was_cut: bool = False  # by default, because it is soft


class Mask(NamedTuple):
    defects: np.ndarray
    void: np.ndarray | None
    levels: MaskLevels


def read_levels(values: np.ndarray, options: AnomalyOptions) -> Mask:
    """A mask's values, as the options and the values themselves say to read them."""
    void = np.isin(values, options.ignore_index) if options.ignore_index else None
    if void is not None and not void.any():
        void = None
    marked = values != 0 if void is None else (values != 0) & ~void
    shown = values[marked]
    levels = MaskLevels(frozenset(map(int, shown[:1])))
    threshold = options.mask_threshold
    if len(shown) and shown.min() != shown.max():
        distinct, pixels = np.unique(shown, return_counts=True)
        levels = MaskLevels(frozenset(map(int, distinct)))
        with_black = np.append(0, distinct), np.append(values.size - len(shown), pixels)
        if threshold is None and is_blurred(*with_black):
            threshold = 0.5
            levels = MaskLevels(was_cut=True)
    if threshold is not None and len(shown):
        white = 1 if values.dtype == bool else white_of(shown)
        marked &= values >= threshold * white
        levels = levels._replace(values=frozenset())
    if options.black_defects:
        marked = ~marked if void is None else ~marked & ~void
    return Mask(marked, void, levels)


def level_warnings(
    names: Sequence[str],
    levels: Sequence[MaskLevels],
    regions: Sequence[int],
    options: AnomalyOptions,
) -> Iterator[ReportWarning]:
    """What the masks' values leave open. The three lists have an entry for each image."""
    if cut := [name for name, mask in zip(names, levels, strict=True) if mask.was_cut]:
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
