"""Where a picture lies in the model's input, so that boxes and maps can be put back on it.

A function `preprocess` does not say what it does. So it is measured, on test pictures of the same
size. It may stretch the picture and pad it. Anything else, such as a crop, cannot be undone.
"""

from fractions import Fraction
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image

from evalkit.compute.backend import Array
from evalkit.errors import InputError
from evalkit.inference.batches import PictureForm, prepared
from evalkit.inference.processing import ChosenProcessing
from evalkit.models.runnable import pixels_of

# The rectangle on a test picture: left, top, right and bottom, as shares of its sides. It is off
# centre, so that a flip moves it.
MARK = np.array([0.1, 0.2, 0.7, 0.6])
BLUR_PIXELS = 1.5  # by which interpolation and rounding may move its edges
MOST_CHANNELS = 4
DEEP_WHITE = (1 << 16) - 1
ENOUGH_SHAPES = 8  # if pictures of so many aspect ratios fill the input, the others do too


class InputRegion(NamedTuple):
    """The part of the model's input that shows the picture."""

    input_size: tuple[int, int]  # height and width
    bounds: tuple[int, int, int, int]  # left, top, right and bottom, in the input's pixels
    picture_size: tuple[int, int]  # height and width

    @classmethod
    def filling(cls, input_size: tuple[int, int], picture_size: tuple[int, int]) -> "InputRegion":
        """The region of a picture that fills the input."""
        height, width = input_size
        return cls(input_size, (0, 0, width, height), picture_size)

    @property
    def fills_input(self) -> bool:
        """Whether the input has no padding."""
        return self == self.filling(self.input_size, self.picture_size)

    def points_on_picture(self, points: np.ndarray) -> np.ndarray:
        """Points (..., 2) of the input, as x and y in the picture's pixels."""
        left, top, right, bottom = self.bounds
        height, width = self.picture_size
        return (points - (left, top)) * (width / (right - left), height / (bottom - top))

    def without_padding(self, pixels: Array) -> Array:
        """The part of a map (..., H, W) of the input's size that covers the picture."""
        left, top, right, bottom = self.bounds
        return pixels[..., top:bottom, left:right]


class RegionFinder:
    """Finds the region of each picture. It measures each size once, until it sees a rule."""

    def __init__(self, processing: ChosenProcessing) -> None:
        self._processing = processing
        self._measured: dict[PictureForm, InputRegion] = {}
        self._has_seen_unchanged = False  # then other inputs of their picture's size are so too
        self._has_seen_padding = False
        self._stretched_shapes: set[Fraction] = set()  # aspect ratios that were scaled to fill it

    def region_of(self, form: PictureForm, pixels: torch.Tensor) -> InputRegion:
        """The region of a picture of this form, whose input is `pixels`."""
        _, height, width = _channels_first(pixels).shape
        input_size = height, width
        is_unchanged = input_size == form.size and self._has_seen_unchanged
        never_pads = len(self._stretched_shapes) >= ENOUGH_SHAPES and not self._has_seen_padding
        if is_unchanged or never_pads:
            return InputRegion.filling(input_size, form.size)
        if form not in self._measured:
            self._measured[form] = self._measure(form)
        region = self._measured[form]
        if region.input_size != input_size:  # it depends on what the picture shows
            raise self._cannot_undo()
        if not region.fills_input:
            self._has_seen_padding = True
        elif input_size == form.size:
            self._has_seen_unchanged = True
        else:
            self._stretched_shapes.add(Fraction(*form.size))
        return region

    def _measure(self, form: PictureForm) -> InputRegion:
        """Prepare a test picture and its negative. They differ everywhere but in the padding."""
        height, width = form.size
        mark = np.round(MARK * (width, height, width, height)).astype(int)
        left, top, right, bottom = mark
        is_white = np.zeros(form.size, bool)
        is_white[top:bottom, left:right] = True
        positive = self._prepared(is_white, form.mode)
        negative = self._prepared(~is_white, form.mode)
        if positive.shape != negative.shape:
            raise self._cannot_undo()
        difference = (positive - negative).sum(axis=0)
        bounds = _bounds_of(difference != 0)
        if bounds is None:
            raise self._cannot_undo()
        region = InputRegion(difference.shape, bounds, form.size)

        # The mark has the other sign than the picture's corner, whichever that is.
        corner = difference[bounds[1], bounds[0]]
        seen_mark = _bounds_of(difference * corner < 0)
        if seen_mark is None:
            raise self._cannot_undo()
        on_picture = region.points_on_picture(np.reshape(seen_mark, (2, 2)))
        input_pixel = np.diff(region.points_on_picture(np.array([[0, 0], [1, 1]])), axis=0)
        tolerance = BLUR_PIXELS * np.maximum(input_pixel, 1)
        if (np.abs(on_picture - mark.reshape(2, 2)) > tolerance).any():
            raise self._cannot_undo()
        return region

    def _prepared(self, is_white: np.ndarray, mode: str) -> np.ndarray:
        if mode == "RGB":
            image = Image.fromarray(is_white).convert(mode)
        else:
            image = Image.fromarray(is_white * np.int32(DEEP_WHITE)).convert(mode)
        inputs = prepared(image, self._processing, "a test picture")
        return _channels_first(pixels_of(inputs)).float().numpy()

    def _cannot_undo(self) -> InputError:
        return InputError(
            f"the preprocessing ({self._processing.preprocess.origin}) does more than scale and "
            "pad a picture, so the predictions cannot be put back on it.",
            fix="Do not crop or flip. Or undo that in postprocess(output, sizes), which gets each "
            "picture's height and width, and returns the predictions in its pixels.",
        )


def _channels_first(pixels: torch.Tensor) -> torch.Tensor:
    """One picture's input as (channels, H, W)."""
    if pixels.ndim == 3 and pixels.shape[2] <= MOST_CHANNELS < pixels.shape[0]:
        return pixels.permute(2, 0, 1)
    return torch.atleast_2d(pixels).unsqueeze(0).flatten(end_dim=-3)


def _bounds_of(mask: np.ndarray) -> tuple[int, int, int, int] | None:
    """The left, top, right and bottom of the true pixels, or None if there is none."""
    columns = np.flatnonzero(mask.any(axis=0)).tolist()
    rows = np.flatnonzero(mask.any(axis=1)).tolist()
    if not rows:
        return None
    return columns[0], rows[0], columns[-1] + 1, rows[-1] + 1
