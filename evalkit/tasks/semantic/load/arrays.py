"""The shapes of label maps in arrays: labels, one-hot channels, or scores for each class."""

import math

from evalkit.compute.backend import Array
from evalkit.compute.score_kinds import is_whole
from evalkit.errors import TRUTH_FIRST, InputError
from evalkit.maps.arrays import spatial_axes, squeezed
from evalkit.maps.stored import MapKind

SHAPES = (
    "Labels are (images, height, width) or (volumes, depth, height, width). Scores have one more "
    "axis for the classes, second or last."
)
VOLUME_FIX = "If these are volumes, pass --spacing with three values."
MOST_CHANNELS = 4  # an axis as short as this is not taken for a volume's depth
MOST_LIKELY_CHANNELS = 16  # up to this length it is only if its slices hang together
LEAST_SLICE_IOU = 0.5  # of neighbouring slices that hang together
SOLIDITY = 1.5  # how much more alike than its channels the rows of a solid shape are

TRUE_MAPS = MapKind("label maps", is_truth=True, shape_fix=SHAPES, may_have_channels=True)
PREDICTED_MAPS = TRUE_MAPS._replace(is_truth=False, may_repeat=True)


def one_map(values: Array, kind: MapKind, file: str, is_volume: bool, record: str = "") -> Array:
    """One image or volume. Ground truth becomes labels, and scores may still have classes last.

    Unless it is known to be a volume, a ground truth of three axes may be one-hot.
    """
    values = squeezed(values, kind, file, record, is_volume)
    if kind.is_truth and values.ndim > spatial_axes(is_volume):
        return _true_labels(values, file)
    return values


def map_of_batch(values: Array, kind: MapKind, file: str, volumes: bool, record: str = "") -> Array:
    """As `one_map`, for an item of a batch. A ground truth of four axes is then a volume."""
    is_volume = volumes or (kind.is_truth and values.ndim == 4)
    return one_map(values, kind, file, is_volume, record)


def _true_labels(values: Array, file: str) -> Array:
    """Labels from one-hot channels. An array of three long axes that is not one-hot is a volume."""
    shape = tuple(values.shape)
    # The channels are on the first or the last axis, more likely on the shorter of the two.
    end_axes = sorted((0, len(shape) - 1), key=shape.__getitem__)
    may_be_volume = len(shape) == 3 and shape[end_axes[0]] > MOST_CHANNELS
    or_volumes = f" {VOLUME_FIX}" if len(shape) == 3 else ""
    if not is_whole(values):
        problem = f"its images have the shape {shape}, and hold scores."
        raise InputError(problem, file=file, fix=f"{SHAPES} {TRUTH_FIRST}")
    if values.min() < 0 or values.max() > 1:
        if may_be_volume:
            return values
        problem = f"its images have the shape {shape}, and are not one-hot."
        raise InputError(problem, file=file, fix=SHAPES + or_volumes)
    ones = values == 1
    for axis in end_axes:
        if _is_one_hot(ones, axis):
            return (ones * 1).argmax(axis)
    channels = ones.swapaxes(0, end_axes[0])
    if may_be_volume and not _lacks_only_background(channels) and not _are_unrelated(channels):
        return values
    raise InputError(
        f"its images have the shape {shape}, and some pixels are in no channel or in several.",
        file=file,
        fix="One-hot truth has a channel for the background. If each channel is a class on its "
        f"own, pass --multilabel.{or_volumes}",
    )


def _is_one_hot(ones: Array, axis: int) -> bool:
    pixels = math.prod(ones.shape) // ones.shape[axis]
    return int(ones.sum()) == pixels and bool(ones.any(axis).all())


def _lacks_only_background(channels: Array) -> bool:
    """Whether several channels are in use and never overlap. The slices of a structure would."""
    channels_in_use = int(channels.any(1).any(1).sum())
    return channels_in_use >= 2 and int(channels.any(0).sum()) == int(channels.sum())


def _are_unrelated(channels: Array) -> bool:
    """Whether solid shapes fill several channels, and do not go on from one into the next.

    A structure in a volume is much the same in the next slice, as it is in the next row.
    """
    if len(channels) > MOST_LIKELY_CHANNELS:
        return False
    channels_in_use = int(channels.any(1).any(1).sum())
    if 2 * channels_in_use < len(channels):
        return False
    across, down, along = (_continuity(channels.swapaxes(0, axis)) for axis in range(3))
    return across < LEAST_SLICE_IOU and min(down, along) > max(LEAST_SLICE_IOU, SOLIDITY * across)


def _continuity(mask: Array) -> float:
    """The IoU of a mask with itself, moved by one step along its first axis."""
    either = int((mask[1:] | mask[:-1]).sum())
    return int((mask[1:] & mask[:-1]).sum()) / max(either, 1)


def thin_volume_notes(labels: Array) -> list[str]:
    """A note if a true array that was taken for a volume could be masks of a few classes."""
    slices = min(labels.shape[0], labels.shape[-1])
    if labels.ndim != 3 or slices > MOST_LIKELY_CHANNELS or labels.max() > 1:
        return []
    return [f"Read as volumes of {slices} slices; if those are classes, pass --multilabel"]


def classes_first(scores: Array, size: tuple[int, ...]) -> Array:
    """The scores with the class axis first, since Keras has it last.

    The ground truth's `size` shows which axis it is. If the sizes differ, it is the shortest.
    """
    shape = tuple(scores.shape)
    if len(shape) <= len(size) or shape[1:] == size:
        return scores
    if shape[:-1] == size or shape[-1] < min(shape[:-1]):
        for axis in range(len(size), 0, -1):
            scores = scores.swapaxes(axis, axis - 1)
    return scores


def channel_count(scores: Array, size: tuple[int, ...]) -> int | None:
    """The number of classes that a prediction has scores for, or None if a pixel has one value."""
    if scores.ndim > len(size):
        return len(classes_first(scores, size))
    return None
