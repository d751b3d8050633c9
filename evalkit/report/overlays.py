"""What the gallery draws on an image."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

ShapeStatus = Literal[
    "right", "missed", "false alarm", "wrong", "ignored", "label", "model", "agrees", "differs"
]

# The titles of panels.
TRUTH = "Ground truth"
PREDICTION = "Prediction"
GALLERY = "Gallery"  # the section of the page that shows the worst samples


class OverlayShape(NamedTuple):
    """An object or a region to draw, with its entry in the legend."""

    label: str
    status: ShapeStatus | int  # or a class's position, which picks its colour
    box: Sequence[float] | None = None  # xywh
    points: Sequence[Sequence[float]] = ()
    outline: Sequence[Sequence[float]] = ()  # corners, drawn in place of the box


class OverlayPanel(NamedTuple):
    """One copy of the image, with shapes, tinted regions or a heat map over it."""

    title: str
    shapes: list[OverlayShape]
    regions: np.ndarray | None = None  # (height, width) a position in `shapes`, or -1
    heat: np.ndarray | None = None  # (height, width) from 0 to 1
    pixels: np.ndarray | None = None  # another picture, to show in place of the image


class Overlay(NamedTuple):
    """The panels to draw on one sample's image."""

    panels: list[OverlayPanel]
    size: tuple[int, int] = (0, 0)  # the height and width that the shapes refer to; 0: the image's
    caption: str = ""  # by default, the sample's name and what the model made of it


class GalleryImage(NamedTuple):
    """A picture of the gallery, with what to draw on it."""

    caption: str
    pixels: np.ndarray  # (height, width, 3), reduced
    overlay: Overlay
    section: str = GALLERY  # the heading on the page that it stands under
    sample: str = ""  # its name in tables, where it then links to the picture


def status_of(right: bool, wrong: bool, is_truth: bool) -> ShapeStatus:
    """The status of a true or a predicted object. If neither right nor wrong, it is ignored."""
    if wrong:
        return "missed" if is_truth else "false alarm"
    return "right" if right else "ignored"
