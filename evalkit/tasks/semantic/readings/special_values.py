"""The values in label maps that are no class index: void, white, and shades of grey."""

from collections.abc import Iterator

import numpy as np

from evalkit.analysis.class_warnings import background_warning
from evalkit.errors import short_list
from evalkit.io.classes.presets import VOID
from evalkit.maps.decoding import lossy_error
from evalkit.maps.soft_masks import WHITE, WHITE_16, is_blurred, white_of
from evalkit.tasks.semantic.data import LabelMaps
from evalkit.tasks.semantic.options import SemanticOptions
from evalkit.tasks.semantic.readings.cells import CellValues, distinct
from evalkit.warning_codes import ANY_GATE, ReportWarning, make_warning

MOST_LABELS = 8  # in predictions beside a two-level truth. More levels are not classes
# A truth with at most so many values besides 255, one of them as bright as this, uses grey levels.
MOST_GREY_CLASSES = 4
LEAST_GREY_LEVEL = 50
MOST_CLASSES_BESIDE_WHITE = 3  # if 255 is predicted
STRAY_SHARE = 0.02  # of the pixels that are 255


def _has_many_classes(maps: LabelMaps) -> bool:
    return (maps.channels or 0) > 2 or bool(set(maps.names) - {0, 1, VOID})


def cut_soft_masks(cells: CellValues, maps: LabelMaps) -> tuple[CellValues, list[ReportWarning]]:
    """The cells with any soft masks made black and white, at half of white."""
    true, predicted, pixels = cells
    may_be_binary = not _has_many_classes(maps)
    soft_sides = []
    if may_be_binary and _is_blurred(true, pixels):
        true = np.where(2 * true > white_of(true), WHITE, 0)
        soft_sides.append("ground truth")
    elif maps.truth_jpeg and not distinct(true) <= {0, 1, WHITE}:
        raise lossy_error(maps.truth_jpeg)

    is_two_level = may_be_binary and distinct(true) <= {0, 1, WHITE, WHITE_16}
    pred_levels = distinct(predicted) - {WHITE}
    has_many_levels = len(pred_levels) > MOST_LABELS
    are_shades = has_many_levels and 2 * max(pred_levels) > white_of(predicted)
    if is_two_level and (are_shades or _is_blurred(predicted, pixels)):
        predicted = np.where(2 * predicted > white_of(predicted), 1, 0)
        soft_sides.append("predictions")
    elif maps.pred_jpeg and not distinct(predicted) <= {0, 1, WHITE}:
        raise lossy_error(maps.pred_jpeg)

    warnings = []
    if soft_sides:
        message = (
            f"Soft masks in the {' and the '.join(soft_sides)} are foreground from half of white. "
            "That is as with --threshold 0.5."
        )
        warnings.append(make_warning("soft_masks", message))
    elif is_two_level and has_many_levels:
        message = (
            f"The predictions hold {len(pred_levels)} values up to {max(pred_levels)}, and the "
            "ground truth is two-level. If they are probabilities with 255 for 1, pass "
            "--threshold 0.5."
        )
        is_black_and_white = 1 not in true and WHITE in true
        warnings.append(make_warning("grey_levels", message, suspect=is_black_and_white))
    return CellValues(true, predicted, pixels), warnings


def _is_blurred(values: np.ndarray, pixels: np.ndarray) -> bool:
    levels, position = np.unique(values, return_inverse=True)
    return is_blurred(levels, np.bincount(position, pixels))


def read_white_as_foreground(
    cells: CellValues, maps: LabelMaps, options: SemanticOptions
) -> tuple[CellValues, list[str]]:
    """The cells with white as class 1 if the maps are binary masks, and a note that says so."""
    true, predicted, pixels = cells
    true_values = _with_one_white(true)
    pred_values = _with_one_white(predicted)
    has_two_classes = (maps.channels or 0) <= 2 and set(maps.names) <= {0, 1}
    are_preds_binary = pred_values <= {0, 1} or pred_values <= {0, WHITE}
    if not (has_two_classes and true_values <= {0, 1, WHITE} and are_preds_binary):
        return cells, []
    if WHITE in (options.ignore_index or ()) and 1 not in true_values:
        return cells, []
    sides = []
    if WHITE in true_values and 1 not in true_values:
        true = np.where(true >= WHITE, 1, true)
        sides.append("truth")
    if WHITE in pred_values:
        predicted = np.where(predicted >= WHITE, 1, predicted)
        sides.append("predictions")
    if not sides:
        return cells, []
    note = f"Binary masks: white in the {' and '.join(sides)} is the foreground, class 1"
    return CellValues(true, predicted, pixels), [note]


def _with_one_white(values: np.ndarray) -> set[int]:
    """The values that occur, with 16-bit white as 8-bit white."""
    return {WHITE if value == WHITE_16 else value for value in distinct(values)}


def ignored_labels(
    cells: CellValues, maps: LabelMaps, options: SemanticOptions
) -> tuple[list[int], list[ReportWarning]]:
    """The labels to leave out, and a warning for those that --ignore-index does not list."""
    if options.ignore_index == () or options.instance_ids:
        return sorted(set(options.ignore_index or ())), []
    ignored = set(options.ignore_index or ())
    if options.ignore_index is None and maps.names.keys() != {0, VOID}:
        ignored = {VOID}

    called_ignore = {value for value, name in maps.names.items() if name.lower() == "ignore"}
    unlabelled = {value for value in called_ignore if value in cells.true}
    is_255_a_class = VOID in maps.names or VOID in cells.predicted or VOID - 1 in cells.true
    if VOID in cells.true and not is_255_a_class:
        unlabelled.add(VOID)
    unlisted = unlabelled - ignored
    if not unlisted:
        return sorted(ignored), []
    message = (
        f"The label {short_list(sorted(unlisted))} marks unlabelled pixels, and is left out. "
        "--ignore-index none scores it as a class."
    )
    return sorted(ignored | unlisted), [make_warning("void_scored", message)]


def void_doubts(
    cells: CellValues, ignored: list[int], maps: LabelMaps, options: SemanticOptions
) -> Iterator[ReportWarning]:
    """Warnings for ignored labels that seem to be a class, or the background."""
    true, predicted, pixels = cells
    total = pixels.sum()
    if options.ignore_index is None and VOID in ignored and _may_be_class(cells, maps):
        others = short_list(sorted(distinct(true) - {VOID}))
        message = (
            f"255 is {pixels[true == VOID].sum() / total:.1%} of the truth, and the other values "
            f"are {others}. If it is a class or the foreground, pass --ignore-index none. If it "
            "marks unlabelled pixels, pass --ignore-index 255."
        )
        yield make_warning("foreground_ignored", message)

    listed = set(options.ignore_index or ())
    if VOID in listed and distinct(true) == {0, VOID}:
        message = (
            "The ground truth holds only 0 and 255, so --ignore-index 255 leaves one class. If "
            "255 is the foreground, leave that option out."
        )
        yield make_warning("foreground_ignored", message, False, affects=[ANY_GATE])

    leaves_one_class = len(distinct(true) - set(ignored)) == 1
    for value in listed - {VOID}:
        count = pixels[true == value].sum()
        is_mostly_predicted = 2 * pixels[(true == value) & (predicted == value)].sum() > count
        # True void is a small share that no model predicts, beside several classes.
        looks_like_background = leaves_one_class or 2 * count > total or is_mostly_predicted
        if value >= 0 and count and looks_like_background:
            fix = f"Pass --background {value} instead, which only leaves it out of the means."
            yield background_warning(value, "pixels", count / total, fix)


def _may_be_class(cells: CellValues, maps: LabelMaps) -> bool:
    """Whether 255, in a truth that is not plainly binary, looks more like a class than void."""
    true, predicted, pixels = cells
    if VOID not in true or 0 not in true:
        return False
    levels = distinct(true) - {VOID}
    is_too_high_for_a_class = max(levels) >= max(LEAST_GREY_LEVEL, maps.channels or 0)
    if len(levels) <= MOST_GREY_CLASSES and is_too_high_for_a_class:
        return True
    if len(levels) <= MOST_CLASSES_BESIDE_WHITE and VOID in predicted:
        return True
    # Beside 0 and 255, a few stray pixels do not make a map of classes.
    other_pixels = pixels[(true != 0) & (true != VOID)].sum()
    are_strays = other_pixels < STRAY_SHARE * pixels[true == VOID].sum()
    return bool(are_strays) and not _has_many_classes(maps)
