"""The nearest neighbours of many points, by a forest of random projection trees.

Each tree halves the points again and again, at the median along a random direction. Only points
that end in one leaf are compared. So the time grows as n log n, however alike the points are.
"""

from typing import NamedTuple

import numpy as np

from evalkit.compute.runtime import Runtime

TREES = 12
LEAF_SIZE = 64  # at most
ONE_LEAF_UP_TO = 1024  # so few points are compared directly
NEAREST = 2  # kept for each point, from its own split and again from the other splits
DISTANCES_AT_ONCE = 1 << 20
SEED = 0


class NearPairs(NamedTuple):
    """Pairs of points, each once."""

    first: np.ndarray
    second: np.ndarray
    # Their distance, as a share of the usual distance between the points around them.
    relative_distance: np.ndarray


class _Neighbours(NamedTuple):
    """For each point, the nearest others that have been seen so far."""

    point: np.ndarray  # (n, NEAREST)
    distance: np.ndarray  # (n, NEAREST) squared; infinite where there is none

    @classmethod
    def empty(cls, count: int) -> "_Neighbours":
        return cls(np.full((count, NEAREST), -1), np.full((count, NEAREST), np.inf, np.float32))

    def merged(self, other: "_Neighbours") -> "_Neighbours":
        is_known = (other.point[:, :, None] == self.point[:, None, :]).any(axis=2)
        point = np.hstack([self.point, other.point])
        distance = np.hstack([self.distance, np.where(is_known, np.inf, other.distance)])
        nearest = np.argsort(distance, axis=1, kind="stable")[:, :NEAREST]
        return _Neighbours(
            np.take_along_axis(point, nearest, 1), np.take_along_axis(distance, nearest, 1)
        )


class _TreeResult(NamedTuple):
    in_same_split: _Neighbours
    in_other_splits: _Neighbours
    usual_distance: np.ndarray  # (n,) the median of the squared distances in each point's leaf


def near_pairs(points: np.ndarray, split: np.ndarray, runtime: Runtime) -> NearPairs:
    """Pair each point with its nearest ones in its own split, and in the other splits."""
    count = len(points)
    trees = TREES if count > ONE_LEAF_UP_TO else 1
    results = runtime.map("Searching", lambda tree: _search_tree(points, split, tree), range(trees))
    in_same_split = _Neighbours.empty(count)
    in_other_splits = _Neighbours.empty(count)
    for result in results:
        in_same_split = in_same_split.merged(result.in_same_split)
        in_other_splits = in_other_splits.merged(result.in_other_splits)
    usual_distance = np.mean([result.usual_distance for result in results], axis=0)

    neighbour = np.hstack([in_same_split.point, in_other_splits.point])
    distance = np.hstack([in_same_split.distance, in_other_splits.distance])
    point, column = np.nonzero(np.isfinite(distance))
    first = np.minimum(point, neighbour[point, column])
    second = np.maximum(point, neighbour[point, column])
    usual = np.maximum(usual_distance[first], usual_distance[second])
    relative = np.sqrt(distance[point, column] / np.maximum(usual, np.finfo(np.float32).tiny))
    _, once = np.unique(first * count + second, return_index=True)
    return NearPairs(first[once], second[once], relative[once])


def _search_tree(points: np.ndarray, split: np.ndarray, tree: int) -> _TreeResult:
    count = len(points)
    result = _TreeResult(_Neighbours.empty(count), _Neighbours.empty(count), np.zeros(count))
    leaves = _leaves(points, np.random.default_rng([SEED, tree]))
    leaves_at_once = max(DISTANCES_AT_ONCE // leaves.shape[1] ** 2, 1)
    for start in range(0, len(leaves), leaves_at_once):
        members = leaves[start : start + leaves_at_once]
        distance = _squared_distances(points[members])
        middle = members.shape[1] // 2
        result.usual_distance[members] = np.sort(distance, axis=2)[:, :, middle]

        distance[members[:, :, None] == members[:, None, :]] = np.inf
        is_same_split = split[members][:, :, None] == split[members][:, None, :]
        _keep_nearest(result.in_same_split, members, np.where(is_same_split, distance, np.inf))
        _keep_nearest(result.in_other_splits, members, np.where(is_same_split, np.inf, distance))
    return result


def _leaves(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return (leaves, size) positions of points. A few come twice, to make the leaves equal."""
    count = len(points)
    if count <= ONE_LEAF_UP_TO:
        return np.arange(count)[None]
    depth = int(np.ceil(np.log2(count / LEAF_SIZE)))
    leaf_size = -(-count // 2**depth)
    members = np.resize(rng.permutation(count), (1, leaf_size * 2**depth))
    directions = rng.standard_normal((depth, points.shape[1]), np.float32)
    for position in directions @ points.T:
        half = members.shape[1] // 2
        order = np.argpartition(position[members], half, axis=1)
        members = np.take_along_axis(members, order, 1).reshape(-1, half)
    return members


def _squared_distances(leaves: np.ndarray) -> np.ndarray:
    """From (leaves, size, axes) points to (leaves, size, size) distances."""
    centred = leaves - leaves.mean(axis=1, keepdims=True)  # which keeps the rounding small
    products = centred @ centred.transpose(0, 2, 1)
    lengths = np.diagonal(products, axis1=1, axis2=2)
    return np.maximum(lengths[:, :, None] + lengths[:, None, :] - 2 * products, 0)


def _keep_nearest(neighbours: _Neighbours, members: np.ndarray, distance: np.ndarray) -> None:
    """Write down each member's nearest others in its leaf. This changes `distance`."""
    for rank in range(NEAREST):
        column = distance.argmin(axis=2, keepdims=True)
        neighbours.point[members, rank] = np.take_along_axis(members, column[:, :, 0], 1)
        neighbours.distance[members, rank] = np.take_along_axis(distance, column, 2)[:, :, 0]
        np.put_along_axis(distance, column, np.inf, 2)
