"""The shapes that annotation tools draw, in pixels."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from evalkit.errors import short_repr
from evalkit.io.fields import FieldError, as_number

ELLIPSE_CORNERS = 64


class Bitmap(NamedTuple):
    """A painted mask, and where in the image it lies."""

    pixels: np.ndarray
    left: int
    top: int

    def outermost_points(self) -> np.ndarray:
        """(2, 2) the corners of the box around its pixels. An empty mask has no points."""
        columns = np.flatnonzero(self.pixels.any(axis=0))
        rows = np.flatnonzero(self.pixels.any(axis=1))
        if not len(rows):
            return np.zeros((0, 2))
        corners = np.array([[columns[0], rows[0]], [columns[-1] + 1, rows[-1] + 1]], float)
        return corners + np.array([self.left, self.top])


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
