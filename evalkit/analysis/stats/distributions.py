"""The few distributions that intervals and tests need."""

from collections.abc import Sequence

import numpy as np

ALPHA = 0.05
TAIL = ALPHA / 2
FEW_SAMPLES = 20  # too few to show by their own spread how uncertain a metric is


def exact_interval(successes: float, trials: float) -> tuple[float, float]:
    """The Clopper-Pearson interval of a proportion."""
    from scipy.special import betaincinv

    failures = trials - successes
    lower = betaincinv(successes, failures + 1, TAIL) if successes > 0 else 0
    upper = betaincinv(successes + 1, failures, 1 - TAIL) if failures > 0 else 1
    return float(lower), float(upper)


def sign_test(lost: float, gained: float) -> float:
    """McNemar's exact test, one-sided: the chance of so few gains if both were equally likely."""
    from scipy.special import betainc

    return float(betainc(lost, gained + 1, 0.5)) if lost else 1.0


def paired_interval(lost: float, gained: float, trials: float) -> tuple[float, float]:
    """The Agresti-Min interval of a paired difference. It adds half a trial to each cell."""
    total = trials + 2
    centre = (gained - lost) / total
    margin = critical_t(np.inf) * np.sqrt((lost + gained + 1) / total - centre**2) / np.sqrt(total)
    return float(max(centre - margin, -1)), float(min(centre + margin, 1))


def unpaired_interval(after: float, before: float, trials: int) -> tuple[float, float]:
    """For a difference of two rates, from the exact interval of each, as Newcombe combines them."""
    (low, high), (low_before, high_before) = (
        exact_interval(min(rate, 1) * trials, trials) for rate in (after, before)
    )
    change = after - before
    return (
        change - float(np.hypot(after - low, high_before - before)),
        change + float(np.hypot(high - after, before - low_before)),
    )


def critical_t(freedom: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(min(freedom, 1e9), 1 - TAIL))


def t_below(statistic: float, freedom: int) -> float:
    from scipy.special import stdtr

    return float(stdtr(freedom, statistic))


def holm(p_values: Sequence[float]) -> list[float]:
    """P-values adjusted by Holm's method, which bounds the chance of any false finding."""
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, n in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[n] = highest = min(max(highest, p_values[n] * (len(p_values) - rank)), 1.0)
    return adjusted


def holm_tarone(p_values: Sequence[float], least: Sequence[float]) -> list[float | None]:
    """Holm's method, without the tests that Tarone's rule shows can never be significant.

    `least` is the smallest p-value that each test could give. The tests left out get None.
    """
    if not p_values:
        return []
    floors = np.sort(least)
    sizes = np.arange(1, len(floors) + 1)
    able = floors.searchsorted(ALPHA / sizes, side="right")  # at each size of the family
    size = int(sizes[able <= sizes][0])
    tested = [n for n, floor in enumerate(least) if floor <= ALPHA / size]
    unused = [1.0] * (size - len(tested))
    adjusted = dict(zip(tested, holm([*(p_values[n] for n in tested), *unused]), strict=False))
    return [adjusted.get(n) for n in range(len(p_values))]


def shows_rate(
    share: np.ndarray, trials: np.ndarray | float, rate: float, level: float
) -> np.ndarray:
    """Whether so high a share of successes would be rarer than `level` if the rate were lower."""
    from scipy.special import betainc

    successes = share * trials
    return (successes > 0) & (
        betainc(np.maximum(successes, 1e-9), trials - successes + 1, rate) <= level
    )


def design_effect(sizes: np.ndarray, successes: np.ndarray, wary: bool = False) -> float:
    """The variance of a share whose entries come in clusters, over that of independent ones.

    A share of 0 or 1 does not show how alike a cluster's entries are. If `wary`, they count as one.
    """
    total, clusters = sizes.sum(), np.count_nonzero(sizes)
    share, at_worst = successes.sum() / total, float(sizes @ sizes / total)
    if clusters < FEW_SAMPLES or (wary and share in (0, 1)):
        return at_worst
    if share in (0, 1):
        return 1.0
    spread = ((successes - share * sizes) ** 2).sum() * clusters / (clusters - 1)
    return float(np.clip(spread / (total * share * (1 - share)), 1, at_worst))


def small_sample_factor(samples: int) -> float:
    """How much wider an interval is by Student's t than by the normal distribution."""
    return critical_t(max(samples - 1, 1)) / critical_t(np.inf)
