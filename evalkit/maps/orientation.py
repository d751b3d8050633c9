"""Whether predicted maps were saved flipped or turned, as a library's other axis order does."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from evalkit.warning_codes import ReportWarning, make_warning

SAMPLE_IMAGES = 8
SAMPLE_PIXELS = 1 << 14  # of each image
LEAST_AGREEMENT = 0.4
LEAST_GAIN = 0.25
LEAST_IMAGES = 4  # to tell a fair agreement from luck

Pair = tuple[np.ndarray, np.ndarray]  # a truth and its prediction, of one shape
Agreement = Callable[[np.ndarray, np.ndarray], float]  # of flat pixels: 0 by chance, and 1 at best


class Turn(NamedTuple):
    """A change of orientation: a new order of the axes, and the axes that are flipped after it."""

    order: tuple[int, ...]
    flipped: tuple[int, ...]

    def apply(self, image: np.ndarray) -> np.ndarray:
        """A view of the image in the new orientation."""
        return np.flip(image.transpose(self.order), self.flipped)

    def describe(self) -> str:
        """What it does, in words that follow "the predictions are"."""
        general = f"given the axis order {self.order} and flipped along {self.flipped}"
        return DESCRIPTIONS.get(self, general)


DESCRIPTIONS = {
    Turn((0, 1), (0,)): "turned upside down",
    Turn((0, 1), (1,)): "mirrored left to right",
    Turn((0, 1), (0, 1)): "turned by 180 degrees",
    Turn((1, 0), ()): "transposed",
    Turn((1, 0), (0,)): "turned a quarter anticlockwise",
    Turn((1, 0), (1,)): "turned a quarter clockwise",
}


def sample_of(images: Sequence[int]) -> list[int]:
    """A few of these images, evenly spaced."""
    step = max(len(images) // SAMPLE_IMAGES, 1)
    return list(images[::step][:SAMPLE_IMAGES])


def orientation_warnings(
    pairs: Sequence[Pair], agreement: Agreement, certain: float
) -> list[ReportWarning]:
    """A warning if one flip or turn makes the predictions agree far better with their truth.

    `certain` is an agreement that no untrained model reaches, even on one image.
    """
    true_pixels = np.concatenate([_sampled(truth) for truth, _ in pairs])

    def agreement_of(sampled_preds: list[np.ndarray]) -> float:
        return agreement(true_pixels, np.concatenate(sampled_preds))

    before = agreement_of([_sampled(prediction) for _, prediction in pairs])
    if before > 1 - LEAST_GAIN:
        return []
    turned = _turned_predictions(pairs)
    agreements = {turn: agreement_of(preds) for turn, preds in turned.items()}
    best = max(agreements, key=agreements.__getitem__)
    after = agreements[best]
    if after < max(LEAST_AGREEMENT, before + LEAST_GAIN):
        return []
    # A model that only knows where things usually are agrees as well with any other image.
    of_next_image = [*turned[best][1:], turned[best][0]]
    is_clear = len(pairs) >= LEAST_IMAGES and after >= agreement_of(of_next_image) + LEAST_GAIN
    if after < certain and not is_clear:
        return []
    message = (
        f"If the predictions are {best.describe()}, their agreement with the ground truth rises "
        f"from {before:.2f} to {after:.2f}, where 0 is chance. Save them in the truth's "
        "orientation."
    )
    return [make_warning("flipped_maps", message)]


def _turned_predictions(pairs: Sequence[Pair]) -> dict[Turn, list[np.ndarray]]:
    """The sampled pixels of each prediction, under every turn that keeps all their shapes."""
    true_shapes = [truth.shape for truth, _ in pairs]
    turned = {}
    for turn in _turns(len(true_shapes[0])):
        preds = [turn.apply(prediction) for _, prediction in pairs]
        if [prediction.shape for prediction in preds] == true_shapes:
            turned[turn] = list(map(_sampled, preds))
    return turned


def _turns(axes: int) -> Iterator[Turn]:
    """Each flip and turn but the identity: 7 of an image, and 47 of a volume."""
    identity = Turn(tuple(range(axes)), ())
    for order in itertools.permutations(range(axes)):
        for count in range(axes + 1):
            for flipped in itertools.combinations(range(axes), count):
                if Turn(order, flipped) != identity:
                    yield Turn(order, flipped)


def _sampled(image: np.ndarray) -> np.ndarray:
    """The pixels on a grid that is the same for every image, as a share of its size."""
    points = round(math.pow(SAMPLE_PIXELS, 1 / image.ndim))
    grid = [np.linspace(0, length - 1, points).round().astype(int) for length in image.shape]
    return image[np.ix_(*grid)].ravel()
