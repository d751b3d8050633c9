"""Classes that overlap: a channel for each, or labels that are gathered into regions."""

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import NamedTuple

from evalkit.compute.backend import Array
from evalkit.compute.resize import resized_labels, resized_scores
from evalkit.compute.score_kinds import is_float, is_whole
from evalkit.errors import TRUTH_FIRST, InputError, counted, size_error
from evalkit.maps.soft_masks import WHITE
from evalkit.maps.stored import MapPair, PixelMap
from evalkit.tasks.semantic.data import LabelMaps
from evalkit.tasks.semantic.load.arrays import TRUE_MAPS, VOLUME_FIX, classes_first, map_of_batch
from evalkit.tasks.semantic.load.scores import check_values, cutoffs
from evalkit.tasks.semantic.options import SemanticOptions
from evalkit.tasks.semantic.overlap.codes import mask_flags, score_flags, stacked_codes, true_flags
from evalkit.tasks.semantic.overlap.regions import Regions

SHAPES = (
    "With --multilabel, both sides are (images, classes, height, width), perhaps with a depth "
    "before the height. For label maps, give --names a dataset.json with regions."
)
TRUE_CHANNELS = TRUE_MAPS._replace(shape_fix=SHAPES, has_channels=True)


class StoredPair(NamedTuple):
    """Both maps of one image, in the shapes that they were saved in."""

    truth: PixelMap
    prediction: PixelMap
    is_volume: bool  # false if only the shapes can show it


def channel_maps(
    images: list[str], read: Callable[[int], StoredPair], options: SemanticOptions
) -> LabelMaps:
    """The maps of these images, which load as the codes of their layers."""
    first, _ = coded_pair(read(0), options)
    layers = len(first.values)
    axes = first.values.ndim

    def load(number: int) -> MapPair:
        truth, prediction = coded_pair(read(number), options)
        if (len(truth.values), truth.values.ndim) != (layers, axes):
            raise _error(truth, "it differs from the first in its number of channels or axes.")
        return truth, prediction

    return LabelMaps(images=images, load=load, volumes=axes == 4, layers=layers)


def coded_pair(pair: StoredPair, options: SemanticOptions) -> MapPair:
    """Both maps as codes, with a layer for each class and the size of the ground truth."""
    truth, prediction, is_volume = pair
    check_values(truth, prediction)
    true_codes = stacked_codes(_true_layers(truth, is_volume, options))
    truth = truth._replace(values=true_codes)
    pred_codes = stacked_codes(_predicted_layers(prediction, truth, options))
    return truth, prediction._replace(values=pred_codes)


def _true_layers(truth: PixelMap, is_volume: bool, options: SemanticOptions) -> list[Array]:
    regions = options.regions
    ignored = options.ignored_in_channels
    shape = tuple(truth.values.shape)
    may_have_channels = len(shape) == 4 or (len(shape) == 3 and not is_volume)
    if regions and not (may_have_channels and len(regions.labels) in (shape[0], shape[-1])):
        labels = map_of_batch(truth.values, TRUE_MAPS, truth.file, is_volume, truth.record)
        masks = _region_masks(truth._replace(values=labels), regions, ignored)
        is_ignored = _is_any(labels, ignored)
        return [true_flags(mask & ~is_ignored, None, is_ignored) for mask in masks]
    if not may_have_channels:
        raise _error(truth, f"its shape is {shape}, without an axis for the classes.")

    fix = f"Each true channel is a mask of 0 and 1. {VOLUME_FIX if regions else TRUTH_FIRST}"
    _check_known(truth, [0, 1, WHITE, *ignored], "is not 0 or 1", fix)
    layers = []
    for channel in _channels_first(truth.values, regions):
        is_ignored = _is_any(channel, ignored)
        is_one = (channel == 1) & ~is_ignored
        layers.append(true_flags(is_one, _is_any(channel, [WHITE]) & ~is_ignored, is_ignored))
    return layers


def _channels_first(values: Array, regions: Regions | None) -> Array:
    """The channels are last only if that axis is the shortest, or alone fits the regions."""
    shape = tuple(values.shape)
    is_last = shape[0] != len(regions.labels) if regions else shape[-1] < min(shape[:-1])
    return classes_first(values, shape[:-1] if is_last else shape[1:])


def _predicted_layers(
    prediction: PixelMap, truth: PixelMap, options: SemanticOptions
) -> list[Array]:
    """`truth` is coded already."""
    layers = len(truth.values)
    regions = options.regions
    values = _fitted(prediction, truth, options)
    prediction = prediction._replace(values=values)
    if regions and (labels := _predicted_labels(prediction, regions, options)) is not None:
        ignored = options.ignored_in_channels
        masks = _region_masks(prediction._replace(values=labels), regions, ignored)
        return list(map(mask_flags, masks))
    if len(values) != layers:
        problem = f"it has {counted(len(values), 'channel')}, and the ground truth has {layers}."
        raise _error(prediction, problem)
    if is_float(values) or options.scores:
        probability, logit = cutoffs(options.threshold, options.scores)
        return [score_flags(channel, probability, logit) for channel in values]
    fix = "If these are scores, pass --scores raw with a --threshold, such as 128."
    _check_known(prediction, [0, 1, WHITE], "is not 0 or 1", fix)
    return [mask_flags(channel != 0) for channel in values]


def _fitted(prediction: PixelMap, truth: PixelMap, options: SemanticOptions) -> Array:
    """The prediction with its channels first, at the truth's size. A label map gets one channel."""
    values = prediction.values
    size = tuple(truth.values.shape[1:])
    if values.ndim == len(size) + 2 and len(values) == 1:
        values = values[0]
    if values.ndim == len(size):
        values = values[None]
    if values.ndim != len(size) + 1:
        raise _error(prediction, f"its shape is {tuple(prediction.values.shape)}.")
    values = classes_first(values, size)
    pred_size = tuple(values.shape[1:])
    if pred_size == size:
        return values
    if not options.resize:
        raise size_error(pred_size, size, truth.file, prediction.file, prediction.record)
    if is_whole(values) and not options.scores:
        return resized_labels(values, (len(values), *size))
    return resized_scores(values, size)


def _predicted_labels(
    prediction: PixelMap, regions: Regions, options: SemanticOptions
) -> Array | None:
    """The label of each pixel, or None if the channels are those of the regions."""
    values = prediction.values
    if options.scores or options.threshold is not None:
        return None
    if len(values) == 1 and is_whole(values):
        return values[0]
    if len(values) != regions.known_labels[-1] + 1:
        return None
    if len(values) == len(regions.labels):
        problem = f"its {len(values)} channels could be those of the labels or of the regions."
        fix = "For regions, pass --scores probabilities or logits. For labels, save the top one."
        raise _error(prediction, problem, fix)
    return (values * 1).argmax(0)


def _region_masks(labels: PixelMap, regions: Regions, ignored: Sequence[int]) -> list[Array]:
    fix = "Add it to a region in --names. If it marks unlabelled pixels, pass --ignore-index."
    _check_known(labels, [*regions.known_labels, *ignored], "is in no region", fix)
    return [_is_any(labels.values, region) for region in regions.labels.values()]


def _is_any(values: Array, wanted: Iterable[int]) -> Array:
    """Which values are wanted. torch would wrap a number that the values' type cannot hold."""
    if values.itemsize == 1:
        is_signed = str(values.dtype).removeprefix("torch.") == "int8"
        possible = range(-128, 128) if is_signed else range(256)
        wanted = [value for value in wanted if value in possible]
    return reduce(operator.or_, (values == value for value in wanted), values != values)


def _check_known(side: PixelMap, known: list[int], problem: str, fix: str) -> None:
    is_unknown = ~_is_any(side.values, known)
    if is_unknown.any():
        raise _error(side, f"the value {float(side.values[is_unknown][0]):g} {problem}.", fix)


def _error(side: PixelMap, problem: str, fix: str = SHAPES) -> InputError:
    return InputError(problem, file=side.file, record=side.record, fix=fix)
