"""From raw pixel values to classes: what is ignored, and what 255 means in this data."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from evalkit.analysis.class_warnings import background_warning, shift_warnings
from evalkit.errors import InputError, short_list
from evalkit.io.classes import Classes
from evalkit.tasks.semantic.data import LabelMaps, PixelCounts
from evalkit.tasks.semantic.options import VOID, SemanticOptions
from evalkit.warning_codes import ReportWarning, make_warning

WHITE_16 = 65_535


class PixelOutcomes(Struct, frozen=True, kw_only=True):
    """The confusion matrix, as one row for each cell that is not ignored."""

    counts: PixelCounts
    cell: np.ndarray  # position in `counts`
    true: np.ndarray  # position in `classes`
    predicted: np.ndarray
    pixels: np.ndarray
    classes: Classes
    scored: np.ndarray  # (classes,) false for an ignored value that was predicted
    ignored: list[int]
    ignored_pixels: int
    white_sides: list[str]  # those whose 255 is class 1
    notes: list[str]
    warnings: list[ReportWarning]

    def pixels_by_image(self, cells: np.ndarray) -> np.ndarray:
        """(images,) the pixels in the cells that are marked."""
        return self.counts.by_image(self.cell[cells])


def find_outcomes(counts: PixelCounts, maps: LabelMaps, options: SemanticOptions) -> PixelOutcomes:
    (true, predicted), pixels = counts.values(), counts.totals()
    void = set() if maps.names.keys() == {0, VOID} else {VOID}
    ignored = sorted(void if options.ignore_index is None else set(options.ignore_index))
    notes = []
    if sides := _binary_sides(true, predicted, maps, options):
        for side in sides.values():
            side[side >= VOID] = 1
        notes.append(f"Binary masks: white in the {' and '.join(sides)} is the foreground, class 1")
    warnings = list(_suspicions(true, predicted, pixels, ignored, options.ignore_index is None))
    kept = ~np.isin(true, ignored)
    if not kept.any():
        raise InputError("every pixel of the truth is ignored.", fix="Check --ignore-index.")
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
    return PixelOutcomes(
        counts=counts,
        cell=np.flatnonzero(kept),
        true=np.searchsorted(ids, true[kept]),
        predicted=np.searchsorted(ids, predicted[kept]),
        pixels=pixels[kept],
        classes=Classes.named(ids, maps.names, exact=False, ignored=ignored, used=used),
        scored=~np.isin(ids, ignored),
        ignored=ignored,
        ignored_pixels=int(pixels[~kept].sum()),
        white_sides=list(sides),
        notes=notes,
        warnings=warnings,
    )


def _values(side: np.ndarray) -> set[int]:
    return set(np.unique(side).tolist())


def _binary_sides(
    true: np.ndarray, predicted: np.ndarray, maps: LabelMaps, options: SemanticOptions
) -> dict[str, np.ndarray]:
    """The sides on which 255 is a binary mask's foreground. Decided once, over all images."""
    ours, theirs = (
        {VOID if v == WHITE_16 else v for v in _values(side)} for side in (true, predicted)
    )
    many_classes = (maps.channels or 0) > 2 or set(maps.names) - {0, 1}
    if many_classes or not ours <= {0, 1, VOID} or not (theirs <= {0, 1} or theirs <= {0, VOID}):
        return {}
    if VOID in (options.ignore_index or ()) and 1 not in ours:
        return {}
    sides = {"truth": true} if VOID in ours and 1 not in ours else {}
    return sides | ({"predictions": predicted} if VOID in theirs else {})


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
                f"label {value} is no class index{limit}.",
                file=source.file,
                record=source.record,
                fix=f"If it marks unlabelled pixels, pass --ignore-index {value}.",
            )


def _suspicions(
    true: np.ndarray,
    predicted: np.ndarray,
    pixels: np.ndarray,
    ignored: list[int],
    by_default: bool,
) -> Iterator[ReportWarning]:
    total = pixels.sum()
    for name, side in (("truth", true), ("predictions", predicted)):
        levels, extreme = _values(side), pixels[(side <= 8) | (side >= VOID - 8)].sum()
        if (
            len(levels) > 30
            and max(levels) == VOID
            and VOID - 1 in levels
            and extreme > 0.8 * total
        ):
            message = (
                f"The {name} hold {len(levels)} grey levels, nearly all close to 0 or 255, and "
                "each was scored as a class. If these are soft or JPEG-compressed masks, "
                "threshold them."
            )
            yield make_warning("soft_masks", message)
            return
    doubtful = by_default and _may_be_foreground(true, predicted, pixels)
    if VOID in ignored and (doubtful or _values(true) == {0, VOID}):
        others = short_list(sorted(_values(true) - {VOID}))
        message = (
            f"255 is {pixels[true == VOID].sum() / total:.1%} of the truth and was left out as "
            f"void; the other values are {others}. If it is a class or the foreground, pass "
            "--ignore-index none; if void, --ignore-index 255."
        )
        yield make_warning("foreground_ignored", message)
    if (
        not by_default
        and VOID not in ignored
        and VOID in true
        and VOID - 1 not in true
        and VOID not in predicted
    ):
        values = ",".join(map(str, [*ignored, VOID]))
        message = (
            "255 is in the truth and was scored as a class. If it is void, pass --ignore-index "
            f"{values}."
        )
        yield make_warning("void_scored", message)
    kept = ~np.isin(true, ignored)
    for value in set(ignored) - {VOID}:
        own = pixels[true == value].sum()
        is_predicted = 2 * pixels[(true == value) & (predicted == value)].sum() > own
        # Void is a small share that no model predicts, beside several classes.
        if (
            value >= 0
            and own
            and (len(_values(true[kept])) == 1 or 2 * own > total or is_predicted)
        ):
            yield background_warning(value, "pixels", own / total)
    yield from shift_warnings(true[kept], predicted[kept], pixels[kept], "pixels")


def _may_be_foreground(true: np.ndarray, predicted: np.ndarray, pixels: np.ndarray) -> bool:
    """Whether 255, in a truth that is not plainly binary, looks more like a class than void."""
    levels = _values(true) - {VOID}
    if VOID not in true or 0 not in true:
        return False
    outweighs = pixels[true == VOID].sum() > pixels[(true != 0) & (true != VOID)].sum()
    grey_levels = len(levels) <= 4 and max(levels) >= 50
    return bool(outweighs or grey_levels or (len(levels) <= 3 and VOID in predicted))
