"""Telling a black and white mask with soft edges, as JPEG leaves it, from a map of labels."""

import numpy as np

WHITE, WHITE_16 = 255, 65_535
LEAST_LEVELS = 6
NEAR_END = 0.15  # of white: a level this close to black or white is that colour, with noise


def white_of(levels: np.ndarray) -> int:
    """The value of white, for 8-bit or 16-bit levels."""
    return WHITE if levels.max() <= WHITE else WHITE_16


def is_blurred(levels: np.ndarray, pixels: np.ndarray) -> bool:
    """Whether these distinct levels, with so many pixels each, are two colours and their blend."""
    white = white_of(levels)
    is_black = levels <= NEAR_END * white
    is_white = levels >= (1 - NEAR_END) * white
    is_grey = ~is_black & ~is_white
    # Labels and void leave the levels next to white unused. A third class is a peak among the grey.
    has_halo = np.count_nonzero(levels > white / 2) >= 3
    has_peak = (
        pixels[is_grey].max(initial=0) > max(pixels[is_white].sum(), pixels[is_grey].sum()) / 4
    )
    is_mostly_plain = pixels[is_grey].sum() < 0.3 * pixels.sum()
    is_soft = len(levels) >= LEAST_LEVELS and has_halo and is_white.any() and is_black.any()
    return bool(is_soft and is_mostly_plain and not (has_peak and pixels[is_grey].sum() > 50))
