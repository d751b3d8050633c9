"""One linear map from the four written numbers to the true box, whatever the convention.

Corners for sizes, y before x, another origin and any scale are all such maps. If the model is good,
one of them puts nearly every top detection on an object. If it is poor, none does.
"""

from typing import NamedTuple

import numpy as np

from evalkit.tasks.detection.data.instances import Instances

MOST_PAIRS = 400
LEAST_PAIRS = 24
MOST_CANDIDATES = 20  # a detection with more objects of its class in its image is not used
ATTEMPTS = 150
REFINEMENTS = 3
LEAST_SURE_PAIRS = 12  # from which the attempts draw their samples
ON_OBJECT = 0.5  # the IoU from which a detection is a hit
# These two are shares of the pairs that the fit has not seen.
LEAST_HITS = 0.55
LEAST_GAIN = 0.3
LEAST_MOVE = 0.25  # of a box's size. Less is a model's bias, such as boxes that are all too large
SAME_SCALE = 0.1  # a scale whose logarithm is smaller is taken for 1
TINY = 1e-12  # the least that anything is divided by
SINGULAR = 1e-6  # the relative size below which least squares ignores a singular value


class TopPairs(NamedTuple):
    """The top detection of an image and class, with the objects that it could be meant for."""

    numbers: np.ndarray  # (pairs, 4) as written
    corners: np.ndarray  # (pairs, 4) as read
    size: np.ndarray  # (pairs, 2) the image's width and height; 1 where unknown
    objects: np.ndarray  # (pairs, candidates, 4) corners; filled up by repeating

    def take(self, rows: np.ndarray | slice) -> "TopPairs":
        """Some of the pairs."""
        return TopPairs(*(column[rows] for column in self))


class LinearMap(NamedTuple):
    """A linear map from the written numbers to corners."""

    weights: np.ndarray  # (inputs, 4), or (attempts, inputs, 4)
    in_fractions: bool  # it gives fractions of the image. Otherwise the image's size is an input

    def corners(self, pairs: TopPairs) -> np.ndarray:
        """Where it puts each detection, in pixels."""
        mapped = _inputs(pairs, self.in_fractions) @ self.weights
        return mapped * np.tile(pairs.size, 2) if self.in_fractions else mapped


class Fit(NamedTuple):
    """A map that explains the detections, and how well."""

    map: LinearMap
    hits: float  # the share of unseen pairs that it puts on an object
    hits_as_read: float
    pairs: TopPairs  # those that it puts on an object


def top_detections(objects: Instances, detections: Instances) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the best detection of each image and class, and of the objects there.

    They are (pairs,) and (pairs, candidates), for the pairs with the highest scores.
    """
    assert detections.score is not None
    classes = 1 + int(max(objects.label.max(initial=0), detections.label.max(initial=0)))
    object_group = objects.image * classes + objects.label
    by_group = np.argsort(object_group, kind="stable")
    sorted_groups = object_group[by_group]
    by_score = np.argsort(-detections.score, kind="stable")
    group = (detections.image * classes + detections.label)[by_score]
    tops = np.sort(np.unique(group, return_index=True)[1])
    start = sorted_groups.searchsorted(group[tops])
    count = sorted_groups.searchsorted(group[tops], "right") - start
    kept = np.flatnonzero((count > 0) & (count <= MOST_CANDIDATES))[:MOST_PAIRS]
    candidate = np.arange(count[kept].max(initial=1)) % count[kept, None]
    return by_score[tops[kept]], by_group[start[kept, None] + candidate]


def fit_map(pairs: TopPairs) -> Fit | None:
    """The map that explains the detections far better than they are read, if there is one.

    It is fitted on half of the pairs, and judged on the others.
    """
    if len(pairs.numbers) < LEAST_PAIRS:
        return None
    seen = pairs.take(slice(0, None, 2))
    unseen = pairs.take(slice(1, None, 2))
    hits_as_read = hit_share(unseen.corners, unseen)
    if hits_as_read > 1 - LEAST_GAIN:
        return None
    maps = [_ransac(seen, in_fractions) for in_fractions in (False, True)]
    best = max(maps, key=lambda linear: hit_share(linear.corners(seen), seen))
    hits = hit_share(best.corners(unseen), unseen)
    # Where objects are all in one place, a map finds them from any numbers.
    mismatched = unseen._replace(numbers=np.roll(unseen.numbers, 1, axis=0))
    luck = hit_share(best.corners(mismatched), unseen)
    margin = LEAST_GAIN + 1 / np.sqrt(len(unseen.numbers))
    if hits < LEAST_HITS or hits - max(hits_as_read, luck) < margin:
        return None
    placed = pairs.take(_overlaps(best.corners(pairs), pairs).max(axis=-1) >= ON_OBJECT)
    if _usual_move(placed.corners, best.corners(placed)) < LEAST_MOVE:
        return None
    return Fit(best, hits, hits_as_read, placed)


def _ransac(pairs: TopPairs, in_fractions: bool) -> LinearMap:
    """Fischler and Bolles' random sample consensus, with least squares on the best sample."""
    inputs = _inputs(pairs, in_fractions)
    targets = pairs.objects
    if in_fractions:
        targets = targets / np.tile(pairs.size, 2)[:, None]
    unit = np.abs(inputs).max(axis=0).clip(TINY)  # so that no input is lost to rounding
    rng = np.random.default_rng(0)
    # A guess at the object is right more often where there are few, and the score is high.
    choices = (pairs.objects != pairs.objects[:, :1]).any(axis=2).mean(axis=1)
    surest = np.argsort(choices, kind="stable")[: max(len(inputs) // 3, LEAST_SURE_PAIRS)]
    rows = rng.permuted(np.tile(surest, (ATTEMPTS, 1)), axis=1)[:, : inputs.shape[1] + 1]
    guessed = targets[rows, rng.integers(targets.shape[1], size=rows.shape)]
    sample_weights = np.linalg.pinv(inputs[rows] / unit, SINGULAR) @ guessed
    attempts = LinearMap(sample_weights / unit[:, None], in_fractions)
    merits = _overlaps(attempts.corners(pairs), pairs).max(axis=-1).sum(axis=-1)
    best = LinearMap(attempts.weights[merits.argmax()], in_fractions)
    for _ in range(REFINEMENTS):
        overlaps = _overlaps(best.corners(pairs), pairs)
        near = np.flatnonzero(overlaps.max(axis=1) >= ON_OBJECT / 2)
        if len(near) > inputs.shape[1]:
            nearest = targets[near, overlaps[near].argmax(axis=1)]
            weights = np.linalg.lstsq(inputs[near] / unit, nearest, SINGULAR)[0]
            best = LinearMap(weights / unit[:, None], in_fractions)
    return best


def _inputs(pairs: TopPairs, in_fractions: bool) -> np.ndarray:
    constant = np.ones(len(pairs.numbers))
    if in_fractions:
        return np.column_stack([pairs.numbers, constant])
    return np.column_stack([pairs.numbers, pairs.size, constant])


def _overlaps(corners: np.ndarray, pairs: TopPairs) -> np.ndarray:
    """(..., pairs, candidates) IoU, from (..., pairs, 4) corners."""
    x1, y1, x2, y2 = (corners[..., None, n] for n in range(4))
    left, top, right, bottom = np.moveaxis(pairs.objects, 2, 0)
    width = (np.minimum(x2, right) - np.maximum(x1, left)).clip(0)
    height = (np.minimum(y2, bottom) - np.maximum(y1, top)).clip(0)
    common = width * height
    union = np.abs((x2 - x1) * (y2 - y1)) + (right - left) * (bottom - top) - common
    return common / union.clip(TINY)


def hit_share(corners: np.ndarray, pairs: TopPairs) -> float:
    """The share of these boxes that lie on one of their pair's objects."""
    return float((_overlaps(corners, pairs).max(axis=1) >= ON_OBJECT).mean())


def _usual_move(before: np.ndarray, after: np.ndarray) -> float:
    """The median distance by which the centres move, as a share of the box's size."""
    shift = np.abs(after[:, :2] + after[:, 2:] - before[:, :2] - before[:, 2:]) / 2
    return float(np.median((shift / (after[:, 2:] - after[:, :2]).clip(TINY)).max(axis=1)))


def _centres(corners: np.ndarray) -> np.ndarray:
    return (corners[:, :2] + corners[:, 2:]) / 2


def describe(fit: Fit) -> str:
    """What seems to be different about the predictions, in plain words."""
    pairs = fit.pairs
    as_read = _centres(pairs.corners)
    as_fitted = _centres(fit.map.corners(pairs))
    inputs = np.column_stack([as_read, pairs.size, np.ones(len(as_read))])
    slopes = np.linalg.lstsq(inputs, as_fitted, None)[0][:2]  # [axis as read, axis as fitted]
    scales = np.diag(slopes)
    if np.abs(np.diag(slopes[::-1])).sum() > np.abs(scales).sum():
        return "x and y seem swapped"
    if (scales < 0).any():
        return "y seems to count from the bottom" if scales[1] < 0 else "x seems to be mirrored"
    if np.abs(np.log(scales.clip(TINY))).max() > SAME_SCALE:
        return f"they seem to need a scale of about {scales[0]:.3g} in x and {scales[1]:.3g} in y"
    return "they seem to be shifted, or their numbers to be in another order"
