"""From the counts of classes that overlap to their outcomes. Each is scored against its absence."""

import math

import numpy as np

from evalkit.errors import InputError, short_list
from evalkit.io.classes.presets import VOID
from evalkit.io.classes.table import Classes
from evalkit.maps.counting import PixelCounts
from evalkit.tasks.semantic.data import LabelMaps
from evalkit.tasks.semantic.load.scores import cutoffs
from evalkit.tasks.semantic.options import SemanticOptions
from evalkit.tasks.semantic.outcomes import PixelOutcomes
from evalkit.tasks.semantic.overlap import codes
from evalkit.tasks.semantic.readings.cells import SideReading, distinct
from evalkit.warning_codes import ReportWarning, make_warning

# What a code is read as, if not as its layer's class.
ABSENT = -1
UNLABELLED = -2


def find_channel_outcomes(
    counts: PixelCounts, maps: LabelMaps, options: SemanticOptions
) -> PixelOutcomes:
    """Decide what the codes stand for. The first class is ABSENT, which is not scored."""
    assert maps.layers is not None
    stored_true, stored_pred = counts.values()
    pixels = counts.totals()
    layer, true_flags = np.divmod(stored_true, codes.CODES)
    is_predicted, notes = _read_predictions(stored_pred % codes.CODES, options)
    is_void, warnings = _read_white(layer, true_flags, options)
    kept = ~is_void & (true_flags != codes.IGNORED)
    if not kept.any():
        raise InputError("every pixel of the truth is ignored.", fix="Check --ignore-index.")
    true = np.where(true_flags != 0, layer, ABSENT)
    true[~kept] = UNLABELLED
    predicted = np.where(is_predicted, layer, ABSENT)

    named = _named_classes(maps)
    classes = Classes([ABSENT, *named.ids], ["nothing", *named.names])
    background = None
    if options.background is not None and options.background.lower() != "none":
        background = named.find(options.background, "--background") + 1
    ignored = set(options.ignored_in_channels)
    if is_void.any():
        ignored.add(VOID)
    return PixelOutcomes(
        counts=counts,
        cell=np.flatnonzero(kept),
        true=true[kept] - ABSENT,
        predicted=predicted[kept] - ABSENT,
        pixels=pixels[kept],
        classes=classes,
        scored=np.array(classes.ids) != ABSENT,
        background=background,
        ignored=sorted(ignored),
        unlabelled=[UNLABELLED],
        ignored_pixels=math.ceil(pixels[~kept].sum() / maps.layers),
        layers=maps.layers,
        truth_reading=SideReading(stored_true, true),
        pred_reading=SideReading(stored_pred, predicted),
        notes=notes,
        warnings=warnings,
    )


def _named_classes(maps: LabelMaps) -> Classes:
    ids = list(range(maps.layers or 0))
    names = maps.names
    if len(names) == len(ids) + 1 and names.get(0, "").lower() == "background":
        names = {label - 1: name for label, name in names.items() if label}  # it has no channel
    return Classes.named(ids, names, exact=True)


def _read_predictions(flags: np.ndarray, options: SemanticOptions) -> tuple[np.ndarray, list[str]]:
    """Whether each cell predicts its class, and a note on how scores were read."""
    seen = int(np.bitwise_or.reduce(flags))
    as_probability = flags & codes.REACHES_AS_PROBABILITY != 0
    if not seen & codes.IS_SCORE:
        if options.threshold is not None:
            raise InputError("--threshold needs a score for each class.", fix="Leave it out.")
        return as_probability, []
    threshold, _ = cutoffs(options.threshold, options.scores)
    if options.scores == "raw":
        return as_probability, [f"Read as raw scores; each class from {threshold:g}"]
    leaves_unit_range = seen & (codes.IS_NEGATIVE | codes.EXCEEDS_ONE)
    if options.scores != "logits" and not leaves_unit_range:
        return as_probability, [f"Read as probabilities; each class from {threshold:g}"]
    if options.scores == "probabilities":
        problem = "the predictions lie outside 0 to 1, so they are not probabilities."
        raise InputError(problem, fix="Pass --scores logits, or --scores raw with a --threshold.")
    if not options.scores and not seen & codes.IS_NEGATIVE:
        raise InputError(
            "the predictions exceed 1 and are never negative, so they are neither probabilities "
            "nor logits.",
            fix="Pass --scores raw, with a --threshold in their own units.",
        )
    note = f"Read as logits; each class from probability {threshold:g}"
    return flags & codes.REACHES_AS_LOGIT != 0, [note]


def _read_white(
    layer: np.ndarray, true_flags: np.ndarray, options: SemanticOptions
) -> tuple[np.ndarray, list[ReportWarning]]:
    """Which cells are void. 255 is the class where the masks are 0 and 255, and void beside 1."""
    is_white = true_flags == codes.WHITE_OR_VOID
    with_white = distinct(layer[is_white])
    with_one = distinct(layer[true_flags == codes.ONE])
    if not with_white or not with_one or options.ignore_index == ():
        return np.zeros(len(layer), bool), []
    if with_white & with_one:
        return is_white, []
    message = (
        f"The true channels {short_list(sorted(with_white))} hold 255, and the others 1. If 255 "
        "is the class, pass --ignore-index none. If it marks unlabelled pixels, pass "
        "--ignore-index 255."
    )
    return is_white, [make_warning("foreground_ignored", message)]
