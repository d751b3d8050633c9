"""From raw pixel values to classes: what is ignored, and what 255 means in this data."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from evalkit.analysis.class_warnings import background_warning, numbering_warnings
from evalkit.errors import InputError, short_list
from evalkit.io.classes.indices import renumbered
from evalkit.io.classes.presets import VOID
from evalkit.io.classes.table import Classes
from evalkit.tasks.semantic.data import LabelMaps, PixelCounts
from evalkit.tasks.semantic.options import SemanticOptions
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
    void = set() if maps.names.keys() == {0, VOID} else {VOID}
    ignored = sorted(void if options.ignore_index is None else set(options.ignore_index))
    notes, warnings = [], []
    if maps.numbering:
        true = renumbered(true, maps.numbering.truth, "the ground truth", [VOID])
        predicted = renumbered(predicted, maps.numbering.predictions, "the predictions", [VOID])
        warnings = maps.numbering.unmatched_warnings(predicted[~np.isin(true, ignored)].tolist())
        strays = {n: name for n, name in maps.numbering.unmatched.items() if n in predicted}
        maps = replace(maps, names=maps.names | strays, channels=None)
    elif sides := _binary_sides(true, predicted, maps, options):
        for side in sides.values():
            side[side >= VOID] = 1
        notes.append(f"Binary masks: white in the {' and '.join(sides)} is the foreground, class 1")
    warnings += list(_suspicions(true, predicted, pixels, ignored, options.ignore_index is None))
    for value, name in maps.names.items():
        if name == "ignore" and value in true and value not in (*ignored, *predicted):
            message = (
                f"The label {value} is called ignore, and was scored as a class. If it marks "
                f"unlabelled pixels, as in nnU-Net, pass --ignore-index {value}."
            )
            warnings.append(make_warning("void_scored", message))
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
        causes = (
            w.message
            for w in warnings
            if w.code in ("class_numbering", "labels_shifted", "soft_masks")
        )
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
                f"label {value} is not a class index{limit}.",
                file=source.file,
                record=source.record,
                fix=f"If it marks unlabelled pixels, pass --ignore-index {value}. If the two "
                "sides number the classes differently, pass --class-map.",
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
        is_blurred = max(levels) == VOID and VOID - 1 in levels and extreme > 0.8 * total
        is_scaled = (
            name == "predictions"
            and _values(true) <= {0, 1, VOID}
            and max(levels - {VOID}, default=0) > 1
        )
        if (len(levels) > 30 and is_blurred) or (len(levels) > 8 and is_scaled):
            message = (
                f"The {name} hold {len(levels)} grey levels, and "
                "each was scored as a class. If these are soft or JPEG-compressed masks, "
                "pass --threshold 0.5."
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
            fix = f"Pass --background {value} instead, which only leaves it out of the means."
            yield background_warning(value, "pixels", own / total, fix)
    yield from numbering_warnings(true[kept], predicted[kept], pixels[kept], "pixels", presets=True)


def _may_be_foreground(true: np.ndarray, predicted: np.ndarray, pixels: np.ndarray) -> bool:
    """Whether 255, in a truth that is not plainly binary, looks more like a class than void."""
    levels = _values(true) - {VOID}
    if VOID not in true or 0 not in true:
        return False
    outweighs = pixels[true == VOID].sum() > pixels[(true != 0) & (true != VOID)].sum()
    grey_levels = len(levels) <= 4 and max(levels) >= 50
    return bool(outweighs or grey_levels or (len(levels) <= 3 and VOID in predicted))
