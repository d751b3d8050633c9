"""Surface distances against MONAI's."""

import numpy as np
import pytest
import torch
from monai import metrics
from scipy import ndimage

import evalkit


@pytest.mark.parametrize("spacing", [(0.7, 1.1), (2.5, 0.7, 0.8)])
def test_surfaces_equal_monais(spacing):
    rng, shape = np.random.default_rng(0), (3, *(20, 31, 24)[: len(spacing)])
    field = ndimage.gaussian_filter(rng.normal(size=shape), (0, *[2] * len(spacing)))
    true, predicted = field > 0.01, np.roll(field, 2, -1) > 0.02
    sides = [torch.tensor(side)[:, None] for side in (predicted, true)]
    options = {"include_background": True, "spacing": spacing}
    due = {
        "case_dice": metrics.compute_dice(*sides),
        "hd": metrics.compute_hausdorff_distance(*sides, **options),
        "hd95": metrics.compute_hausdorff_distance(*sides, percentile=95, **options),
        "assd": metrics.compute_average_surface_distance(*sides, symmetric=True, **options),
        "nsd": metrics.compute_surface_dice(*sides, [1.2], **options),
    }
    found = evalkit.segment(true, predicted, per_case=True, spacing=spacing, tolerance=1.2).metrics
    for name, values in due.items():
        assert found[name] == pytest.approx(float(values.mean()), abs=1e-5), name
