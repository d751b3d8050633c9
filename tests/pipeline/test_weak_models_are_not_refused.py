"""An untrained or weak model always gets its number. `make bench` tries many more of them."""

import numpy as np
import pytest

from benchmarks.refusal_simulation import MISTAKES, QUALITIES


@pytest.mark.parametrize("make", MISTAKES)
@pytest.mark.parametrize("quality", QUALITIES)
def test_no_refusal(make, quality):
    rng = np.random.default_rng(1)
    assert [make(rng, quality, samples).refusal() for samples in (20, 60, 300)] == [None] * 3
