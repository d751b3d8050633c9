"""Classes that overlap, in a form that is counted like any label map.

Each class has a layer, on the first axis. A pixel of layer n holds the code n * CODES + flags. So
the pixel counts tell the classes apart, and what the flags mean is decided once, from all images.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from evalkit.compute.backend import Array
from evalkit.compute.score_kinds import RANGE_TOLERANCE, as_stored
from evalkit.io.batches import backend_of

CODES = 32  # for each layer
MOST_LAYERS_IN_A_BYTE = 256 // CODES

# A true pixel is 0 or one of these.
ONE = 1
WHITE_OR_VOID = 2  # it was stored as 255
IGNORED = 3

# A predicted pixel has any of these bits.
REACHES_AS_PROBABILITY = 1
REACHES_AS_LOGIT = 2
IS_SCORE = 4
IS_NEGATIVE = 8
EXCEEDS_ONE = 16


def true_flags(is_one: Array, is_white: Array | None, is_ignored: Array | None) -> Array:
    """The flags of one true layer. No pixel is in two of the masks."""
    flags = _cast(is_one, "uint8") * ONE
    if is_white is not None:
        flags += _cast(is_white, "uint8") * WHITE_OR_VOID
    if is_ignored is not None:
        flags += _cast(is_ignored, "uint8") * IGNORED
    return flags


def mask_flags(mask: Array) -> Array:
    """The flags of a predicted layer that is decided already."""
    return _cast(mask, "uint8") * (REACHES_AS_PROBABILITY | REACHES_AS_LOGIT)


def score_flags(scores: Array, probability: float, logit: float) -> Array:
    """The flags of a layer of scores, whose class begins at one of these two cutoffs."""
    masks = {
        REACHES_AS_PROBABILITY: scores >= as_stored(probability, scores.dtype),
        REACHES_AS_LOGIT: scores >= as_stored(logit, scores.dtype),
        IS_NEGATIVE: scores < -RANGE_TOLERANCE,
        EXCEEDS_ONE: scores > 1 + RANGE_TOLERANCE,
    }
    return sum((_cast(mask, "uint8") * bit for bit, mask in masks.items()), IS_SCORE)


def stacked_codes(flags_of_layers: Iterable[Array]) -> Array:
    """The codes of all layers, in one array on the device of the flags."""
    layers = list(flags_of_layers)
    dtype = "uint8" if len(layers) <= MOST_LAYERS_IN_A_BYTE else "int32"
    codes = [_cast(flags, dtype)[None] + number * CODES for number, flags in enumerate(layers)]
    return backend_of(codes[0]).concat(codes)


def _cast(values: Any, dtype: str) -> Array:
    if isinstance(values, np.ndarray):
        return values.astype(dtype, copy=False)

    import torch  # the values came from it

    return values.to(getattr(torch, dtype))
