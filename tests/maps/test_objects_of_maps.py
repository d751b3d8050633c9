"""Connected components against SciPy, and the assignment against brute force."""

from itertools import combinations

import numpy as np
import pytest
from scipy import ndimage

from evalkit.maps import assignment, objects
from evalkit.maps.assignment import ObjectPairs, best_assignment
from evalkit.maps.objects import connected_objects, numbered_objects, shared_pixels

SHAPES = [(1, 1), (1, 9), (9, 1), (12, 11), (1, 7, 6), (6, 1, 7), (6, 7, 1), (5, 6, 7), (40, 41)]


def labelled(mask):
    return ndimage.label(mask, np.ones((3,) * mask.ndim))


@pytest.mark.parametrize("density", [0, 0.08, 0.4, 1])
def test_components_equal_scipys(xp, density, monkeypatch):
    monkeypatch.setattr(objects, "LEAST_BLOCK", 30)
    monkeypatch.setattr(xp, "block_size", 30)
    rng = np.random.default_rng(0)
    for shape in SHAPES:
        mask = rng.random(shape) < density
        numbers, count = labelled(mask)
        components = connected_objects(mask, xp)
        assert components.total == count
        assert (components.owner_of_pixels() + 1).tolist() == numbers[mask].tolist()
        places = components.places()
        assert [places.box(n) for n in range(count)] == ndimage.find_objects(numbers)
        centres = ndimage.center_of_mass(mask, numbers, range(1, count + 1))
        assert np.allclose(places.centre, np.reshape(centres, (count, mask.ndim)))


@pytest.mark.parametrize("shape", SHAPES)
def test_shared_pixels_of_ids_that_touch_and_come_in_pieces(shape):
    true_ids, pred_ids = np.random.default_rng(1).choice([0, 7, 255, 70_000], (2, *shape))
    truth = numbered_objects(true_ids)
    preds = numbered_objects(pred_ids)
    shared = {(truth.values[t], preds.values[p]): n for t, p, n in shared_pixels(truth, preds)}
    in_both = (true_ids > 0) & (pred_ids > 0)
    pairs, counts = np.unique([true_ids[in_both], pred_ids[in_both]], axis=1, return_counts=True)
    assert shared == dict(zip(map(tuple, pairs.T), counts, strict=True))


def best_by_brute_force(pairs):
    for size in range(len(pairs.iou), -1, -1):
        totals = [
            pairs.iou[chosen].sum()
            for chosen in map(list, combinations(range(len(pairs.iou)), size))
            if len(set(pairs.true[chosen])) == len(set(pairs.predicted[chosen])) == size
        ]
        if totals:
            return size, pytest.approx(max(totals))


@pytest.mark.parametrize("most_cells", [assignment.MOST_DENSE_CELLS, 0])
def test_the_most_matches_and_then_the_most_iou(most_cells, monkeypatch):
    monkeypatch.setattr(assignment, "MOST_DENSE_CELLS", most_cells)
    rng = np.random.default_rng(2)
    for _ in range(40):
        true, predicted = np.divmod(rng.choice(25, rng.integers(0, 9), replace=False), 5)
        pairs = ObjectPairs(true, predicted, rng.choice([0.01, 0.25, 0.5, 0.9], len(true)))
        kept = pairs.select(best_assignment(pairs))
        assert len(set(kept.true)) == len(set(kept.predicted)) == len(kept.iou)
        assert (len(kept.iou), kept.iou.sum()) == best_by_brute_force(pairs)
