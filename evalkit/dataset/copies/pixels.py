"""Whether two pictures that look alike are one picture, judged on their pixels.

Saving, resizing and brightening change every pixel a little. A different part in front of the same
camera changes a few pixels much, or has a fine grain of its own. Levels run from 0 to 255.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial import Polynomial
from PIL import Image

from evalkit.dataset.copies.signatures import ORIENTATIONS
from evalkit.io.images.pictures import ReducedPicture, read_reduced

LONGEST_SIDE = 256  # at which pictures are compared
WHITE = 255
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
GREY_UP_TO = 2  # the largest difference between the channels of a grey picture

# A change of brightness or contrast.
FITTED_BLOCK = 3  # it is fitted to the means of blocks with this side
CLIPPED_WITHIN = 8  # levels this near to black or white may have been cut off
STIFFNESS = np.array([1e-6, 1e-5, 3e-4])  # keeps a fit on few levels from bending the others
LEAST_SLOPE = 0.4
MOST_SLOPE = 2.5
MOST_SHIFT = 64  # of the mean level
NOTICEABLE_SHIFT = 2

# What compression and resampling may change, in smoothed pictures.
NOISE = 9
EDGE_SHARE = 0.2  # of the range of levels around a pixel, in addition
ALIASING_SHARE = 0.25  # and this much more, after a resizing or where highlights were cut off
COLOUR_BLOCK = 8  # JPEG keeps colour at a lower resolution
COLOUR_NOISE = 30

# The fine grain, in square tiles.
TILE = 16
LEAST_GRAIN = 0.4  # a standard deviation
LEAST_GRAIN_CORRELATION = 0.1
MOST_UNRELATED_TILES = 0.25  # as a share of those in which both pictures have a grain


class Likeness(NamedTuple):
    """How a copy differs from its original."""

    is_resized: bool
    is_brightened: bool  # or darkened


class _TonedPair(NamedTuple):
    """Two pictures of one size and brightness, as (height, width, channels) levels."""

    first: np.ndarray
    second: np.ndarray
    lost: np.ndarray  # how much was cut off from either, because the other ends at black or white


def compare_pixels(first_path: str, second_path: str, orientation: int) -> Likeness | None:
    """Return how the pictures differ if one is a copy of the other, and otherwise None.

    `orientation` says how the second is mirrored or turned, by its position in ORIENTATIONS.
    """
    first_picture = read_reduced(first_path, "RGB", 2 * LONGEST_SIDE)
    second_picture = read_reduced(second_path, "RGB", 2 * LONGEST_SIDE)
    if first_picture is None or second_picture is None:
        return None
    is_transposed = orientation >= len(ORIENTATIONS) // 2
    step = -1 if is_transposed else 1
    second_size = second_picture.stored_size[::step]
    size = _common_size(first_picture.stored_size, second_size)
    first = _pixels(first_picture, size, None)
    second = _pixels(second_picture, size[::step], ORIENTATIONS[orientation])

    if _is_grey(first) or _is_grey(second):
        first = _luma(first)[..., None]
        second = _luma(second)[..., None]
    shift = abs(float(first.mean() - second.mean()))
    curve = _tone_curve(first, second)
    if shift > MOST_SHIFT or curve is None:
        return None
    toned = _in_the_same_tones(first, second, curve)
    is_resized = first_picture.stored_size != second_size
    if _differ_in_level(toned, is_resized) or _differ_in_colour(toned) or _differ_in_grain(toned):
        return None
    return Likeness(is_resized, is_brightened=shift >= NOTICEABLE_SHIFT)


def _common_size(first: tuple[int, ...], second: tuple[int, ...]) -> tuple[int, ...]:
    """The height and width at which neither picture is enlarged."""
    return tuple(min(*sides, LONGEST_SIDE) for sides in zip(first, second, strict=True))


def _pixels(
    picture: ReducedPicture, size: tuple[int, ...], turn: Image.Transpose | None
) -> np.ndarray:
    height, width = size
    image = picture.image.resize((width, height), Image.Resampling.BICUBIC, picture.extent)
    if turn is not None:
        image = image.transpose(turn)
    return np.asarray(image, np.float32)


def _is_grey(pixels: np.ndarray) -> bool:
    return bool(np.abs(np.diff(pixels, axis=2)).max() <= GREY_UP_TO)


def _luma(pixels: np.ndarray) -> np.ndarray:
    """(height, width) levels, from one channel or three."""
    if pixels.shape[2] == 1:
        return pixels[..., 0]
    return pixels @ LUMA


def _tone_curve(first: np.ndarray, second: np.ndarray) -> Polynomial | None:
    """The parabola from the first's levels to the second's. None if it is too steep or flat."""
    before = _block_means(first, FITTED_BLOCK).ravel()
    after = _block_means(second, FITTED_BLOCK).ravel()
    is_clipped = np.minimum(first, second) <= CLIPPED_WITHIN
    is_clipped |= np.maximum(first, second) >= WHITE - CLIPPED_WITHIN
    is_whole = _block_means(is_clipped.astype(np.float32), FITTED_BLOCK).ravel() == 0
    if not is_whole.any():
        return Polynomial([0, 1])
    before = before[is_whole].astype(float)
    after = after[is_whole]

    level = Polynomial([-before.mean(), 1]) / (WHITE / 2)
    terms = np.vander(level(before), len(STIFFNESS), increasing=True)
    normal_matrix = terms.T @ terms + np.diag(STIFFNESS * len(before))
    change = Polynomial(np.linalg.solve(normal_matrix, terms.T @ (after - before)))
    curve: Polynomial = Polynomial([0, 1]) + change(level)
    slopes = curve.deriv()(np.array([before.min(), before.max()]))
    if slopes.min() < LEAST_SLOPE or slopes.max() > MOST_SLOPE:
        return None
    return curve


def _in_the_same_tones(first: np.ndarray, second: np.ndarray, curve: Polynomial) -> _TonedPair:
    """Apply the curve, and cut both pictures to the levels that neither has lost."""
    table = curve(np.arange(WHITE + 1)).astype(np.float32)
    first = table.take(np.rint(first).astype(np.uint8))
    darkest = max(table.min(), 0)
    brightest = min(table.max(), WHITE)
    first_cut = np.clip(first, darkest, brightest)
    second_cut = np.clip(second, darkest, brightest)
    lost = np.abs(first - first_cut) + np.abs(second - second_cut)
    return _TonedPair(first_cut, second_cut, lost)


def _differ_in_level(pair: _TonedPair, is_resized: bool) -> bool:
    """Whether any spot differs by more than noise. An edge may have moved by part of a pixel."""
    first = _luma(pair.first)
    second = _luma(pair.second)
    ranges = _range_around(first), _range_around(second)
    room = NOISE + _range_around(_luma(pair.lost)) + EDGE_SHARE * np.minimum(*ranges)
    if is_resized or pair.lost.max() > NOISE:
        room += ALIASING_SHARE * np.maximum(*ranges)
    return bool((np.abs(_smoothed(first - second)) > room).any())


def _differ_in_colour(pair: _TonedPair) -> bool:
    """Whether any patch has another hue, which its level alone may not show."""
    difference = _block_means(pair.first - pair.second, COLOUR_BLOCK)
    room = COLOUR_NOISE + _block_means(pair.lost, COLOUR_BLOCK)
    return bool((np.abs(difference) > room).any())


def _differ_in_grain(pair: _TonedPair) -> bool:
    """Whether each has a grain of its own, as two surfaces have. A copy keeps it, or loses it."""
    first = _grain(_luma(pair.first))
    second = _grain(_luma(pair.second))
    first_energy = np.mean(first**2, axis=1)
    second_energy = np.mean(second**2, axis=1)
    shared_energy = np.mean(first * second, axis=1)
    has_grain = np.minimum(first_energy, second_energy) > LEAST_GRAIN**2
    is_unrelated = shared_energy < LEAST_GRAIN_CORRELATION * np.sqrt(first_energy * second_energy)
    return bool((has_grain & is_unrelated).sum() > MOST_UNRELATED_TILES * has_grain.sum())


def _grain(levels: np.ndarray) -> np.ndarray:
    """Return (tiles, pixels): the levels in each tile, less the even slope that lighting gives."""
    if min(levels.shape) < TILE:
        return np.zeros((0, TILE**2), np.float32)
    tiles = sliding_window_view(levels, (TILE, TILE))[::TILE, ::TILE].reshape(-1, TILE**2)
    rows, columns = np.indices((TILE, TILE)).reshape(2, -1)
    planes, _ = np.linalg.qr(np.column_stack([np.ones(TILE**2), rows, columns]))
    return tiles - tiles @ planes @ planes.T


def _block_means(pixels: np.ndarray, side: int) -> np.ndarray:
    """The means of square blocks. Rows and columns that fill no block are left out."""
    side = min(side, *pixels.shape[:2])
    rows = pixels.shape[0] // side
    columns = pixels.shape[1] // side
    whole = pixels[: rows * side, : columns * side]
    row_means = whole.reshape(rows, side, *whole.shape[1:]).mean(axis=1)
    return np.mean([row_means[:, offset::side] for offset in range(side)], axis=0)


def _over_neighbours(pixels: np.ndarray, combine: np.ufunc) -> np.ndarray:
    """Combine each pixel with the eight around it."""
    padded = np.pad(pixels, 1, "edge")
    columns = combine(combine(padded[:-2], padded[1:-1]), padded[2:])
    return combine(combine(columns[:, :-2], columns[:, 1:-1]), columns[:, 2:])


def _smoothed(pixels: np.ndarray) -> np.ndarray:
    return _over_neighbours(pixels, np.add) / 9


def _range_around(pixels: np.ndarray) -> np.ndarray:
    """The highest level less the lowest, within two pixels of each."""
    highest = _over_neighbours(_over_neighbours(pixels, np.maximum), np.maximum)
    lowest = _over_neighbours(_over_neighbours(pixels, np.minimum), np.minimum)
    return highest - lowest
