"""Whether predicted maps were saved flipped or turned, as a library's other axis order does."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from evalkit.warning_codes import ReportWarning, make_warning

SAMPLE_IMAGES, SAMPLE_PIXELS = 8, 1 << 14
LEAST_AGREEMENT, LEAST_GAIN = 0.4, 0.25
LEAST_IMAGES = 4  # to tell a fair agreement from luck
Pair = tuple[np.ndarray, np.ndarray]  # a truth and its prediction, of one shape
Agreement = Callable[[np.ndarray, np.ndarray], float]  # of flat pixels: 0 by chance, and 1 at best
Turn = tuple[tuple[int, ...], tuple[int, ...]]  # the order of the axes, and those to flip then
DESCRIPTIONS: dict[Turn, str] = {
    ((0, 1), (0,)): "turned upside down",
    ((0, 1), (1,)): "mirrored left to right",
    ((0, 1), (0, 1)): "turned by 180 degrees",
    ((1, 0), ()): "transposed",
    ((1, 0), (0,)): "turned a quarter anticlockwise",
    ((1, 0), (1,)): "turned a quarter clockwise",
}


def sample_of(images: Sequence[int]) -> list[int]:
    """A few of these images, evenly spaced."""
    return list(images[:: max(len(images) // SAMPLE_IMAGES, 1)][:SAMPLE_IMAGES])


def orientation_warnings(
    pairs: Sequence[Pair], agreement: Agreement, certain: float
) -> list[ReportWarning]:
    """A warning if one flip or turn makes the predictions agree far better with their truth.

    `certain` is an agreement that no untrained model reaches, even on one image.
    """
    truths = [_sampled(truth) for truth, _ in pairs]
    true = np.concatenate(truths)
    before = agreement(true, np.concatenate([_sampled(prediction) for _, prediction in pairs]))
    if before > 1 - LEAST_GAIN:
        return []
    turned = {}
    for turn in _turns(pairs[0][0].ndim):
        maps = [np.flip(prediction.transpose(turn[0]), turn[1]) for _, prediction in pairs]
        if all(image.shape == truth.shape for image, (truth, _) in zip(maps, pairs, strict=True)):
            turned[turn] = list(map(_sampled, maps))
    scores = {turn: agreement(true, np.concatenate(maps)) for turn, maps in turned.items()}
    best = max(scores, key=scores.__getitem__)
    after = scores[best]
    if after < max(LEAST_AGREEMENT, before + LEAST_GAIN):
        return []
    # A model that only knows where things usually are agrees as well with any other image.
    others = np.concatenate([*turned[best][1:], turned[best][0]])
    is_clear = len(pairs) >= LEAST_IMAGES and after >= agreement(true, others) + LEAST_GAIN
    if after < certain and not is_clear:
        return []
    order, flipped = best
    how = DESCRIPTIONS.get(best, f"given the axis order {order} and flipped along {flipped}")
    message = (
        f"If the predictions are {how}, their agreement with the ground truth rises from "
        f"{before:.2f} to {after:.2f}, where 0 is chance. Save them in the truth's orientation."
    )
    return [make_warning("flipped_maps", message)]


def _turns(axes: int) -> Iterator[Turn]:
    """Each flip and turn but the identity: 7 of an image, and 47 of a volume."""
    flips = [f for count in range(axes + 1) for f in itertools.combinations(range(axes), count)]
    turns = itertools.product(itertools.permutations(range(axes)), flips)
    return itertools.islice(turns, 1, None)


def _sampled(image: np.ndarray) -> np.ndarray:
    """The pixels on a grid that is the same for every image, as a share of its size."""
    side = round(math.pow(SAMPLE_PIXELS, 1 / image.ndim))
    return image[
        np.ix_(*(np.linspace(0, n - 1, side).round().astype(int) for n in image.shape))
    ].ravel()
