"""Polygons as pycocotools draws them on x86-64, for tests on other processors.

Its builds for Arm fuse each multiplication with the next addition, which moves a pixel of a few
polygons. The native core draws the same pixels on every processor, so that a baseline holds on
all of them. `draw` takes COCO's steps with NumPy, which rounds after each operation.
"""

import platform
from contextlib import nullcontext
from unittest import mock

import numpy as np
from pycocotools import mask as codec

FIFTHS = 5
BOX_LENGTH = 4  # pycocotools takes a list of four numbers for a box
encode = codec.frPyObjects


def steps_along(start, end):
    """The points of an edge, one for each fifth of a pixel along its longer axis."""
    lengths = np.abs(end - start)
    longer = int(lengths[1] > lengths[0])
    if start[longer] > end[longer]:
        return steps_along(end, start)[::-1]
    shorter = 1 - longer
    steps = np.arange(lengths[longer] + 1)
    slope = (end[shorter] - start[shorter]) / max(lengths[longer], 1)
    points = np.empty((len(steps), 2), np.int64)
    points[:, longer] = start[longer] + steps
    points[:, shorter] = start[shorter] + slope * steps + 0.5
    return points


def draw(polygon, height, width):
    """The polygon as compressed run lengths."""
    corners = (FIFTHS * np.reshape(polygon, (-1, 2)) + 0.5).astype(np.int64)
    x, y = np.concatenate(list(map(steps_along, corners, np.roll(corners, -1, axis=0)))).T
    column, fifth = np.divmod(np.where(x[1:] < x[:-1], x[1:], x[1:] - 1), FIFTHS)
    crosses_middle = (x[1:] != x[:-1]) & (fifth == 2) & (column >= 0) & (column < width)
    row = np.clip((np.minimum(y[1:], y[:-1]) + 2) // FIFTHS, 0, height)
    pixels, crossings = np.unique((column * height + row)[crosses_middle], return_counts=True)
    changes = pixels[(crossings % 2 == 1) & (pixels < height * width)]
    counts = np.diff([0, *changes, height * width]).tolist()
    return encode({"size": [height, width], "counts": counts}, height, width)


def _encode_unfused(shapes, height, width):
    first = shapes[0] if isinstance(shapes, list) and shapes else None
    if isinstance(first, list) and len(first) > BOX_LENGTH:
        return [draw(polygon, height, width) for polygon in shapes]
    return encode(shapes, height, width)


def in_pycocotools():
    """A context in which pycocotools draws as on x86-64. There it changes nothing."""
    if platform.machine().lower() in ("x86_64", "amd64"):
        return nullcontext()
    return mock.patch.object(codec, "frPyObjects", _encode_unfused)
