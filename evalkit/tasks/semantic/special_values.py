"""The values in label maps that are no class index: void, white, and shades of grey.

Each function takes the cells of the confusion matrix: a true value, a predicted one, and pixels.
"""

from collections.abc import Iterator

import numpy as np

from evalkit.analysis.class_warnings import background_warning
from evalkit.errors import short_list
from evalkit.io.classes.presets import VOID
from evalkit.maps.decoding import lossy_error
from evalkit.maps.soft_masks import WHITE_16, is_blurred, white_of
from evalkit.tasks.semantic.data import LabelMaps
from evalkit.tasks.semantic.options import SemanticOptions
from evalkit.warning_codes import ANY_GATE, ReportWarning, make_warning

STRAY_SHARE = 0.02
MOST_LABELS = 8  # beside a two-level truth. More levels are not classes


def _values(side: np.ndarray) -> set[int]:
    return set(np.unique(side).tolist())


def _has_many_classes(maps: LabelMaps) -> bool:
    return (maps.channels or 0) > 2 or bool(set(maps.names) - {0, 1, VOID})


def cut_soft_masks(
    true: np.ndarray, predicted: np.ndarray, pixels: np.ndarray, maps: LabelMaps
) -> list[ReportWarning]:
    """Make soft masks black and white, in place, at half of white."""
    soft = []
    is_truth_soft = _is_blurred(true, pixels) and not _has_many_classes(maps)
    if is_truth_soft:
        true[:] = VOID * (2 * true > white_of(true))
        soft.append("ground truth")
    is_two_level = _values(true) <= {0, 1, VOID, WHITE_16} and not _has_many_classes(maps)
    levels = _values(predicted) - {VOID}
    are_shades = len(levels) > MOST_LABELS and 2 * max(levels) > white_of(predicted)
    if is_two_level and (are_shades or _is_blurred(predicted, pixels)):
        predicted[:] = 2 * predicted > white_of(predicted)
        soft.append("predictions")
    for side, values, path in zip(
        ("ground truth", "predictions"),
        (true, predicted),
        (maps.truth_jpeg, maps.pred_jpeg),
        strict=True,
    ):
        if path and side not in soft and not _values(values) <= {0, 1, VOID}:
            raise lossy_error(path)
    if soft:
        message = (
            f"Soft masks in the {' and the '.join(soft)} are foreground from half of white. "
            "That is as with --threshold 0.5."
        )
        return [make_warning("soft_masks", message)]
    if is_two_level and len(levels) > MOST_LABELS:
        message = (
            f"The predictions hold {len(levels)} values up to {max(levels)}, and the ground truth "
            "is two-level. If they are probabilities with 255 for 1, pass --threshold 0.5."
        )
        return [
            make_warning("grey_levels", message, suspect=1 not in _values(true) and VOID in true)
        ]
    return []


def _is_blurred(side: np.ndarray, pixels: np.ndarray) -> bool:
    levels, position = np.unique(side, return_inverse=True)
    return is_blurred(levels, np.bincount(position, pixels))


def binary_sides(
    true: np.ndarray, predicted: np.ndarray, maps: LabelMaps, options: SemanticOptions
) -> dict[str, np.ndarray]:
    """The sides on which 255 is a binary mask's foreground. Decided once, over all images."""
    true_values, pred_values = (
        {VOID if value == WHITE_16 else value for value in _values(side)}
        for side in (true, predicted)
    )
    if (maps.channels or 0) > 2 or set(maps.names) - {0, 1} or not true_values <= {0, 1, VOID}:
        return {}
    if not (pred_values <= {0, 1} or pred_values <= {0, VOID}):
        return {}
    if VOID in (options.ignore_index or ()) and 1 not in true_values:
        return {}
    sides = {}
    if VOID in true_values and 1 not in true_values:
        sides["truth"] = true
    if VOID in pred_values:
        sides["predictions"] = predicted
    return sides


def ignored_labels(
    true: np.ndarray, predicted: np.ndarray, maps: LabelMaps, options: SemanticOptions
) -> tuple[list[int], list[ReportWarning]]:
    """The labels to leave out; and a warning for those that --ignore-index does not list."""
    if options.ignore_index == ():
        return [], []
    ignored = set(options.ignore_index or ())
    if options.ignore_index is None and maps.names.keys() != {0, VOID}:
        ignored = {VOID}
    void = {
        value for value, name in maps.names.items() if name.lower() == "ignore" and value in true
    }
    is_class = VOID in maps.names or VOID in predicted or VOID - 1 in true
    if VOID in true and not is_class:
        void.add(VOID)
    if not (void := void - ignored):
        return sorted(ignored), []
    message = (
        f"The label {short_list(sorted(void))} marks unlabelled pixels, and is left out. "
        "--ignore-index none scores it as a class."
    )
    return sorted(ignored | void), [make_warning("void_scored", message)]


def void_doubts(
    true: np.ndarray,
    predicted: np.ndarray,
    pixels: np.ndarray,
    ignored: list[int],
    maps: LabelMaps,
    options: SemanticOptions,
) -> Iterator[ReportWarning]:
    """Warnings for ignored labels that seem to be a class, or the background."""
    total = pixels.sum()
    if (
        options.ignore_index is None
        and VOID in ignored
        and _may_be_class(true, predicted, pixels, maps)
    ):
        others = short_list(sorted(_values(true) - {VOID}))
        message = (
            f"255 is {pixels[true == VOID].sum() / total:.1%} of the truth, and the other values "
            f"are {others}. If it is a class or the foreground, pass --ignore-index none. If it "
            "marks unlabelled pixels, pass --ignore-index 255."
        )
        yield make_warning("foreground_ignored", message)
    classes = len(_values(true[~np.isin(true, ignored)]))
    if VOID in (options.ignore_index or ()) and _values(true) == {0, VOID}:
        message = (
            "The ground truth holds only 0 and 255, so --ignore-index 255 leaves one class. If "
            "255 is the foreground, leave that option out."
        )
        yield make_warning("foreground_ignored", message, False, affects=[ANY_GATE])
    for value in set(options.ignore_index or ()) - {VOID}:
        count = pixels[true == value].sum()
        is_predicted = 2 * pixels[(true == value) & (predicted == value)].sum() > count
        # Void is a small share that no model predicts, beside several classes.
        if value >= 0 and count and (classes == 1 or 2 * count > total or is_predicted):
            fix = f"Pass --background {value} instead, which only leaves it out of the means."
            yield background_warning(value, "pixels", count / total, fix)


def _may_be_class(
    true: np.ndarray, predicted: np.ndarray, pixels: np.ndarray, maps: LabelMaps
) -> bool:
    """Whether 255, in a truth that is not plainly binary, looks more like a class than void."""
    levels = _values(true) - {VOID}
    if VOID not in true or 0 not in true:
        return False
    are_grey_levels = len(levels) <= 4 and max(levels) >= 50 and max(levels) >= (maps.channels or 0)
    is_predicted = len(levels) <= 3 and VOID in predicted
    # Beside 0 and 255, a few stray pixels do not make a map of classes.
    others = pixels[(true != 0) & (true != VOID)].sum()
    is_only_other_value = others < STRAY_SHARE * pixels[
        true == VOID
    ].sum() and not _has_many_classes(maps)
    return bool(are_grey_levels or is_predicted or is_only_other_value)
