"""From raw pixel values to classes: what is ignored, and what 255 means in this data."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from evalkit.core.classes import Classes
from evalkit.core.errors import InputError
from evalkit.core.label_maps import LabelMaps
from evalkit.core.report import Notice
from evalkit.tasks.semantic.counting import PixelCounts
from evalkit.tasks.semantic.options import VOID, SemanticOptions


class Outcomes(Struct, frozen=True, kw_only=True):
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
    notes: list[str]
    notices: list[Notice]


def find_outcomes(counts: PixelCounts, maps: LabelMaps, options: SemanticOptions) -> Outcomes:
    (true, predicted), pixels = counts.values(), counts.totals()
    ignored = sorted({VOID} if options.ignore_index is None else set(options.ignore_index))
    notes = []
    if sides := _binary_sides(true, predicted, maps, options):
        for side in sides.values():
            side[side == VOID] = 1
        notes.append(f"Binary masks: 255 in the {' and '.join(sides)} is the foreground, class 1")
    notices = list(_suspicions(true, predicted, pixels, ignored))
    kept = ~np.isin(true, ignored)
    if not kept.any():
        raise InputError("every pixel of the truth is ignored.", fix="Check --ignore-index.")
    _check_range(counts, kept, (true, predicted), maps, ignored)

    declared = {*maps.names, *range(maps.channels or 0)} - set(ignored)
    ids = sorted({*np.unique(true[kept]).tolist(), *np.unique(predicted[kept]).tolist(), *declared})
    if (
        maps.channels
        and max(maps.names, default=0) >= maps.channels
        and max(maps.names) not in ignored
    ):
        problem = f"there are {len(maps.names)} names, and scores for {maps.channels} classes."
        raise InputError(problem, file="--names", fix="Give one name for each class.")
    return Outcomes(
        counts=counts,
        cell=np.flatnonzero(kept),
        true=np.searchsorted(ids, true[kept]),
        predicted=np.searchsorted(ids, predicted[kept]),
        pixels=pixels[kept],
        classes=Classes.named(ids, maps.names, exact=False, ignored=ignored),
        scored=~np.isin(ids, ignored),
        ignored=ignored,
        ignored_pixels=int(pixels[~kept].sum()),
        notes=notes,
        notices=notices,
    )


def _values(side: np.ndarray) -> set[int]:
    return set(np.unique(side).tolist())


def _binary_sides(
    true: np.ndarray, predicted: np.ndarray, maps: LabelMaps, options: SemanticOptions
) -> dict[str, np.ndarray]:
    """The sides on which 255 is a binary mask's foreground. Decided once, over all images."""
    ours, theirs = _values(true), _values(predicted)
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
    true: np.ndarray, predicted: np.ndarray, pixels: np.ndarray, ignored: list[int]
) -> Iterator[Notice]:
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
                "each "
                "was scored as a class. If these are soft or JPEG-compressed masks, threshold them."
            )
            yield Notice("soft_masks", message, suspect=True)
            return
    if VOID in ignored and _values(true) == {0, VOID}:
        message = (
            "The truth holds only 0 and 255, and 255 was ignored, so only class 0 was scored. If "
            "255 is the foreground, pass --ignore-index none."
        )
        yield Notice("foreground_ignored", message, suspect=True)
    if VOID not in ignored and VOID in true and VOID - 1 not in true and VOID not in predicted:
        values = ",".join(map(str, [*ignored, VOID]))
        message = (
            "255 is in the truth and was scored as a class. If it is void, pass --ignore-index "
            f"{values}."
        )
        yield Notice("void_scored", message, suspect=True)
    kept = ~np.isin(true, ignored)
    offset, total = (predicted - true)[kept], pixels[kept].sum()
    agree = {shift: pixels[kept][offset == shift].sum() / max(total, 1) for shift in (-1, 0, 1)}
    shift = max(agree, key=agree.__getitem__)
    if agree[shift] > max(0.5, 3 * agree[0]) and len(_values(true[kept][offset == shift])) > 1:
        message = (
            f"{agree[shift]:.0%} of pixels are predicted as the class one "
            f"{'above' if shift > 0 else 'below'} "
            f"the true one, and {agree[0]:.0%} as the true one. The two sides seem to count "
            "classes "
            "from different numbers; shift one of them."
        )
        yield Notice("labels_shifted", message, suspect=True)
