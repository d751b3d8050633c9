"""Corrections of p-values that keep the chance of any false finding among many tests at 5%."""

from collections.abc import Sequence

import numpy as np

from evalkit.analysis.stats.distributions import ALPHA


def holm(p_values: Sequence[float]) -> list[float]:
    """The p-values adjusted by the step-down method of Holm (1979), in the order given."""
    count = len(p_values)
    smallest_first = sorted(range(count), key=lambda test: p_values[test])
    adjusted = [1.0] * count
    highest = 0.0
    for rank, test in enumerate(smallest_first):
        highest = max(highest, p_values[test] * (count - rank))
        adjusted[test] = min(highest, 1.0)
    return adjusted


def holm_tarone(p_values: Sequence[float], least: Sequence[float]) -> list[float | None]:
    """Holm's method, without the tests that can never be significant (Tarone, 1990).

    `least` is the smallest p-value that each test could give. The tests left out get None.
    """
    if not p_values:
        return []
    family_size = _tarone_family_size(least)
    kept = [test for test, least_p in enumerate(least) if least_p <= ALPHA / family_size]
    # The family can be larger than the tests that are kept. P-values of 1 fill it up.
    filling = [1.0] * (family_size - len(kept))
    corrected = holm([p_values[test] for test in kept] + filling)
    by_test = dict(zip(kept, corrected, strict=False))
    return [by_test.get(test) for test in range(len(p_values))]


def _tarone_family_size(least: Sequence[float]) -> int:
    """The smallest k for which at most k tests could reach a p-value of ALPHA / k."""
    sizes = np.arange(1, len(least) + 1)
    able_tests = np.sort(least).searchsorted(ALPHA / sizes, side="right")
    return int(sizes[able_tests <= sizes][0])
