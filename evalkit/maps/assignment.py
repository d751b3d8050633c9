"""Matching true and predicted objects one to one: the most matches, and then the most IoU."""

from typing import NamedTuple

import numpy as np

from evalkit.maps.objects import MapObjects, connected_groups, shared_pixels

MOST_DENSE_CELLS = 1 << 20  # a larger table of all pairs is not made


class ObjectPairs(NamedTuple):
    """Pairs of a true and a predicted object, by their numbers."""

    true: np.ndarray
    predicted: np.ndarray
    iou: np.ndarray

    def select(self, pairs: np.ndarray) -> "ObjectPairs":
        """The pairs that these positions, or this mask, pick."""
        return ObjectPairs(self.true[pairs], self.predicted[pairs], self.iou[pairs])


def match_objects(truth: MapObjects, preds: MapObjects, least_iou: float) -> ObjectPairs:
    """The best matching of the objects that overlap, and whose IoU is at least `least_iou`."""
    true, predicted, shared = shared_pixels(truth, preds).T
    iou = shared / (truth.sizes[true] + preds.sizes[predicted] - shared)
    candidates = ObjectPairs(true, predicted, iou).select(iou >= least_iou)
    return candidates.select(best_assignment(candidates))


def best_assignment(pairs: ObjectPairs) -> np.ndarray:
    """Which of the pairs to keep, so that no object is in two of them."""
    is_only_of_true = np.bincount(pairs.true)[pairs.true] == 1
    is_only_of_pred = np.bincount(pairs.predicted)[pairs.predicted] == 1
    is_kept = is_only_of_true & is_only_of_pred  # above an IoU of 0.5, every pair is
    contested = np.flatnonzero(~is_kept)
    if len(contested):
        for rivals in _rival_groups(pairs.select(contested)):
            positions = contested[rivals]
            is_kept[positions] = _settle(pairs.select(positions))
    return is_kept


def _rival_groups(pairs: ObjectPairs) -> list[np.ndarray]:
    """The positions of the pairs, in groups that have no object in common."""
    pred_nodes = pairs.predicted + pairs.true.max() + 1
    group = connected_groups(int(pred_nodes.max()) + 1, pairs.true, pred_nodes)[pairs.true]
    order = np.argsort(group, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(group[order])) + 1)


def _settle(pairs: ObjectPairs) -> np.ndarray:
    """Which pairs of one group to keep: the bipartite matching of the greatest weight."""
    from scipy.optimize import linear_sum_assignment

    _, row = np.unique(pairs.true, return_inverse=True)
    _, column = np.unique(pairs.predicted, return_inverse=True)
    rows = int(row.max()) + 1
    columns = int(column.max()) + 1
    # One more match is then worth more than the IoU of all the others.
    weight = pairs.iou + min(rows, columns)
    if rows * columns > MOST_DENSE_CELLS:
        return _by_linear_program(row, rows + column, weight)
    table = np.zeros((rows, columns))
    table[row, column] = weight
    is_chosen = np.zeros(table.shape, bool)
    is_chosen[linear_sum_assignment(table, maximize=True)] = True
    return is_chosen[row, column]


def _by_linear_program(first: np.ndarray, second: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The same matching for a large, sparse graph, such as a sheet of cells at a low IoU.

    The simplex method ends on a vertex, and in a bipartite graph every vertex is a matching.
    """
    from scipy.optimize import linprog
    from scipy.sparse import coo_array

    node = np.concatenate([first, second])
    edge = np.tile(np.arange(len(weight)), 2)
    incidence = coo_array((np.ones(len(node)), (node, edge)))
    solution = linprog(-weight, incidence, np.ones(node.max() + 1), method="highs-ds")
    return solution.x > 0.5
