"""Telling a black and white mask with soft edges, as JPEG leaves it, from a map of labels."""

import numpy as np

WHITE = 255
WHITE_16 = 65_535
NEAR_END = 0.15  # as a share of white: a level this close to black or white is that, with noise
LEAST_LEVELS = 6
LEAST_BRIGHT_LEVELS = 3
MOST_GREY_SHARE = 0.3
LEAST_CLASS_PIXELS = 50  # up to this many grey pixels are never taken for a class


def white_of(levels: np.ndarray) -> int:
    """The value of white, for 8-bit or 16-bit levels."""
    return WHITE if levels.max() <= WHITE else WHITE_16


def is_blurred(levels: np.ndarray, pixels: np.ndarray) -> bool:
    """Whether these distinct levels, with so many pixels each, are two colours and their blend."""
    white = white_of(levels)
    is_black = levels <= NEAR_END * white
    is_white = levels >= (1 - NEAR_END) * white
    if len(levels) < LEAST_LEVELS or not is_black.any() or not is_white.any():
        return False
    # Labels and void leave the levels next to white unused.
    if np.count_nonzero(levels > white / 2) < LEAST_BRIGHT_LEVELS:
        return False
    grey = pixels[~is_black & ~is_white]
    if grey.sum() >= MOST_GREY_SHARE * pixels.sum():
        return False
    # A third class shows as a peak among the grey levels.
    has_peak = grey.max(initial=0) > max(pixels[is_white].sum(), grey.sum()) / 4
    return not (has_peak and grey.sum() > LEAST_CLASS_PIXELS)
