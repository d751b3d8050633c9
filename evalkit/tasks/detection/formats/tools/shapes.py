"""The shapes that annotation tools draw, in pixels."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from evalkit.errors import short_repr
from evalkit.io.fields import FieldError, as_number

ELLIPSE_CORNERS = 64


class Bitmap(NamedTuple):
    """A painted mask, and where in the image it lies. Runs take far less memory than pixels."""

    runs: np.ndarray  # of background and foreground in turn, row by row through its own box
    width: int
    left: int
    top: int

    @classmethod
    def of(cls, pixels: np.ndarray, left: int, top: int) -> "Bitmap":
        """From the (height, width) booleans."""
        changes = np.flatnonzero(np.diff(pixels.ravel(), prepend=False))
        return cls(np.diff(changes, prepend=0, append=pixels.size), pixels.shape[1], left, top)

    def paint(self, canvas: np.ndarray) -> None:
        """Set its pixels in an image of booleans. Those outside the image are left out."""
        is_foreground = np.arange(len(self.runs)) % 2 == 1
        pixels = np.repeat(is_foreground, self.runs).reshape(-1, self.width)
        pixels = pixels[max(-self.top, 0) :, max(-self.left, 0) :]
        covered = canvas[max(self.top, 0) :, max(self.left, 0) :]
        height, width = np.minimum(pixels.shape, covered.shape)
        covered[:height, :width] |= pixels[:height, :width]

    def outermost_points(self) -> np.ndarray:
        """(2, 2) the corners of the box around its pixels. An empty mask has no points."""
        lengths = self.runs[1::2]
        stops = self.runs.cumsum()[1::2][lengths > 0]
        if not len(stops):
            return np.zeros((0, 2))
        first_row, first_column = np.divmod(stops - lengths[lengths > 0], self.width)
        last_row, last_column = np.divmod(stops - 1, self.width)
        low = [first_column.min(), first_row[0]]
        high = [last_column.max() + 1, last_row[-1] + 1]
        if (first_row < last_row).any():  # a run that goes on in the next row touches both sides
            low[0] = 0
            high[0] = self.width
        return np.array([low, high], float) + np.array([self.left, self.top], float)


class Contour(NamedTuple):
    """An outline."""

    points: np.ndarray  # (n, 2)
    bounds: np.ndarray | None = None  # (2, 2) corners of its exact box, if the points fall short

    def outermost_points(self) -> np.ndarray:
        """(n, 2) points whose box is the box around the shape."""
        return self.points if self.bounds is None else self.bounds


Shape = Contour | Bitmap


def polygon(points: Any) -> Contour:
    """From a list of [x, y]. Anything else raises `FieldError`."""
    is_list = isinstance(points, list) and points
    if not is_list or not all(isinstance(point, list) and len(point) == 2 for point in points):
        raise FieldError(f"its points are {short_repr(points)}.", "Give a list of [x, y].")
    return Contour(np.array([[as_number(value, "a point") for value in point] for point in points]))


def rectangle(
    corners: Sequence[float], degrees: float = 0, pivot: Sequence[float] | None = None
) -> Contour:
    """An xyxy box, turned clockwise about the pivot, which is by default its centre."""
    x1, y1, x2, y2 = corners
    points = np.array([[x1, y1], [x2, y1], [x2, y2], [x1, y2]])
    if not degrees:
        return Contour(points)
    centre = points.mean(axis=0) if pivot is None else np.array(pivot)
    return Contour((points - centre) @ _rotation(degrees) + centre)


def ellipse(centre: Sequence[float], radii: Sequence[float], degrees: float = 0) -> Contour:
    """An ellipse as a polygon, turned clockwise about its centre."""
    angles = np.linspace(0, 2 * math.pi, ELLIPSE_CORNERS, endpoint=False)
    axes = np.diag(radii) @ _rotation(degrees)
    points = np.column_stack([np.cos(angles), np.sin(angles)]) @ axes
    reach = np.hypot(*axes)
    return Contour(points + np.array(centre), np.array([-reach, reach]) + np.array(centre))


def _rotation(degrees: float) -> np.ndarray:
    cos = math.cos(math.radians(degrees))
    sin = math.sin(math.radians(degrees))
    return np.array([[cos, sin], [-sin, cos]])
