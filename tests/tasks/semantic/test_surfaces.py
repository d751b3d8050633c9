"""Surface distances against all pairs of points, where many lie far from the other surface."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from evalkit.tasks.semantic import surfaces


@pytest.mark.parametrize("voxels_for_one_search", [0, 10**9])
@pytest.mark.parametrize(
    ("shape", "spacing"), [((60, 45), (1, 0.7)), ((22, 18, 20), (0.8, 1, 1.1))]
)
def test_a_prediction_with_holes(shape, spacing, voxels_for_one_search, monkeypatch):
    monkeypatch.setattr(surfaces, "VOXELS_FOR_ONE_SEARCH", voxels_for_one_search)
    monkeypatch.setattr(surfaces, "NEAR", 2)
    truth = np.pad(np.ones(shape, bool), 2)
    preds = truth & (np.random.default_rng(0).random(truth.shape) > 0.02)
    points = [surfaces.surface_points(mask) * spacing for mask in (truth, preds)]
    all_pairs = cdist(*points)
    nearest = np.concatenate([all_pairs.min(axis=0), all_pairs.min(axis=1)])

    result = surfaces.surface_distances(truth, preds, np.array(spacing), 4.05, threads=2)

    assert result.hd == pytest.approx(nearest.max())
    assert result.assd == pytest.approx(nearest.mean())
    assert result.nsd == pytest.approx((nearest <= 4.05).mean())
