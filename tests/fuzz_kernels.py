"""The native kernels for oriented boxes, boundaries and anomaly maps, on seeded, awkward inputs.

These are targets of fuzz_native.py. NumPy, SciPy and the array code are the references.
"""

import math
from types import SimpleNamespace

import numpy as np
from pycocotools import mask as codec
from scipy import ndimage

from evalkit import _native
from evalkit.tasks.detection.data import quadrilaterals

FLOAT32 = np.finfo(np.float32)
ODD_SCORES = [0.0, -0.0, FLOAT32.max, FLOAT32.min, FLOAT32.tiny, FLOAT32.smallest_subnormal, -1e-45]


def anomaly_scores(rng):
    """Scores with many ties, or of any bits, sorted and then counted."""
    generator = np.random.default_rng(rng.randrange(1 << 32))
    count = rng.choice([0, 1, 2, 9, 100, 3000, 3000, 70_000 * (rng.random() < 0.05)])
    scores = rng.choice(
        [
            lambda: generator.normal(size=count).round(rng.randint(0, 3)),
            lambda: generator.choice(ODD_SCORES, count),
            lambda: np.frombuffer(generator.bytes(4 * count), np.float32),
        ]
    )()
    scores = scores[np.isfinite(scores)].astype(np.float32)
    expected = np.sort(scores)
    _native.kernels.sort_scores(scores)
    assert np.array_equal(scores, expected)
    levels = np.unique(np.float32([*scores[:: rng.choice([1, 7, 500])], *ODD_SCORES[: count % 8]]))
    below, up_to = _native.kernels.count_scores(scores, levels)
    assert np.array_equal(below, expected.searchsorted(levels))
    assert np.array_equal(up_to, expected.searchsorted(levels, "right"))
    return True


def boundary_iou(rng, masks_of):
    """Masks with holes that touch the border. `masks_of` reads segmentations as the commands do."""
    generator = np.random.default_rng(rng.randrange(1 << 32))
    height, width = (rng.choice([1, 2, 7, 30, 70]) for _ in range(2))
    ratio = rng.choice([0.001, 0.02, 0.1, 0.9])
    noise = ndimage.uniform_filter(generator.random((2, height, width)), (1, 5, 5))
    pixels = noise > rng.choice([0, 0.35, 0.45, 0.55])
    if not pixels.any(axis=(1, 2)).all():
        return False
    sides = []
    for mask in pixels:
        counts = codec.encode(np.asfortranarray(mask, np.uint8))["counts"].decode()
        sides.append(masks_of([{"size": [height, width], "counts": counts}]))
    one_row = SimpleNamespace(rows=np.zeros(1, np.int64), group=np.zeros(1, np.int64))
    *_, iou = _native.kernels.mask_pairs(
        one_row, one_row, *sides, np.zeros(1, bool), 1e-9, 1, ratio
    )
    reach = max(1, round(ratio * math.sqrt(height**2 + width**2)))
    square = np.ones((1, 3, 3), bool)
    bands = pixels & ~ndimage.binary_erosion(pixels, square, iterations=reach)
    expected = min(both.all(axis=0).sum() / both.any(axis=0).sum() for both in (pixels, bands))
    assert iou.sum() == expected
    return True


def corners(rng):
    """A rectangle, perhaps thin or upright, whose corners may be snapped to a grid."""
    angle = rng.choice([0, math.pi / 2, math.pi / 4, 1e-9, rng.uniform(-4, 4)])
    half_sides = [rng.choice([1e-3, 2, 4, rng.uniform(1, 9)]) for _ in range(2)]
    turn = [[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]]
    points = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * half_sides @ turn
    points += [rng.randint(20, 24), rng.randint(20, 24)]
    if min(half_sides) > 1 and rng.random() < 0.5:
        points = points.round()
    return np.roll(points[:: rng.choice([1, -1])], rng.randrange(4), axis=0).ravel().tolist()


def oriented_boxes(rng):
    """Boxes that share edges and corners."""
    count = 12
    shapes = np.array([corners(rng) for _ in range(count)]).reshape(count, 4, 2)
    quadrilaterals.normalise(shapes)
    crowd = np.array([rng.random() < 0.2 for _ in range(count)])
    rows = SimpleNamespace(rows=np.arange(count), group=np.zeros(count, np.int64))
    detection, obj, iou = _native.kernels.oriented_pairs(
        rows, rows, shapes, shapes, crowd, 1e-12, rng.randint(1, 3)
    )
    all_ious = np.zeros((count, count))
    all_ious[detection, obj] = iou
    first, second = np.indices((count, count)).reshape(2, -1)
    expected = quadrilaterals.quadrilateral_iou(shapes[first], shapes[second], crowd[second])
    assert np.array_equal(all_ious.ravel(), np.where(expected >= 1e-12, expected, 0))
    return True
